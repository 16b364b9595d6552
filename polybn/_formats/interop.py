"""Conversion of a fitted model to the objects of pgmpy and pyAgrum."""

from typing import Any

from polybn._core.optional import library
from polybn._formats.escaping import Renaming
from polybn._parameters.cpd import FittedNetwork


def to_pgmpy(fitted: FittedNetwork) -> Any:
    """Build a `DiscreteBayesianNetwork` or a `LinearGaussianBayesianNetwork`."""
    fitted.require_kind("pgmpy", ("discrete", "Gaussian"))
    network, cpds, levels = fitted.network, fitted.cpds, fitted.levels
    models = library("pgmpy.models", "to_pgmpy")
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import TabularCPD

    model = models.DiscreteBayesianNetwork() if levels else models.LinearGaussianBayesianNetwork()
    model.add_nodes_from(network.variables)
    model.add_edges_from(network.edges)
    for cpd in cpds:
        if cpd.continuous:
            *coefficients, deviation = cpd.values[0].tolist()
            model.add_cpds(LinearGaussianCPD(cpd.child, coefficients, deviation, list(cpd.continuous_parents)))
        else:
            states = {name: list(levels[name]) for name in (cpd.child, *cpd.discrete_parents)}
            table, parents = cpd.values.T.copy(), list(cpd.discrete_parents)
            model.add_cpds(TabularCPD(cpd.child, len(table), table, parents, list(cpd.shape), states))
    return model


def to_pyagrum(fitted: FittedNetwork) -> Any:
    """Build a `BayesNet` or a `clg.CLG`."""
    fitted.require_kind("pyAgrum", ("discrete", "Gaussian"))
    network, cpds, levels = fitted.network, fitted.cpds, fitted.levels
    with Renaming("pyAgrum") as renaming:
        names, states = renaming.spell(network.variables), renaming.spell_levels(levels)
    if not levels:
        clg = library("pyagrum.clg", "to_pyagrum")
        model = clg.CLG()
        for cpd in cpds:
            model.add(clg.GaussianVariable(names[cpd.child], *cpd.values[0, [0, -1]].tolist()))
        for cpd in cpds:
            for parent, slope in zip(cpd.continuous_parents, cpd.values[0, 1:-1].tolist(), strict=True):
                if slope:  # pyAgrum refuses an arc of weight 0
                    model.addArc(names[parent], names[cpd.child], slope)
        return model

    agrum = library("pyagrum", "to_pyagrum")
    model = agrum.BayesNet()
    for name, text in names.items():
        model.add(agrum.LabelizedVariable(text, text, states[name]))
    for cpd in cpds:
        # In pyAgrum's tables the child changes fastest, and then the parent that was added first.
        for parent in reversed(cpd.discrete_parents):
            model.addArc(names[parent], names[cpd.child])
        model.cpt(names[cpd.child]).fillWith(cpd.values.ravel().tolist())
    return model
