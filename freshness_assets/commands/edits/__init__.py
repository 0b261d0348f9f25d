"""CREATE, ALTER and DROP of definitions, carried out as edits of the project's files."""
