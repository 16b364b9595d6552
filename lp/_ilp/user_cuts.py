"""A user's cuts: named families, given inequalities, and those that a function returns.

Unlike side constraints, cuts are taken to hold for every DAG. So they change neither pruning nor the heuristics, and
only the LP sees them. A DAG that violates one shows that this assumption is false.
"""

from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from polybn._core.bitset import Floats, Ints, unpack
from polybn._core.errors import OptionError, unknown
from polybn._core.score_table import ScoreTable
from polybn._runtime.context import RunContext
from polybn.lp._ilp.cuts import no_cuts, sparser_forms
from polybn.lp._ilp.cutting_planes import separate_exactly, violated_imset_bounds
from polybn.lp._ilp.separation import Point
from polybn.lp._ilp.separators import Cut, Query
from polybn.lp._ilp.side_constraints import LinearConstraint, linear_constraints
from polybn.lp._imsets import catalogue
from polybn.lp._imsets.inequality import Inequality, as_inequality, as_list
from polybn.lp._imsets.spaces import Names
from polybn.lp._imsets.vectors import Vector, unchecked_vector

Cuts = Iterable[Inequality | str] | Inequality | str | None
SeparatorFunction = Callable[[Vector], Cuts]

# Both are relative to a cut's largest coefficient.
_POINT_VIOLATION, _NETWORK_VIOLATION = 1e-5, 1e-9
_CUTS_PER_ROUND = 50
_BYTES_PER_COEFFICIENT = 32


