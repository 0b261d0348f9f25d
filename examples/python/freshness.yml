# Each dataset refreshes when what it reads changes.
default_trigger: on_update
