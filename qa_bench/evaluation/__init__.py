"""Measures, statistics and slices: pure functions of saved runs."""
