"""What everything else stands on: errors, kernels, bit masks, the table of families and the budget of a run."""
