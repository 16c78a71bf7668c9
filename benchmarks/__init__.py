"""qa-bench's speed and memory against its peers. Run `python -m benchmarks`."""
