"""Completing data that has missing values, by structural EM."""
