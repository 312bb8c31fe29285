"""Times asc through its own commands, beside its peers in the same run."""
