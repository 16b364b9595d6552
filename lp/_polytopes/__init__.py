"""Polytopes and polyhedra of DAGs: vertices, facets, edges and lattice points."""
