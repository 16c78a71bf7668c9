"""Corpus readers: one module per file format, and the splitting of documents into passages."""
