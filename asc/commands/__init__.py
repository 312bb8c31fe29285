"""The commands' bodies, and what they share: Hydra's command line, sweeps and error reporting."""
