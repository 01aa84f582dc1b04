"""Scores tables, their comparison, and the planning of a study."""
