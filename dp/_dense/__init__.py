"""Dynamic programming over all subsets of the variables."""
