"""Networks and normalisation, as plain torch modules."""
