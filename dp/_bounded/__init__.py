"""Dynamic programming over subsets, with bounds that skip most of them."""
