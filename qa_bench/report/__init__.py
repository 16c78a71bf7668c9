"""Leaderboard tables and the HTML report."""
