"""The results of an ensemble: as JSON, as an HTML page with figures, and in W&B."""
