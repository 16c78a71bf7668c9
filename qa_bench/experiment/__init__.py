"""A config, its plan and its results."""
