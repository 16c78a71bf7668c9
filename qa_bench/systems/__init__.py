"""The Runner contract, the registry, and one module per family of systems."""
