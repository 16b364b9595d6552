"""A network with parameters."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import TopologicalSorter
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from polybn._core.errors import DataError, OptionError, emit, listed, warn, whole_number
from polybn._core.files import FilePath, write_text
from polybn._core.public import public
from polybn._data.encoding import Data, Types, as_frame, code_data, stated_types
from polybn._formats import interop, model_writers
from polybn._formats.escaping import match
from polybn._formats.graph_writers import export_format, export_graph
from polybn._graph.network import Network
from polybn._parameters.cpd import CPD, fit_family
from polybn._report import html
from polybn._report.graphviz import Picture, draw_network

if TYPE_CHECKING:
    import networkx as nx


@public("polybn")
@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A discrete, Gaussian or conditional Gaussian network with its parameters. `Result.fit` makes one.

    Attributes:
        levels: The levels of each discrete variable. None is the level that `missing="category"` makes.
    """

    levels: dict[Hashable, tuple[Hashable, ...]]
    _network: Network
    _families: tuple[CPD, ...]
    _missing: str

    @cached_property
    def dag(self) -> "nx.DiGraph[Any]":
        """The network, with every variable."""
        return self._network.graph()

    @property
    def types(self) -> dict[Hashable, str]:
        """Whether each variable is "discrete" or "continuous"."""
        return dict(self._network.types)

    def parameters(self, variable: Hashable) -> pd.DataFrame:
        """A row for each configuration of the variable's discrete parents.

        A discrete variable has a column of probabilities for each level. A continuous one has "(intercept)", a slope
        for each continuous parent, and "(sd)", the standard deviation of the error.
        """
        families = {family.child: family for family in self._families}
        family = families[match([variable], families, "variable")[variable]]
        rows: pd.Index[Any] | None = None
        if family.given:
            rows = pd.MultiIndex.from_product([_index(self.levels[name]) for name in family.given], names=family.given)
        labels = ("(intercept)", *family.regressors, "(sd)") if family.continuous else self.levels[family.child]
        rows = rows.get_level_values(0) if rows is not None and rows.nlevels == 1 else rows
        return pd.DataFrame(family.values, index=rows, columns=_index(labels), copy=True)

    def log_likelihood(self, data: Data) -> float:
        """The log probability (or density) of all rows, in nats. It is -inf if the model rules a row out."""
        frame = _own_columns(data, self._network.variables)
        if self._missing == "drop" and not (complete := frame.notna().all(axis=1).to_numpy()).all():
            if not complete.any():
                raise DataError("Every row has a missing value, so none is left.")
            doubt = f"Dropped {(~complete).sum()} of {len(frame)} rows for missing values."
            warn("dropped-rows", doubt)
            frame = frame.loc[complete]
        columns = {name: self._read_column(name, column) for name, column in frame.items()}
        return math.fsum(family.log_densities(columns, len(frame)).sum() for family in self._families)

    def _read_column(self, name: Hashable, column: "pd.Series[Any]") -> NDArray[Any]:
        levels = self.levels.get(name, ())
        if None not in levels and column.isna().any():
            raise DataError(f"Column {name!r} has missing values, and the model has no level for them. Drop such rows.")
        if not levels:
            numbers = pd.to_numeric(column.astype(object), errors="coerce").to_numpy(dtype=float)
            for value in column[~np.isfinite(numbers)].tolist()[:1]:
                raise DataError(f"Column {name!r} is continuous, but holds {value!r}, which is not a finite number.")
            return numbers
        codes, distinct = pd.factorize(column)
        try:
            own = match(distinct.tolist(), levels, "level")
        except OptionError as error:
            raise DataError(
                f"Column {name!r} holds a level that the model was fitted without. {error} Declare all levels in a "
                "categorical column before fitting."
            ) from None
        places = {level: code for code, level in enumerate(levels)}
        return np.array([*(places[own[label]] for label in distinct.tolist()), places.get(None, 0)])[codes]

    def sample(self, count: int, *, seed: int = 0) -> pd.DataFrame:
        """Draw independent rows. Discrete columns are categorical, with all the levels of the model."""
        count = whole_number("count", count, least=0)
        rng = np.random.default_rng(whole_number("seed", seed, least=0))
        families = {family.child: family for family in self._families}
        drawn: dict[Hashable, Any] = {}
        for name in TopologicalSorter(self._network.parents()).static_order():
            drawn[name] = families[name].draw(drawn, count, rng)
        for name, levels in self.levels.items():
            real = [level for level in levels if level is not None]  # the level of missing is the last
            drawn[name] = pd.Categorical.from_codes(np.where(drawn[name] < len(real), drawn[name], -1), _index(real))
        frame = pd.DataFrame(dict(enumerate(drawn[name] for name in families)))
        return frame.set_axis(_index(list(families)), axis=1)

    def to_pgmpy(self) -> Any:
        """A `DiscreteBayesianNetwork` or a `LinearGaussianBayesianNetwork`, with the names and levels as they are."""
        self._require("pgmpy", "discrete", "Gaussian")
        return interop.to_pgmpy(self._network, self._families, self.levels)

    def to_pyagrum(self) -> Any:
        """A `BayesNet`, or a `clg.CLG` for a Gaussian model. Names and levels become text."""
        self._require("pyAgrum", "discrete", "Gaussian")
        return interop.to_pyagrum(self._network, self._families, self.levels)

    def export(self, path: FilePath) -> None:
        """Write the model as .bif (if discrete), .json or .R (for bnlearn), or its graph as `Result.export` does."""
        suffix = export_format(path)
        if suffix == ".bif":
            self._require("BIF", "discrete")
        if suffix in model_writers.WRITERS:
            write_text(path, model_writers.WRITERS[suffix](self._network, self._families, self.levels))
        else:
            export_graph(self._network, path)

    def plot(self) -> Picture:
        """The DAG."""
        return draw_network(self._network)

    @property
    def _kind(self) -> str:
        discrete = len(self.levels)
        return "discrete" if discrete == len(self._families) else "conditional Gaussian" if discrete else "Gaussian"

    def _require(self, target: str, *kinds: str) -> None:
        if self._kind not in kinds:
            way = "a .json file, which pgmpy loads" if self._kind == "Gaussian" else "a .json file"
            raise OptionError(
                f"{target} cannot take this {self._kind} model. Export it to {way}, or to a .R file for bnlearn."
            )

    def _title(self) -> str:
        return f"{self._kind}, {self._network.size()}"

    def __repr__(self) -> str:
        return f"<Model: {self._title()}>"

    def _repr_html_(self) -> str:
        picture = html.figure(self.plot, otherwise=html.variables_table(self._network))
        return html.fragment(html.summary(f"Fitted model: {self._title()}", {}), picture)


