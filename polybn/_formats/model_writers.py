"""The formats that hold parameters: BIF, JSON, and a script for the R package bnlearn."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from polybn._core.bitset import Floats
from polybn._core.errors import listed, warn
from polybn._formats.escaping import Renaming, as_text, for_bif, for_bif_level, printable
from polybn._graph.network import Network
from polybn._parameters.cpd import CPD, Levels

_INTERCEPT = "(Intercept)"


def _bif(network: Network, families: Sequence[CPD], levels: Levels) -> str:
    families, levels = _with_two_levels(families, levels, "BIF")
    with Renaming("BIF") as renaming:
        names = renaming.spell(network.variables, for_bif, fold=str.lower)  # pgmpy reads names in any case as one
        states = renaming.spell_levels(levels, for_bif_level)
    lines = ["network polybn {", "}"]
    for name, own in states.items():
        lines += [f"variable {names[name]} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for family in families:
        parents = ", ".join(names[parent] for parent in family.given)
        lines.append(f"probability ( {names[family.child]}{parents and f' | {parents}'} ) {{")
        for labels, row in zip(product(*(states[parent] for parent in family.given)), family.values, strict=True):
            head = f"({', '.join(labels)})" if labels else "table"
            lines.append(f"  {head} {_numbers(row)};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _json(network: Network, families: Sequence[CPD], levels: Levels) -> str:
    """For a Gaussian model this is also the file that pgmpy's `LinearGaussianBayesianNetwork.load` reads."""
    with Renaming("JSON") as renaming:
        names, states = renaming.spell(network.variables, _for_regression), renaming.spell_levels(levels)
    distributions: dict[str, dict[str, Any]] = {}
    for family in families:
        own: dict[str, Any] = {"parents": [names[parent] for parent in (*family.given, *family.regressors)]}
        if family.continuous:
            terms = [_INTERCEPT, *(names[parent] for parent in family.regressors)]
            own["coefficients"] = dict(zip(terms, family.values[:, :-1].T.tolist(), strict=True))
            own["variance"] = (family.values[:, -1] ** 2).tolist()
        else:
            own |= {"levels": states[family.child], "probabilities": family.values.tolist()}
        distributions[names[family.child]] = own
    document = {
        "format": "polybn-model",
        "format_version": 1,
        "nodes": list(names.values()),
        "arcs": [[names[end] for end in edge] for edge in network.edges],
        "cpds": distributions,
    }
    return json.dumps(document) + "\n"


def _r_script(network: Network, families: Sequence[CPD], levels: Levels) -> str:
    families, levels = _with_two_levels(families, levels, "bnlearn")
    with Renaming("bnlearn") as renaming:
        names, states = renaming.spell(network.variables, _for_regression), renaming.spell_levels(levels)
    ends = _r_texts(names[end] for edge in network.edges for end in edge)
    distributions = ",\n".join(f"    {_r_distribution(family, names, states)}" for family in families)
    return f"""# A Bayesian network from polybn. source() this file to get `model`, a bn.fit object of bnlearn.
model <- local({{
  nodes <- {_r_texts(names.values())}
  dag <- bnlearn::empty.graph(nodes)
  bnlearn::arcs(dag) <- matrix(as.character({ends}), ncol = 2, byrow = TRUE)
  bnlearn::custom.fit(dag, setNames(list(
{distributions}
  ), nodes))
}})
"""


def _r_distribution(family: CPD, names: Mapping[Hashable, str], states: Mapping[Hashable, list[str]]) -> str:
    """In R the first index changes fastest: the child, or the term of the regression, and then the first parent."""
    values = family.values[np.arange(len(family.values)).reshape(family.shape).ravel(order="F")]
    if not family.continuous:
        axes = (family.child, *family.given)
        sizes = ", ".join(str(len(states[name])) for name in axes)
        labels, titles = ", ".join(_r_texts(states[name]) for name in axes), _r_texts(names[name] for name in axes)
        return f"array(c({_numbers(values)}), c({sizes}), setNames(list({labels}), {titles}))"
    terms = _r_texts([_INTERCEPT, *(names[parent] for parent in family.regressors)])
    coefficients = f"c({_numbers(values[:, :-1])})"
    if family.given:
        coefficients = f"matrix({coefficients}, ncol = {len(values)}, dimnames = list({terms}, NULL))"
    else:
        coefficients = f"setNames({coefficients}, {terms})"
    return f"list(coef = {coefficients}, sd = c({_numbers(values[:, -1])}))"


def _r_texts(texts: Iterable[str]) -> str:
    """A vector of strings in ASCII, which R reads alike in any locale."""

    def escaped(letter: str) -> str:
        return f"\\{letter}" if letter in '"\\' else letter if letter.isascii() else f"\\U{{{ord(letter):x}}}"

    return "c(" + ", ".join('"' + "".join(map(escaped, text)) + '"' for text in texts) + ")"


def _with_two_levels(families: Sequence[CPD], levels: Levels, target: str) -> tuple[Sequence[CPD], Levels]:
    """pyAgrum's reader of BIF, and bnlearn, refuse a variable with one level. It gets a second, of probability 0."""
    if not (constant := [name for name, own in levels.items() if len(own) == 1]):
        return families, levels
    doubt = f"{target} needs two levels for a variable, so {listed(constant)} gets a second one with probability 0."
    warn("level-added", doubt)
    widened = []
    for family in families:
        shape = tuple(max(size, 2) for size in family.shape)
        values = np.pad(family.values, ((0, 0), (0, int(family.child in constant))))
        values = np.broadcast_to(values.reshape(*family.shape, -1), (*shape, values.shape[1]))
        widened.append(replace(family, shape=shape, values=values.reshape(-1, values.shape[-1])))
    return widened, {**levels, **{name: (*levels[name], f"not_{as_text(levels[name][0])}") for name in constant}}


def _numbers(values: Floats) -> str:
    return ", ".join(map(repr, values.ravel().tolist()))


def _for_regression(text: str) -> str:
    return f"{text}_" if text == _INTERCEPT else printable(text)


WRITERS = {".bif": _bif, ".json": _json, ".r": _r_script}
