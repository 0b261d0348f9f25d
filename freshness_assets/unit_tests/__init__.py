"""Tests of one dataset's definition on given rows, which need no warehouse."""