def fit_model(
    network: Network, data: Data, smoothing: float, missing: str, types: Types, told: Sequence[str] = ()
) -> Model:
    """Estimate a DAG's parameters. The warnings in `told` were given already."""
    check_smoothing(smoothing)
    names = network.variables
    coded = code_data(_own_columns(data, names), missing, {**network.types, **stated_types(types, names)})
    levels = {name: labels for name, labels in zip(names, coded.labels, strict=True) if labels}
    for parent, child in network.edges:
        if child in levels and parent not in levels:
            raise DataError(
                f"The continuous variable {parent!r} is a parent of the discrete {child!r}, which no model here can "
                "hold. State their types with types=."
            )
    columns = {name: (coded.codes if name in levels else coded.values)[v] for v, name in enumerate(names)}
    # With the types known, the search has raised the doubts about the columns.
    doubts = [doubt for doubt in coded.warnings if not network.types or doubt.code == "dropped-rows"]
    families = tuple(
        fit_family(child, parents, columns, levels, float(smoothing), doubts)
        for child, parents in network.parents().items()
    )
    for doubt in doubts:
        if str(doubt) not in told:
            emit(doubt)
    return Model(
        levels, replace(network.directed(), types=dict(zip(names, coded.types, strict=True))), families, missing
    )


def check_smoothing(smoothing: object) -> None:
    if isinstance(smoothing, bool) or not isinstance(smoothing, Real) or not 0 <= float(smoothing) < math.inf:
        raise OptionError(f"smoothing must be a number of imagined rows, 0 or more, not {smoothing!r}.")


def _own_columns(data: Data, variables: tuple[Hashable, ...]) -> pd.DataFrame:
    """The network's columns in its order and under its names, which a file may have turned into text."""
    frame = as_frame(data)
    places = {name: place for place, name in enumerate(frame.columns)}
    places = {str(name): place for name, place in places.items()} | places
    if absent := [name for name in variables if name not in places and str(name) not in places]:
        raise DataError(f"The data has no column {listed(absent)}, which the network has.")
    chosen = [places[name if name in places else str(name)] for name in variables]
    return frame.iloc[:, chosen].set_axis(_index(variables), axis=1)


def _index(labels: Sequence[Hashable]) -> "pd.Index[Any]":
    """Labels as they are: pandas would split tuples, and make whole numbers floats beside None or a float."""
    alike = len(set(map(type, labels))) == 1
    return pd.Index(list(labels), dtype=None if alike else object, tupleize_cols=False)
