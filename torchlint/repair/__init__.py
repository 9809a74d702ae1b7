"""Builds the fixes, as edits of exact spans, and grades them by what the record shows."""
