"""Dynamic programming over subsets of the variables, after Koivisto and Sood (2004)."""

from polybn.dp._dense.mobius import mobius_transform
from polybn.dp._dense.recurrence import order_recurrence

__all__ = ["mobius_transform", "order_recurrence"]
