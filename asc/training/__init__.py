"""The LightningModules, augmentation, and one run from start to finish."""
