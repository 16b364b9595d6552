"""Parent set identification: from a dataset to a score table."""
