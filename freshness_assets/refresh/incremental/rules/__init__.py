"""One change rule to a file: how an operator's output changes when its inputs do."""
