"""What the sums over orders and over DAGs have in common: their scale, their arithmetic and their outcome."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import CheckError
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._dense.semiring import PLAIN, WIDE, Ring

Outcome = TypeVar("Outcome")

CHECK_TOLERANCE = 1e-8


class Sums(NamedTuple):
    log_total: float
    shares: Floats  # each family's probability; empty if only the total was asked for
    ancestors: Floats | None = None  # [ancestor, descendant]
    piece_logs: tuple[float, ...] = ()


def normalised(problem: LogWeights) -> tuple[LogWeights, float]:
    """The problem with every α and q at most 1, as the sums take it, and what that takes off ln of the total.

    That is -inf if some variable has no weight at all.
    """
    shifts = group_logs(problem.logs, problem.starts[:-1])
    tops = problem.places.max(axis=1, keepdims=True, initial=-np.inf)
    if (shift := math.fsum([*shifts, *tops.ravel()])) == -math.inf:
        return problem, shift
    return problem._replace(logs=problem.logs - shifts[problem.children()], places=problem.places - tops), shift


def group_logs(logs: Floats, firsts: Ints) -> Floats:
    """ln Σ exp over each group of neighbours, given where the groups begin."""
    tops = np.nan_to_num(np.maximum.reduceat(logs, firsts), neginf=0.0)
    sums = np.add.reduceat(np.exp(logs - np.repeat(tops, np.diff(firsts, append=len(logs)))), firsts)
    with np.errstate(divide="ignore"):
        merged: Floats = tops + np.log(sums)
    return merged


def in_narrowest_ring(attempt: Callable[[Ring], tuple[Outcome, float]], variables: int) -> tuple[Outcome, float]:
    """Sum a normalised problem in plain floats, and again in wide ones unless underflow provably did no harm.

    An underflow loses less than e^-708, and fewer than 8^n can happen. What it would have been multiplied by is a sum
    over the orders of some variables, with all factors at most 1, and so at most n!.
    """
    outcome, log_total = attempt(PLAIN)
    if log_total > -708 + variables * math.log(8) + math.lgamma(variables + 1) + 37:  # e^-37 is a float's last digit
        return outcome, log_total
    del outcome
    return attempt(WIDE)


def combined(pieces: Iterable[Sums]) -> Sums:
    """The sums of all pieces, added in the order given."""
    log_total, shares, logs = -math.inf, np.zeros(()), []
    for piece in pieces:
        logs.append(piece.log_total)
        if piece.log_total > -math.inf:
            top = max(log_total, piece.log_total)
            old, new = math.exp(log_total - top), math.exp(piece.log_total - top)
            log_total, shares = top + math.log(old + new), (old * shares + new * piece.shares) / (old + new)
    return Sums(log_total, shares, None, tuple(logs))


def check_shares(problem: LogWeights, shares: Floats, advice: str) -> None:
    """Each variable has exactly one parent set, though nothing in the passes makes its probabilities add to 1."""
    error = max(np.abs(np.add.reduceat(shares, problem.starts[:-1]) - 1).max(), -shares.min())
    if not error <= CHECK_TOLERANCE:
        raise CheckError(f"The probabilities of a variable's parent sets are off by {error:.1g}. {advice}")
