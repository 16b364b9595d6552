"""Exact, independent draws of networks from the tables on a GPU. `_dense/sampling.py` has the mathematics.

The tables can be larger than the host's memory, so they stay where they are. All draws take each step together: the
GPU computes the weights of the step's options, and the host chooses among them.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from polybn._core.bitset import Floats, Ints
from polybn._core.errors import CheckError
from polybn._runtime.context import RunContext
from polybn.dp._dense.blocks import LogWeights
from polybn.dp._dense.pairwise import Split
from polybn.dp._dense.sampling import SampleRequest
from polybn.dp._gpu.arithmetic import WIDE, Wides, from_logs, negated, to_logs
from polybn.dp._gpu.dag_sums import MAX_VARIABLES, DagSums
from polybn.dp._gpu.device import Buffer, Device, open_device
from polybn.dp._gpu.order_sums import OrderSums

DRAWS_AT_ONCE = 2**13
_MAX_THREADS = 2**20
_TERMS_PER_LAUNCH = 2**35
_ANY = -1  # in place of a layer that the parents must meet: also the empty set will do


class _FamilySampler:
    def __init__(self, device: Device, log_weights: LogWeights, rng: np.random.Generator) -> None:
        self.device, self.variables, self.rng = device, log_weights.variables, rng
        self.arrays = tuple(map(device.upload, (log_weights.starts, log_weights.masks, from_logs(log_weights.logs))))

    def draw(self, members: Ints, layers: Ints | int = _ANY) -> tuple[Wides, Ints]:
        """Weigh the families that lie in `members` and meet `layers`, and draw one. Both are [variable, draw]."""
        device, shape = self.device, (self.variables, len(members))
        with device.scope():
            sets = map(device.upload, np.broadcast_arrays(members, layers))
            fractions = device.upload(self.rng.random(shape))
            totals, families = device.empty(fractions.length, WIDE), device.empty(fractions.length, np.int64)
            arguments = (len(members), *sets, *self.arrays, fractions, totals, families)
            device.launch_each("sampling.draw_families", len(members), *arguments, rows=self.variables)
            return device.download(totals).reshape(shape), device.download(families).reshape(shape)


def sample_over_orders(shared: tuple[LogWeights, Split], request: SampleRequest, context: RunContext) -> Ints:
    """Draw networks from one piece of the sum over orders. The result is indexed by [draw, variable]."""
    log_weights, split = shared
    with open_device() as device:
        sums = OrderSums(device, log_weights, split, request.piece)
        sums.forward(context)
        sampler = _FamilySampler(device, log_weights, np.random.default_rng(request.seed))
        return _in_batches(partial(_draw_orders, sums, sampler, log_weights.log_order_prior, context), request.draws)


def sample_over_dags(log_weights: LogWeights, request: SampleRequest, context: RunContext) -> Ints:
    """Draw networks from the sum over DAGs. The result is indexed by [draw, variable]."""
    with open_device() as device:
        sums = DagSums(device, log_weights)
        sums.backward(sums.forward(context, 0.5), context)
        sampler = _FamilySampler(device, log_weights, np.random.default_rng(request.seed))
        return _in_batches(partial(_draw_dags, sums.arrays.table, sampler, context), request.draws)


def _in_batches(draw: Callable[[int], Ints], draws: int) -> Ints:
    return np.vstack([draw(min(DRAWS_AT_ONCE, draws - first)) for first in range(0, draws, DRAWS_AT_ONCE)])


def _draw_orders(
    sums: OrderSums, sampler: _FamilySampler, log_order_prior: Floats, context: RunContext, count: int
) -> Ints:
    """Take off the last variable of each order, with its family, until none is left."""
    variables, draws = np.arange(sampler.variables)[:, None], np.arange(count)
    members, choices = np.full(count, 2**sampler.variables - 1), np.empty((count, sampler.variables), dtype=np.int64)
    for _ in range(sampler.variables):
        context.check()
        alphas, families = sampler.draw(members)
        rests = members & ~(1 << variables)
        logs = to_logs(alphas) + to_logs(sums.read(rests))
        if log_order_prior.size:
            by_size = log_order_prior.shape[1] == sampler.variables
            logs += log_order_prior[variables, np.bitwise_count(rests) if by_size else rests]
        logs[rests == members] = -np.inf
        last = np.argmax(logs + sampler.rng.gumbel(size=logs.shape), axis=0)  # a draw in proportion to exp(logs)
        choices[draws, last], members = families[last, draws], rests[last, draws]
    return choices


def _draw_dags(table: Buffer, sampler: _FamilySampler, context: RunContext, count: int) -> Ints:
    """Draw the layers of each network in turn. `draws` lists the networks that are not complete yet."""
    choices, draws = np.empty((count, sampler.variables), dtype=np.int64), np.arange(count)
    placed, last_layers = np.zeros(count, dtype=np.int64), np.full(count, _ANY)
    earlier_alphas = from_logs(np.full((sampler.variables, count), -np.inf))  # α_v(U - R)
    while len(draws):
        alphas, _ = sampler.draw(placed)
        joins, families = sampler.draw(placed, last_layers)
        factors, layers = negated(earlier_alphas), np.zeros_like(placed)
        weigh = partial(_continuations, sampler.device, table, context)
        totals = weigh(np.stack([placed, last_layers, layers]), factors)
        for variable in range(sampler.variables):
            can_join = np.flatnonzero((placed >> variable & 1 == 0) & (families[variable] >= 0))
            factors[variable], weights = joins[variable], np.zeros(len(draws))
            states = np.stack([placed, last_layers, layers | 1 << variable])
            weights[can_join] = weigh(states[:, can_join], factors[:, can_join])
            joined = sampler.rng.random(len(draws)) * np.abs(totals) < weights
            choices[draws[joined], variable] = families[variable, joined]
            layers[joined] |= 1 << variable
            factors[variable, ~joined] = negated(alphas[variable, ~joined])
            totals = np.where(joined, weights, totals - weights)
        if not layers.all():
            raise CheckError("Rounding in the signed sums led a draw to a dead end. Try another seed.")
        placed |= layers
        going = placed != 2**sampler.variables - 1
        draws, placed, last_layers, earlier_alphas = draws[going], placed[going], layers[going], alphas[:, going]
    return choices


def _continuations(device: Device, table: Buffer, context: RunContext, states: Ints, factors: Wides) -> Floats:
    """Weigh the ways to complete each network, as a fraction of B(U).

    The rows of `states` are U, the last layer, and the variables known to be in the next. They determine `factors`,
    which is [variable, draw], so the draws that agree in them share one sum.
    """
    placed, last_layers, joined = states
    keys = placed << MAX_VARIABLES | last_layers & placed | joined  # the last layer lies in U, and the next outside
    _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
    placed, joined = placed[firsts], joined[firsts]
    variables, weights = len(factors), np.empty(len(firsts))
    for queries, lane_bits in _launches(variables - np.bitwise_count(placed | joined).astype(np.int64)):
        context.check()
        with device.scope():
            sums = device.empty(len(queries) << lane_bits, np.float64)
            inputs = map(device.upload, (placed[queries], joined[queries], factors[:, firsts[queries]].T))
            arguments = (len(queries), lane_bits, variables, *inputs, table, sums)
            device.launch_each("sampling.sum_continuations", sums.length, *arguments)
            weights[queries] = device.download(sums).reshape(len(queries), -1).sum(axis=1)
    return weights[inverse]


def _launches(free_counts: Ints) -> Iterator[tuple[Ints, int]]:
    """Group the sums by their number of terms, which is 2^free. Yield each group with log2 of the threads per sum."""
    for free in np.unique(free_counts).tolist():
        alike, most = np.flatnonzero(free_counts == free), max(_TERMS_PER_LAUNCH >> free, 1)
        for first in range(0, len(alike), most):
            queries = alike[first : first + most]
            yield queries, min(free * 2 // 3, (_MAX_THREADS // len(queries)).bit_length() - 1)
