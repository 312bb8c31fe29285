"""What the commands and the Python API both do: prepare, train, ensemble and distil."""