class UserCuts:
    """The `cuts` and the `separator` of one search. Call `bind` before the search.

    Attributes:
        used: The text of each of the user's own inequalities that an LP was given. A proof rests on their validity.
    """

    def __init__(self, cuts: Cuts, separator: SeparatorFunction | None) -> None:
        entries = as_list(cuts)
        self.kinds = [entry for entry in entries if catalogue.is_family_name(entry)]
        if unknown_kinds := set(self.kinds).difference(catalogue.FAMILIES):
            raise unknown("family of inequalities", min(unknown_kinds), catalogue.FAMILIES)
        self.given = [as_inequality(entry) for entry in entries if not catalogue.is_family_name(entry)]
        if separator is not None and not callable(separator):
            raise OptionError(f"separator must be a function of the LP's point, not this {type(separator).__name__}.")
        self.separator, self.used = separator, set[str]()
        self._returned: list[LinearConstraint] = []
        self._matrix: Any = None

    def copy(self) -> "UserCuts":
        """Return the same cuts and separator for another search."""
        return UserCuts([*self.kinds, *self.given], self.separator)

    def bind(self, table: ScoreTable, names: Names) -> None:
        """Say which table is searched. An inequality with an unknown name is refused here."""
        self.table, self.names = table, names
        self._own = linear_constraints(self.given, names, exact=False)
        known = catalogue.listed_family("non-specific", names) if "non-specific" in self.kinds else ()
        self._pool = [*self._own, *linear_constraints(known, names, exact=False)]

    def settings(self) -> dict[str, Any]:
        """Return what a result records."""
        name = None if self.separator is None else str(getattr(self.separator, "__name__", "a function"))
        return {"cuts": (*self.kinds, *map(str, self.given)), "separator": name, "assumed_cuts": len(self.used)}

    def separate(self, query: Query) -> list[Cut]:
        """Return the violated cuts from all three sources."""
        point = Point(self.table, query.families, query.values)
        return [*self._named(point, query), *self._from_pool(query), *self._from_function(point, query)]

    def violated_by(self, parents: Ints, *, ask: bool = False) -> list[str]:
        """List the user's cuts so far that a network violates. With `ask`, also give the network to the separator."""
        cuts = [*self._own, *self._returned]
        if ask:
            cuts += self._ask(np.arange(len(parents)), parents, np.ones(len(parents)))
        network = ScoreTable(np.arange(len(parents) + 1), parents, np.zeros(len(parents)))
        violated = (cut for cut in cuts if cut.on(network).sum() > cut.limit + _NETWORK_VIOLATION)
        return list(dict.fromkeys(str(cut.inequality) for cut in violated))

    def _named(self, point: Point, query: Query) -> list[Cut]:
        """Separate exactly. For clusters that takes an integer program, which is done only at the root."""
        found, kinds = no_cuts(self.table), set(self.kinds)
        if kinds & {"imset-bound", "k-cluster"}:
            found = violated_imset_bounds(self.table, point)
        if query.at_root and kinds & {"cluster", "k-cluster"}:
            largest = int(np.diff(point.support.parent_starts).max()) if "k-cluster" in kinds else 1
            for k in range(2 if point.violated_clusters().size else 1, largest + 1):
                found = found.joined(separate_exactly(self.table, point, k, query.context))
        if not found.size:
            return []
        found = found.pick(np.argsort(-point.violations(found), kind="stable")[:_CUTS_PER_ROUND])
        forms = sparser_forms(found, self.table.children()[query.families], self.table.masks[query.families])
        cuts = []
        for terms, is_covering, k, limit in zip(*forms, found.k.tolist(), found.limits().tolist(), strict=True):
            kind = "cluster" if k == 1 else "imset-bound" if limit == 1 else "k-cluster"
            cuts.append(Cut(kind, -1.0 * terms, -k) if is_covering else Cut(kind, 1.0 * terms, limit))
        return cuts

    def _from_pool(self, query: Query) -> list[Cut]:
        if not self._pool:
            return []
        if self._matrix is None:
            self._matrix = self._tabulated(query.context)
        values = np.zeros(self.table.families)
        values[query.families] = query.values
        excess = self._matrix @ values - [cut.limit for cut in self._pool]
        cuts = []
        for row in np.argsort(-excess, kind="stable")[:_CUTS_PER_ROUND].tolist():
            if excess[row] > _POINT_VIOLATION:
                cut, is_own = self._pool[row], row < len(self._own)
                if is_own:
                    self.used.add(str(cut.inequality))
                weights = self._matrix[[row]].toarray()[0, query.families]
                cuts.append(Cut("given" if is_own else "non-specific", weights, cut.limit))
        return cuts

    def _tabulated(self, context: RunContext) -> Any:
        rows, coefficients = [], 0
        for cut in self._pool:
            context.check()
            rows.append(csr_array(cut.on(self.table)[None]))
            coefficients += rows[-1].nnz
            context.require_memory(_BYTES_PER_COEFFICIENT * coefficients, "The list of cuts", "Use a separator.")
        return vstack(rows, format="csr")

    def _from_function(self, point: Point, query: Query) -> list[Cut]:
        returned = self._ask(point.children, point.masks, point.support.weights)
        searched, cuts = self.table.subset(query.families) if returned else self.table, []
        for cut in returned:
            query.context.check()
            if (weights := cut.on(searched)) @ query.values > cut.limit + _POINT_VIOLATION:
                if (text := str(cut.inequality)) not in self.used:
                    self.used.add(text)
                    self._returned += [side for side in returned if side.inequality is cut.inequality]
                cuts.append(Cut("separator", weights, cut.limit))
        return cuts

    def _ask(self, children: Ints, masks: Ints, values: Floats) -> list[LinearConstraint]:
        if self.separator is None:
            return []
        names = self.names
        parents = (frozenset(compress(names, flags)) for flags in unpack(masks, len(names)))
        keys = zip((names[child] for child in children.tolist()), parents, strict=True)
        entries = as_list(
            self.separator(unchecked_vector(dict(zip(keys, values.tolist(), strict=True)), "family", names))
        )
        try:
            return linear_constraints([as_inequality(entry) for entry in entries], names, exact=False)
        except OptionError as error:
            raise OptionError(f"The separator returned something that is not a cut here. {error}") from None
