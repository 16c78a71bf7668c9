"""Pure checks for what in an exam would make a score mislead."""
