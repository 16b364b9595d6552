"""Imsets and the inequalities on them, which both the solver and the polytopes use."""
