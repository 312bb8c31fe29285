"""The Hydra configs, installed as `asc.conf`."""
