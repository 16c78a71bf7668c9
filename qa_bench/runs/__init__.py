"""One run, from its request to its saved folder."""
