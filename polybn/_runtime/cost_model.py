"""The coefficients that predict time and memory.

Times are deterministic time: seconds on one core of a typical machine, computed from counted work. They decide between
algorithms in the same way on every machine.
"""

# A family in SCIP and its LP, before any cuts.
ILP_BYTES_PER_FAMILY = 4000
