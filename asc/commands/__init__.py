"""What the commands share: Hydra's command line, sweeps and error reporting."""
