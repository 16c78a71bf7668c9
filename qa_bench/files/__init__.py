"""Bytes to text, archives, downloads, hashes, atomic writes and the cache."""
