"""Scoring the parent sets of continuous children, by regression."""
