"""Integer programming over family variables, in SCIP. `polybn.solve(method="ilp")` is the way in."""
