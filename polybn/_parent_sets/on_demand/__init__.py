"""Scorers that compute the local score of any family when a search asks for it."""
