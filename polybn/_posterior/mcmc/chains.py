"""The approximate posterior: settings, parallel chains and burn-in. The moves themselves are a `Sampler`'s."""

import math
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from polybn._core.bitset import Flags, Floats, Ints
from polybn._core.errors import OptionError, PolybnWarning, whole_number
from polybn._core.public import public
from polybn._core.score_table import ScoreTable
from polybn._posterior.engine import Diagnostics
from polybn._posterior.factorization import Factorization
from polybn._posterior.mcmc.diagnostics import MIN_DRAWS, worst_convergence
from polybn._posterior.mcmc.layering import LayeringSampler
from polybn._posterior.order_prior import OrderPrior
from polybn._runtime.context import RunContext
from polybn._runtime.cost_model import MCMC_BYTES_PER_DRAWN_FAMILY, POSTERIOR_BYTES_PER_FAMILY
from polybn._runtime.task_pool import task_pool

_MAX_LAYER_SIZE = 16
_MAX_R_HAT, _MIN_EFFECTIVE_DRAWS = 1.05, 100
# The chains advance in rounds, which double in length until they take this long. An executor adds a delay to each.
_ROUND_SECONDS, _ROUND_SECONDS_ON_EXECUTOR = 0.125, 2.0


@public("polybn")
@dataclass(frozen=True, kw_only=True)
class MCMC:
    """The settings of Markov chain Monte Carlo. Give them to `posterior` as `method`.

    Args:
        chains: The number of independent chains, at least 2. Each starts from a random order.
        draws: The number of networks that each chain keeps, at least 4. The same number is discarded first as burn-in.
        layer_size: The number of variables in a layer, from 1 to 16. The orders within a layer are summed exactly, so
            larger layers mix better, but each step costs more. 1 gives plain MCMC over orders.

    Raises:
        OptionError: A setting is out of range.

    Examples:
        >>> data, _ = polybn.datasets.asia(500)
        >>> polybn.posterior(data[["smoke", "bronc", "dysp"]], method=polybn.MCMC(chains=2, draws=500))
        <Posterior: approximate, over orders, 3 variables>
    """

    chains: int = 4
    draws: int = 1000
    layer_size: int = 6

    def __post_init__(self) -> None:
        whole_number("chains", self.chains, least=2)
        whole_number("draws", self.draws, least=MIN_DRAWS)
        if whole_number("layer_size", self.layer_size, least=1) > _MAX_LAYER_SIZE:
            raise OptionError(f"layer_size must be at most {_MAX_LAYER_SIZE}, not {self.layer_size}.")


class Sampler(Protocol):
    """The moves of a Markov chain over networks. All chains share one sampler, and it is sent to the workers."""

    def initial_state(self, rng: np.random.Generator) -> Any:
        """Return a random starting state for one chain."""

    def advance(self, state: Any, seeds: Ints, context: RunContext) -> tuple[Any, Ints]:
        """Make one draw for each seed. Return the new state, and the drawn families as [draw, variable]."""


# The sampler for each value of `over`. It is made from the score table, `Factorization.precedes` and the settings.
SAMPLERS: dict[str, Callable[[ScoreTable, Flags, MCMC], Sampler]] = {
    "orders": lambda table, precedes, settings: LayeringSampler(table, precedes, settings.layer_size),
}


class ChainSegment(NamedTuple):
    """One chain's task in a round: the state that it starts from, and a seed for each draw."""

    state: Any
    seeds: Ints


