"""What is stored: content hashes, atomic writes, the cache and the run format."""
