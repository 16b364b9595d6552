"""Imsets, inequalities and polytopes, after Studený and others; and the integer programs behind `method="ilp"`.

Each public name is imported on first use, so that a search loads only the engine.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polybn._data_vector import DataVector as DataVector
    from polybn._data_vector import data_vector as data_vector
    from polybn._relaxation import Relaxation as Relaxation
    from polybn._relaxation import Round as Round
    from polybn._relaxation import relax as relax
    from polybn.lp.catalogue import inequalities as inequalities
    from polybn.lp.essential import essential_graph as essential_graph
    from polybn.lp.essential import markov_equivalent as markov_equivalent
    from polybn.lp.faces import Face as Face
    from polybn.lp.inequality import Cluster as Cluster
    from polybn.lp.inequality import Inequality as Inequality
    from polybn.lp.polyhedra import Polyhedron as Polyhedron
    from polybn.lp.polyhedra import polyhedron as polyhedron
    from polybn.lp.polytopes import Polytope as Polytope
    from polybn.lp.polytopes import polytope as polytope
    from polybn.lp.polytopes import transformation as transformation
    from polybn.lp.vectors import Vector as Vector
    from polybn.lp.vectors import characteristic_imset as characteristic_imset
    from polybn.lp.vectors import family_vector as family_vector
    from polybn.lp.vectors import standard_imset as standard_imset

# The names that take data live above this package, which sees only tables of families.
_HOMES = {
    "_data_vector": "DataVector data_vector",
    "_relaxation": "Relaxation Round relax",
    "lp.catalogue": "inequalities",
    "lp.essential": "essential_graph markov_equivalent",
    "lp.faces": "Face",
    "lp.inequality": "Cluster Inequality",
    "lp.polyhedra": "Polyhedron polyhedron",
    "lp.polytopes": "Polytope polytope transformation",
    "lp.vectors": "Vector characteristic_imset family_vector standard_imset",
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