class MCMCEngine:
    """The `PosteriorEngine` of `method="mcmc"`."""

    settings_types: ClassVar[tuple[type, ...]] = (MCMC,)
    chains: Ints | None = None
    has_ancestors = False

    def __init__(self, method: object, over: str, order_prior: OrderPrior, device: str) -> None:
        if device != "cpu":
            raise OptionError("MCMC runs on the CPU only. Leave out device, or use method='exact'.")
        if over not in SAMPLERS:
            raise OptionError("MCMC is over orders only. Use over='orders', or method='exact'.")
        if order_prior is not None:
            raise OptionError("MCMC does not support order_prior. Leave it out, or use method='exact'.")
        self.over, self.options = over, method if isinstance(method, MCMC) else MCMC()
        self.settings: dict[str, Any] = {"method": "mcmc", **vars(self.options)}
        self.rounds: list[Ints] = []  # each is [chain, draw, variable]

    def plan(self, names: tuple[Hashable, ...], factorization: Factorization, context: RunContext) -> None:
        """Check that the table and the draws fit in memory."""
        self.precedes = factorization.precedes
        drawn = self.options.chains * self.options.draws * len(names)
        need = POSTERIOR_BYTES_PER_FAMILY * factorization.families + MCMC_BYTES_PER_DRAWN_FAMILY * drawn
        context.require_memory(need, "MCMC", "Lower max_parents or the number of draws, or raise memory_limit.")

    def run(self, table: ScoreTable, log_priors: Floats, context: RunContext) -> None:
        """Advance all chains in rounds. Each draw has its own seed, so the result does not depend on the rounds."""
        self.table, sampler = table, SAMPLERS[self.over](table, self.precedes, self.options)
        rngs = np.random.default_rng(context.seed).spawn(self.options.chains)
        states = [sampler.initial_state(rng) for rng in rngs]
        round_seconds = _ROUND_SECONDS if context.executor is None else _ROUND_SECONDS_ON_EXECUTOR
        done, length, total = 0, 1, 2 * self.options.draws
        with context.stage("sampling"), task_pool(sampler, context) as pool:
            while done < total:
                context.report("sampling networks", done / total)
                started, length = time.monotonic(), min(length, total - done)
                seeds = [(rng.random(length) * 2**32).astype(np.int64) for rng in rngs]
                ends = list(pool.side_by_side(_run_segment, list(map(ChainSegment, states, seeds))))
                self.rounds.append(np.array([choices for _, choices in ends]))
                states, done = [state for state, _ in ends], done + length
                if time.monotonic() - started < round_seconds:
                    length *= 2

    def finish(self) -> bool:
        """Keep the second half of the draws so far. Return False if they are too few to use."""
        rounds = list(self.rounds)  # a copy, because a stopped `run` may still append
        kept = sum(each.shape[1] for each in rounds) // 2
        if kept < MIN_DRAWS:
            return False
        self.chains, self.rounds = np.concatenate(rounds, axis=1)[:, -kept:].copy(), []
        self.networks: Ints = self.chains.reshape(-1, self.table.variables)
        counts = np.bincount(self.networks.ravel(), minlength=self.table.families)
        self.family_probabilities: Floats = counts / len(self.networks)
        r_hat, effective = worst_convergence(self.table, self.chains)
        warnings = []
        if kept < self.options.draws:
            message = f"The chains were stopped with {kept:,} of their {self.options.draws:,} draws each."
            warnings.append(PolybnWarning(message, code="chains-stopped"))
        if r_hat > _MAX_R_HAT or effective < _MIN_EFFECTIVE_DRAWS:
            message = (
                f"The chains have not mixed (R-hat {r_hat:.2f}, {effective:.0f} effective draws), so the probabilities "
                "may be far off. Raise draws or layer_size."
            )
            warnings.append(PolybnWarning(message, code="not-mixed"))
        self.diagnostics = Diagnostics(exact=False, r_hat=r_hat, effective_draws=effective, warnings=tuple(warnings))
        return True

    def sample(self, count: int, rng: np.random.Generator, context: RunContext) -> Ints:
        """Pick among the kept draws, without replacement if there are enough."""
        chosen: Ints = rng.choice(self.networks, count, replace=count > len(self.networks))
        return chosen

    def log_expectation(self, log_factors: Floats, context: RunContext) -> float:
        """Average the product over the kept draws."""
        logs = log_factors[self.networks].sum(axis=1)
        return float(np.logaddexp.reduce(logs)) - math.log(len(logs))

    def ancestor_probabilities(self, context: RunContext) -> Floats:
        """Refuse, because draws give no exact probabilities."""
        raise NotImplementedError


def _run_segment(sampler: Sampler, segment: ChainSegment, context: RunContext) -> tuple[Any, Ints]:
    return sampler.advance(segment.state, segment.seeds, context)
