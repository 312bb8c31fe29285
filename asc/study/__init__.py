"""A study on disk, and the settings of its runs."""
