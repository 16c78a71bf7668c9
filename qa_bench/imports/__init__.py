"""Files that answer the questions of an exam: other people's runs, and keys."""
