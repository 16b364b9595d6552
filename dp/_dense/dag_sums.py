"""The posterior over DAGs, by inclusion and exclusion over sinks and over sources. It takes 3^n steps.

    F(U) = Σ_{∅≠I⊆U} (-1)^(|I|+1) F(U - I) Π_{v∈I} α_v(U - I)         the DAGs on U
    B(U) = Σ_{∅≠I⊆V-U} (-1)^(|I|+1) B(U + I) Π_{v∈I} α_v(U)           the DAGs on the others, with U as possible parents
    D_v(U) = Σ_{I⊆V-U-v} (-1)^|I| B(U + v + I) Π_{u∈I} α_u(U)         those in which all but U descend from v

    P(v has the parents S) = β_v(S) Σ_{S⊆U⊆V-v} F(U) D_v(U) / F(V)
    P(v is an ancestor of u) = Σ_{U⊆V-v-u} F(U) α_v(U) D_v(U) / F(V)

No term exceeds the sum that it is in, since it weighs some of the same DAGs. So the cancellation does not grow with the
range of the scores, only with the number of terms. F(V) = B(∅) and the probabilities' sums check it.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from polybn._core.bitset import Floats, Ints, lowest
from polybn._core.errors import CheckError
from polybn._core.jit import helper, inlined, int64, kernel
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights, Weights, as_weights, block_alpha, credit_families, squeeze
from polybn.dp._dense.normalization import CHECK_TOLERANCE, Sums, check_shares, in_narrowest_ring
from polybn.dp._dense.pairwise import Cost, Split
from polybn.dp._dense.semiring import (
    Ring,
    Values,
    absorb,
    absorb_multiple,
    clear,
    empty,
    plus,
    scaled,
    shares_of,
    times,
)

_LOW_VARIABLES = 11
_TERMS_PER_STEP = 2**25
_FORWARD_SHARE = 0.3
_ADVICE = "The signed sums over DAGs cancelled too far. Sum over orders, or split the variables into layers."


class Tables(NamedTuple):
    ring: Ring
    weights: Weights
    alphas: Values  # [v, a set without v, squeezed]; the backward pass leaves F(U) D_v(U) here
    before: Values  # F
    after: Values  # B


def dag_cost(families: int, threads: int, split: Split) -> Cost:
    values = (split.variables + 2 * threads + 6 << split.variables - 1) + 3 * families
    return Cost(16 * values + 64 * families, 8e-9 * 3.0 ** min(split.variables, 200) + 2e-7 * families)


def dag_sums(problem: LogWeights, _: int, context: RunContext) -> Sums:
    tables, log_total, ancestors = both_passes(problem, context)
    if log_total == -math.inf:
        return Sums(log_total, np.zeros(0))
    ring, weights, around, before, _after = tables
    credits = np.full(len(problem.logs), ring.zero)
    context.do_all(lambda v: _credit(ring, weights, v, around[v], credits), range(problem.variables))
    shares = shares_of(before[-1], credits, weights.values)
    check_shares(problem, shares, _ADVICE)
    return Sums(log_total, shares, ancestors)


def both_passes(problem: LogWeights, context: RunContext) -> tuple[Tables, float, Floats]:
    """F and B, ln F(V), and the probabilities of ancestors."""
    tables, log_total = in_narrowest_ring(partial(_forward, problem, context), problem.variables)
    ancestors = np.zeros((problem.variables, problem.variables))
    if log_total == -math.inf:
        return tables, log_total, ancestors
    sizes, done = np.bitwise_count(np.arange(2**problem.variables)), 0
    tables.after[-1] = tables.ring.one
    for others in range(1, problem.variables + 1):
        sets = np.flatnonzero(sizes == problem.variables - others)
        steps = np.array_split(sets, min(len(sets), max(context.threads, (len(sets) << others) // _TERMS_PER_STEP)))
        for some in context.map(partial(_backward, tables, others), steps):
            ancestors += some
        done += len(sets) << others
        context.advance(_FORWARD_SHARE + (1 - _FORWARD_SHARE) * done / 3**problem.variables)
    error = abs(shares_of(tables.before[-1], tables.after[:1])[0] - 1)
    if not error <= CHECK_TOLERANCE:
        raise CheckError(f"The forward and the backward total differ by {error:.1g} of their size. {_ADVICE}")
    return tables, log_total, ancestors


def _forward(problem: LogWeights, context: RunContext, ring: Ring) -> tuple[Tables, float]:
    variables, low = problem.variables, min(problem.variables, _LOW_VARIABLES)
    weights, alphas = as_weights(ring, problem, variables), empty(ring, variables, 2 ** (variables - 1))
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
        context.advance(_FORWARD_SHARE * done / 3 ** (variables - low))
    total = complex(before[-1])
    if total.real < 0 and total.imag:
        raise CheckError(f"The total weight came out negative. {_ADVICE}")
    log_total = math.log(total.real) + total.imag * math.log(2) if total.real > 0 else -math.inf
    return Tables(ring, weights, alphas, before, empty(ring, 2**variables)), log_total


def _backward(tables: Tables, others: int, sets: Ints) -> Floats:
    ring, _, alphas, before, after = tables
    ancestors = np.full((len(alphas), len(alphas)), ring.zero)
    members, factors = np.empty(others, dtype=np.int64), empty(ring, others)
    _backward_sets(ring, alphas, before, after, sets, members, factors, empty(ring, 2**others), ancestors)
    return shares_of(before[-1], ancestors)


@kernel
def _alpha(ring: Ring, weights: Weights, variable: int, alpha: Values) -> None:
    block_alpha(ring, weights, variable, int64(0), alpha)


@kernel
def _credit(ring: Ring, weights: Weights, variable: int, around: Values, credits: Values) -> None:
    credit_families(ring, weights, variable, int64(0), around, credits)


@kernel
def _forward_block(
    ring: Ring, alphas: Values, before: Values, high: int, first: int, end: int, scratch: Values
) -> None:
    """Add to the sets with the high part `high` their terms from the U - I with a low part from `first` to `end`."""
    low = lowest(scratch.shape[1])
    block, terms, sums = before[high << low :], scratch[0], scratch[1]
    for lows in range(first, end):
        free = ~lows & (1 << low) - 1
        count, source_high = 0, 0
        while True:
            if source_high == high and high:  # the last source is in this block, and with these terms it is final
                block[lows] = plus(ring, block[lows], sums[0])
            source = source_high << low | lows
            count = _signed_terms(ring, alphas, source, before[source], (high ^ source_high) << low, free, terms)
            if source_high == 0:
                clear(ring, sums[:count])
            absorb(ring, sums[:count], terms)
            if source_high == high:
                break
            source_high = source_high - high & high
        sinks = 0
        for index in range(1, count):
            sinks = sinks - free & free
            block[lows | sinks] = plus(ring, block[lows | sinks], sums[index])


@helper
def _signed_terms(ring: Ring, alphas: Values, source: int, value: Any, certain: int, free: int, terms: Values) -> int:
    """-value · Π_{v∈I} -α_v(source) for each I that is `certain` plus a subset of `free`. Return their number."""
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
    """B(U) and all D_v(U). The other variables are summed out from the last; the half with v that is left is D_v's."""
    for placed in sets:
        list_supersets(after, placed, others, terms)
        terms[0] = ring.zero
        for place in range(len(others)):
            factors[place] = _minus_alpha(ring, alphas, others[place], placed)
        for place in range(len(others) - 1, -1, -1):
            variable, holding = others[place], terms[1 << place :]
            absorb_multiple(ring, terms[: 1 << place], holding, factors[place])
            for lower in range(place - 1, -1, -1):
                absorb_multiple(ring, holding[: 1 << lower], holding[1 << lower :], factors[lower])
            around = times(ring, before[placed], holding[0])
            weight = times(ring, around, alphas[variable, squeeze(placed, variable)])
            alphas[variable, squeeze(placed, variable)] = around
            for other in others:
                if other != variable:
                    ancestors[variable, other] = plus(ring, ancestors[variable, other], weight)
        after[placed] = scaled(ring, terms[0], -1.0)


@helper
def list_supersets(after: Values, placed: int, others: Ints, terms: Values) -> None:
    """`others` gets the variables outside U, and terms[I] gets B(U + I), where bit j of I stands for others[j]."""
    free = rest = ~placed & len(after) - 1
    for place in range(len(others)):
        others[place], rest = lowest(rest), rest & rest - 1
    added = 0
    for index in range(1 << len(others)):
        terms[index] = after[np.uint64(placed | added)]
        added = added - free & free
