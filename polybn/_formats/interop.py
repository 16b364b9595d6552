"""A fitted model as an object of pgmpy or pyAgrum. It is all discrete or all continuous."""

from collections.abc import Sequence
from typing import Any

from polybn._core.optional import library
from polybn._formats.escaping import Renaming
from polybn._graph.network import Network
from polybn._parameters.cpd import CPD, Levels


def to_pgmpy(network: Network, families: Sequence[CPD], levels: Levels) -> Any:
    models = library("pgmpy.models", "to_pgmpy")
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import TabularCPD

    model = models.DiscreteBayesianNetwork() if levels else models.LinearGaussianBayesianNetwork()
    model.add_nodes_from(network.variables)
    model.add_edges_from(network.edges)
    for family in families:
        if family.continuous:
            *coefficients, deviation = family.values[0].tolist()
            model.add_cpds(LinearGaussianCPD(family.child, coefficients, deviation, list(family.regressors)))
        else:
            states = {name: list(levels[name]) for name in (family.child, *family.given)}
            table = family.values.T.copy()
            model.add_cpds(TabularCPD(family.child, len(table), table, list(family.given), list(family.shape), states))
    return model


def to_pyagrum(network: Network, families: Sequence[CPD], levels: Levels) -> Any:
    with Renaming("pyAgrum") as renaming:
        names, states = renaming.spell(network.variables), renaming.spell_levels(levels)
    if not levels:
        clg = library("pyagrum.clg", "to_pyagrum")
        model = clg.CLG()
        for family in families:
            model.add(clg.GaussianVariable(names[family.child], *family.values[0, [0, -1]].tolist()))
        for family in families:
            for parent, slope in zip(family.regressors, family.values[0, 1:-1].tolist(), strict=True):
                if slope:  # pyAgrum refuses an arc of weight 0
                    model.addArc(names[parent], names[family.child], slope)
        return model

    agrum = library("pyagrum", "to_pyagrum")
    model = agrum.BayesNet()
    for name, text in names.items():
        model.add(agrum.LabelizedVariable(text, text, states[name]))
    for family in families:
        for parent in reversed(family.given):  # there the child changes fastest, and then the first parent added
            model.addArc(names[parent], names[family.child])
        model.cpt(names[family.child]).fillWith(family.values.ravel().tolist())
    return model
