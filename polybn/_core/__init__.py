"""The types and utilities that every package shares."""
