"""One run from start to finish, and a config as a plan of runs."""
