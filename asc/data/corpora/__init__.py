"""One module per corpus, each giving the same table of recordings."""
