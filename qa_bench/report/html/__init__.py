"""The report: one HTML file that holds its own styles, scripts and data."""
