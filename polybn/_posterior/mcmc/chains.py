"""The approximate posterior: several chains over layerings, side by side."""

import math
import time
from dataclasses import dataclass

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints, pack, unpack
from polybn._core.errors import ConstraintError, OptionError, PolybnWarning, whole_number
from polybn._core.public import public
from polybn._core.score_table import ScoreTable
from polybn._posterior.exact import NO_NETWORK
from polybn._posterior.factorization import BYTES_PER_FAMILY, Factorization
from polybn._posterior.mcmc.diagnostics import FEWEST_DRAWS, convergence_diagnostics
from polybn._posterior.mcmc.layering import ChainSegment, as_families, run_segment
from polybn._runtime.context import RunContext
from polybn._runtime.task_pool import task_pool
from polybn.dp._dense.normalization import log_sum_by_group

_LARGEST_LAYER = 16
# Rounds grow until they take this long: in this process, and on an executor, where each has its delay.
_ROUND_SECONDS, _ROUND_SECONDS_AWAY = 0.125, 2.0
_WORST_R_HAT, _FEWEST_EFFECTIVE = 1.05, 100
_RARE = 0.02  # an edge that is present or absent less often than this has too few changes to judge


@public("polybn")
@dataclass(frozen=True, kw_only=True)
class MCMC:
    """Settings of the approximate method.

    Args:
        chains: Independent chains, each from a random order.
        draws: The networks that each chain keeps. As many again are drawn first, and dropped.
        layer_size: The variables of a layer, whose orders are summed exactly. 1 is plain MCMC over orders.
    """

    chains: int = 4
    draws: int = 1000
    layer_size: int = 6

    def __post_init__(self) -> None:
        whole_number("chains", self.chains, least=2)
        whole_number("draws", self.draws, least=FEWEST_DRAWS)
        if whole_number("layer_size", self.layer_size, least=1) > _LARGEST_LAYER:
            raise OptionError(f"layer_size must be at most {_LARGEST_LAYER}, not {self.layer_size}.")


class Chains:
    """`rounds` may be read from another thread, and `conclude` uses as many as there are."""

    def __init__(self, outline: Factorization, settings: MCMC, context: RunContext) -> None:
        self.precedes, self.settings = outline.precedes, settings
        self.rounds: list[Ints] = []
        need = BYTES_PER_FAMILY * outline.families + 32 * settings.chains * settings.draws * len(outline.limits)
        context.require_memory(need, "MCMC", "Lower max_parents or the number of draws, or raise memory_limit.")

    def compute(self, table: ScoreTable, log_priors: Floats, context: RunContext) -> None:
        self.table, settings = table, self.settings
        # A variable that the layers put before another acts as one more parent of it. The chain needs the best first.
        children = table.children()
        ranked = np.lexsort((-table.scores, children))
        self.ranked = ranked[table.scores[ranked] > -np.inf]
        masks = table.masks | pack(self.precedes)[children]
        starts = np.searchsorted(children[self.ranked], np.arange(table.variables + 1))
        ordered = ScoreTable(starts, masks[self.ranked], table.scores[self.ranked])
        if ((first := ordered.any_acyclic_choice()) < 0).any():
            raise ConstraintError(NO_NETWORK)
        rngs = np.random.default_rng(context.seed).spawn(settings.chains)
        orders = [_random_order(unpack(ordered.masks[first], table.variables), rng) for rng in rngs]
        enough = _ROUND_SECONDS if context.executor is None else _ROUND_SECONDS_AWAY
        done, length, total = 0, 1, 2 * settings.draws
        with context.stage("sampling"), task_pool((as_families(ordered), settings.layer_size), context) as pool:
            while done < total:
                context.report("sampling layerings", done / total)
                started, length = time.monotonic(), min(length, total - done)
                seeds = [(rng.random(length) * 2**32).astype(np.int64) for rng in rngs]
                ends = list(pool.side_by_side(run_segment, list(map(ChainSegment, orders, seeds))))
                self.rounds.append(np.array([choices for _, choices in ends]))
                orders, done = [order for order, _ in ends], done + length
                length *= 2 if time.monotonic() - started < enough else 1

    def conclude(self) -> list[PolybnWarning] | None:
        """Keep the second half of each chain. Return the doubts about it, or None if it is too short to use."""
        rounds = list(self.rounds)
        kept = sum(each.shape[1] for each in rounds) // 2
        if kept < FEWEST_DRAWS:
            return None
        self.choices = self.ranked[np.concatenate(rounds, axis=1)[:, -kept:]]
        self.rounds, table = [], self.table
        self.shares: Floats = np.bincount(self.choices.ravel(), minlength=table.families) / self.choices[..., 0].size
        mixings = [convergence_diagnostics(table.scores[self.choices].sum(axis=2)[..., None])]
        for child in range(table.variables):
            parents = unpack(table.masks[self.choices[..., child]], table.variables)
            mixings.append(convergence_diagnostics(parents[..., np.abs(parents.mean(axis=(0, 1)) - 0.5) < 0.5 - _RARE]))
        self.r_hat = max(float(each.r_hat.max(initial=1.0)) for each in mixings)
        self.effective_draws = min(float(each.effective.min(initial=math.inf)) for each in mixings)
        doubts = []
        if kept < self.settings.draws:
            doubts.append(
                PolybnWarning(
                    f"The chains were stopped with {kept:,} of their {self.settings.draws:,} draws each.",
                    code="chains-stopped",
                )
            )
        if self.r_hat > _WORST_R_HAT or self.effective_draws < _FEWEST_EFFECTIVE:
            doubts.append(
                PolybnWarning(
                    f"The chains have not mixed (R-hat {self.r_hat:.2f}, {self.effective_draws:.0f} "
                    "effective draws), so "
                    "the probabilities may be far off. Give them more draws or larger layers.",
                    code="not-mixed",
                )
            )
        return doubts

    def log_mean(self, log_factors: Floats, context: RunContext) -> float:
        logs = log_factors[self.choices].sum(axis=2).ravel()
        return float(log_sum_by_group(logs, np.zeros(1, dtype=np.int64))[0]) - math.log(len(logs))

    def draws(self, count: int, rng: np.random.Generator, context: RunContext) -> Ints:
        pool = self.choices.reshape(-1, self.table.variables)
        chosen: Ints = rng.choice(pool, count, replace=count > len(pool))
        return chosen


def _random_order(parents: Flags, rng: np.random.Generator) -> Ints:
    """A random topological order of a DAG."""
    order, waiting = [], np.ones(len(parents), dtype=bool)
    while waiting.any():
        order.append(rng.choice(np.flatnonzero(waiting & ~(parents & waiting).any(axis=1))))
        waiting[order[-1]] = False
    return np.array(order)
