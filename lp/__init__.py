"""Imsets, inequalities and polytopes, after Studený and others; and the integer programs behind `method="ilp"`.

Each public name is imported on first use, so that a search loads only the engine.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polybn._api.data_vector import DataVector as DataVector
    from polybn._api.data_vector import data_vector as data_vector
    from polybn._api.relax import Relaxation as Relaxation
    from polybn._api.relax import Round as Round
    from polybn._api.relax import relax as relax
    from polybn.lp._imsets.catalogue import inequalities as inequalities
    from polybn.lp._imsets.essential_graph import essential_graph as essential_graph
    from polybn.lp._imsets.essential_graph import markov_equivalent as markov_equivalent
    from polybn.lp._imsets.inequality import Cluster as Cluster
    from polybn.lp._imsets.inequality import Inequality as Inequality
    from polybn.lp._imsets.vectors import Vector as Vector
    from polybn.lp._imsets.vectors import characteristic_imset as characteristic_imset
    from polybn.lp._imsets.vectors import family_vector as family_vector
    from polybn.lp._imsets.vectors import standard_imset as standard_imset
    from polybn.lp._polytopes.faces import Face as Face
    from polybn.lp._polytopes.polyhedron import Polyhedron as Polyhedron
    from polybn.lp._polytopes.polyhedron import polyhedron as polyhedron
    from polybn.lp._polytopes.polytope import Polytope as Polytope
    from polybn.lp._polytopes.polytope import polytope as polytope
    from polybn.lp._polytopes.polytope import transformation as transformation

# The names that take data live above this package, which sees only tables of families.
_HOMES = {
    "_api.data_vector": "DataVector data_vector",
    "_api.relax": "Relaxation Round relax",
    "lp._imsets.catalogue": "inequalities",
    "lp._imsets.essential_graph": "essential_graph markov_equivalent",
    "lp._polytopes.faces": "Face",
    "lp._imsets.inequality": "Cluster Inequality",
    "lp._polytopes.polyhedron": "Polyhedron polyhedron",
    "lp._polytopes.polytope": "Polytope polytope transformation",
    "lp._imsets.vectors": "Vector characteristic_imset family_vector standard_imset",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'polybn.lp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"polybn.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOME_OF)
