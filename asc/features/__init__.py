"""The front end, primary-ambient extraction and the feature cache."""
