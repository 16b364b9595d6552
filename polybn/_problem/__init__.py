"""From data and options to the problem that an engine solves."""
