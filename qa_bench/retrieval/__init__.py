"""Indexes, and retrievers that search them."""
