"""The results of an ensemble or a comparison: as JSON, tables, an HTML page with figures, and in W&B."""
