"""The posterior over DAGs, by inclusion and exclusion over sinks and over sources. It takes 3^n steps.

    F(U) = Σ_{∅≠I⊆U} (-1)^(|I|+1) F(U - I) Π_{v∈I} α_v(U - I)         the DAGs on U
    B(U) = Σ_{∅≠I⊆V-U} (-1)^(|I|+1) B(U + I) Π_{v∈I} α_v(U)           the DAGs on the others, with U as possible parents
    D_v(U) = Σ_{I⊆V-U-v} (-1)^|I| B(U + v + I) Π_{u∈I} α_u(U)         those in which all but U descend from v

    P(v has the parents S) = β_v(S) Σ_{S⊆U⊆V-v} F(U) D_v(U) / F(V)
    P(v is an ancestor of u) = Σ_{U⊆V-v-u} F(U) α_v(U) D_v(U) / F(V)

`blocks.py` defines α and β. Each term is the weight of some of the DAGs in its sum, so no term exceeds the sum. The
error from cancellation therefore grows only with the number of terms, not with the range of the scores. Two checks
detect it: F(V) must equal B(∅), and each variable's family probabilities must add to 1.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, lowest
from polybn._core.errors import CheckError
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import (
    DAG_SUM_SECONDS_PER_TERM,
    SUM_BYTES_PER_FAMILY,
    SUM_SETUP_SECONDS_PER_FAMILY,
    WIDE_BYTES,
)
from polybn.dp._dense.blocks import LogWeights, Weights, add_family_weights, as_weights, block_alpha, squeeze
from polybn.dp._dense.normalization import CHECK_TOLERANCE, Sums, check_probabilities, sum_without_underflow
from polybn.dp._dense.pairwise import Cost, Split
from polybn.dp._dense.semiring import (
    Ring,
    Values,
    add_into,
    add_multiple_into,
    clear,
    empty,
    plus,
    ratios_to,
    scaled,
    times,
)

_LOW_VARIABLES = 11
_TERMS_PER_STEP = 2**25
_FORWARD_FRACTION = 0.3  # of the progress bar
CANCELLATION_ADVICE = (
    "Too many digits cancelled in the sum over DAGs. Use over='orders', or split the variables into layers."
)


class Tables(NamedTuple):
    """The arrays of both passes, indexed by subset."""

    ring: Ring
    weights: Weights
    alphas: Values  # α_v(U) at [v, squeeze(U, v)]; the backward pass replaces it by F(U) D_v(U)
    before: Values  # F
    after: Values  # B


def dag_cost(families: int, threads: int, split: Split) -> Cost:
    """Predict the cost of both passes, in the WIDE semiring."""
    values = (split.variables + 2 * threads + 6) * 2 ** (split.variables - 1) + 3 * families
    work = DAG_SUM_SECONDS_PER_TERM * 3.0 ** min(split.variables, 200) + SUM_SETUP_SECONDS_PER_FAMILY * families
    return Cost(WIDE_BYTES * values + SUM_BYTES_PER_FAMILY * families, work)


def dag_sums(log_weights: LogWeights, _piece: int, context: RunContext) -> Sums:
    """Compute the total weight and the probabilities of families and ancestors. There is only one piece."""
    tables, log_total, ancestors = both_passes(log_weights, context)
    if log_total == -math.inf:
        return Sums(log_total, np.zeros(0))
    ring, weights, outside, before, _after = tables
    family_weights = np.full(len(log_weights.logs), ring.zero)
    context.do_all(
        lambda v: _add_family_weights(ring, weights, v, outside[v], family_weights), range(log_weights.variables)
    )
    probabilities = ratios_to(before[-1], family_weights, weights.values)
    check_probabilities(log_weights, probabilities, CANCELLATION_ADVICE)
    return Sums(log_total, probabilities, ancestors)


def both_passes(log_weights: LogWeights, context: RunContext) -> tuple[Tables, float, Floats]:
    """Return the tables with F and B, ln F(V), and the probabilities of ancestors."""
    tables, log_total = sum_without_underflow(partial(_forward, log_weights, context), log_weights.variables)
    ancestors = np.zeros((log_weights.variables, log_weights.variables))
    if log_total == -math.inf:
        return tables, log_total, ancestors
    sizes, done = np.bitwise_count(np.arange(2**log_weights.variables)), 0
    tables.after[-1] = tables.ring.one
    for others in range(1, log_weights.variables + 1):
        sets = np.flatnonzero(sizes == log_weights.variables - others)
        steps = np.array_split(sets, min(len(sets), max(context.threads, (len(sets) << others) // _TERMS_PER_STEP)))
        for some in context.map(partial(_backward, tables, others), steps):
            ancestors += some
        done += len(sets) << others
        context.advance(_FORWARD_FRACTION + (1 - _FORWARD_FRACTION) * done / 3**log_weights.variables)
    error = abs(ratios_to(tables.before[-1], tables.after[:1])[0] - 1)
    if not error <= CHECK_TOLERANCE:
        raise CheckError(
            f"The forward and the backward total differ by {error:.1g} of their size. {CANCELLATION_ADVICE}"
        )
    return tables, log_total, ancestors


def _forward(log_weights: LogWeights, context: RunContext, ring: Ring) -> tuple[Tables, float]:
    variables, low = log_weights.variables, min(log_weights.variables, _LOW_VARIABLES)
    weights, alphas = as_weights(ring, log_weights, variables), empty(ring, variables, 2 ** (variables - 1))
    context.do_all(lambda v: _alpha(ring, weights, v, alphas[v]), range(variables))
    before = np.full(2**variables, ring.zero)
    before[0] = ring.one

    def block(high: int) -> None:
        scratch, step = empty(ring, 2, 2**low), max(1, int(_TERMS_PER_STEP / 1.5**low) >> high.bit_count())
        for first in range(0, 2**low, step):
            context.check()
            _forward_block(ring, alphas, before, high, first, min(first + step, 2**low), scratch)

    done = 0
    for size in range(variables - low + 1):
        highs = [high for high in range(2 ** (variables - low)) if high.bit_count() == size]
        context.do_all(block, highs)
        done += len(highs) << size
        context.advance(_FORWARD_FRACTION * done / 3 ** (variables - low))
    total = complex(before[-1])
    if total.real < 0 and total.imag:
        raise CheckError(f"The total weight came out negative. {CANCELLATION_ADVICE}")
    log_total = math.log(total.real) + total.imag * math.log(2) if total.real > 0 else -math.inf
    return Tables(ring, weights, alphas, before, empty(ring, 2**variables)), log_total


def _backward(tables: Tables, others: int, sets: Ints) -> Floats:
    ring, _, alphas, before, after = tables
    ancestors = np.full((len(alphas), len(alphas)), ring.zero)
    members, factors = np.empty(others, dtype=np.int64), empty(ring, others)
    _backward_sets(ring, alphas, before, after, sets, members, factors, empty(ring, 2**others), ancestors)
    return ratios_to(before[-1], ancestors)


@kernel
def _alpha(ring: Ring, weights: Weights, variable: int, alpha: Values) -> None:
    block_alpha(ring, weights, variable, int64(0), alpha)


@kernel
def _add_family_weights(ring: Ring, weights: Weights, variable: int, outside: Values, family_weights: Values) -> None:
    add_family_weights(ring, weights, variable, int64(0), outside, family_weights)


@kernel
def _forward_block(
    ring: Ring, alphas: Values, before: Values, high: int, first: int, end: int, scratch: Values
) -> None:
    """Add terms of F to the sets U in the block `high`.

    These are the terms whose source U - I has a mask of low variables in range(first, end).
    """
    low = lowest(scratch.shape[1])
    block, terms, sums = before[high << low :], scratch[0], scratch[1]
    for lows in range(first, end):
        free = ~lows & (1 << low) - 1
        count, source_high = 0, 0
        while True:
            if source_high == high and high:  # the last source is in this block: finish it before it is used
                block[lows] = plus(ring, block[lows], sums[0])
            source = source_high << low | lows
            count = _signed_terms(ring, alphas, source, before[source], (high ^ source_high) << low, free, terms)
            if source_high == 0:
                clear(ring, sums[:count])
            add_into(ring, sums[:count], terms)
            if source_high == high:
                break
            source_high = (source_high - high) & high  # the next subset of `high`
        sinks = 0
        for index in range(1, count):
            sinks = (sinks - free) & free  # the next subset of `free`
            block[lows | sinks] = plus(ring, block[lows | sinks], sums[index])


@helper
def _signed_terms(ring: Ring, alphas: Values, source: int, value: Any, certain: int, free: int, terms: Values) -> int:
    """Fill `terms` with -value · Π_{v∈I} -α_v(source), and return how many there are.

    I runs over the unions of `certain` with each subset of `free`.
    """
    value = scaled(ring, value, -1.0)
    while certain:
        value = times(ring, value, _minus_alpha(ring, alphas, lowest(certain), source))
        certain &= certain - 1
    terms[0], count = value, 1
    while free:
        factor, doubled = _minus_alpha(ring, alphas, lowest(free), source), terms[count:]
        for index in range(count):
            doubled[index] = times(ring, terms[index], factor)
        free, count = free & free - 1, 2 * count
    return count


@inlined
def _minus_alpha(ring: Ring, alphas: Values, variable: int, members: int) -> Any:
    return scaled(ring, alphas[variable, squeeze(members, variable)], -1.0)


@kernel
def _backward_sets(
    ring: Ring,
    alphas: Values,
    before: Values,
    after: Values,
    sets: Ints,
    others: Ints,
    factors: Values,
    terms: Values,
    ancestors: Values,
) -> None:
    """Compute B(U) and every D_v(U) for each U in `sets`.

    The variables outside U are summed out one at a time, from the last. Summing out v halves `terms`. The half that is
    no longer needed has the terms that contain v, and summing out the remaining variables there gives D_v(U).
    """
    for placed in sets:
        list_supersets(after, placed, others, terms)
        terms[0] = ring.zero
        for position in range(len(others)):
            factors[position] = _minus_alpha(ring, alphas, others[position], placed)
        for position in range(len(others) - 1, -1, -1):
            variable, with_variable = others[position], terms[1 << position :]
            add_multiple_into(ring, terms[: 1 << position], with_variable, factors[position])
            for lower in range(position - 1, -1, -1):
                add_multiple_into(ring, with_variable[: 1 << lower], with_variable[1 << lower :], factors[lower])
            outside = times(ring, before[placed], with_variable[0])
            weight = times(ring, outside, alphas[variable, squeeze(placed, variable)])
            alphas[variable, squeeze(placed, variable)] = outside
            for other in others:
                if other != variable:
                    ancestors[variable, other] = plus(ring, ancestors[variable, other], weight)
        after[placed] = scaled(ring, terms[0], -1.0)


@helper
def list_supersets(after: Values, placed: int, others: Ints, terms: Values) -> None:
    """Fill `others` with the variables outside the set U = `placed`, and `terms[I]` with B(U + I).

    Bit j of the index I stands for others[j].
    """
    free = rest = ~placed & len(after) - 1
    for position in range(len(others)):
        others[position], rest = lowest(rest), rest & rest - 1
    added = 0
    for index in range(1 << len(others)):
        terms[index] = after[np.uint64(placed | added)]
        added = (added - free) & free  # the next subset of `free`
