"""Ties, metrics, statistics, slices and audit checks: pure functions of saved runs."""
