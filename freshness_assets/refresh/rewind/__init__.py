"""Undoes loads: takes a table, and all that streamed from it, back to an earlier point.

A rewind restores a table's files and its commit record in one commit, so every position and all
private state that the record names go back with the rows. The named table's commit is the one
decision. What is downstream follows from it, by this command or else by its own next refresh.
"""
