"""The `reader` system."""
