"""Scores of predictions against known places."""
