"""Readers of exams, corpora and other people's runs, and the starter data."""
