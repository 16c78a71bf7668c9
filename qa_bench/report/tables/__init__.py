"""Figures laid out as tables, whatever their format."""
