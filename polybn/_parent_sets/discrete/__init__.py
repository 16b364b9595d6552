"""Scoring the parent sets of discrete children, by counting rows."""
