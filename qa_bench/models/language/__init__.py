"""Language models that score a question's options, here or behind an endpoint."""
