"""Systems made of other systems."""
