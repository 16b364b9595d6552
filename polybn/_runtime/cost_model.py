"""The coefficients that predict time and memory.

Times are deterministic time: seconds on one core of a typical machine, computed from counted work. They decide between
algorithms in the same way on every machine.
"""

# A family in SCIP and its LP, before any cuts.
ILP_BYTES_PER_FAMILY = 4000

# The full DP. A term is one variable in one subset. Each block of subsets also visits every family.
FULL_DP_SECONDS_PER_TERM = 2.5e-9
FULL_DP_SECONDS_PER_FAMILY = 1.5e-9
FULL_DP_BYTES_PER_FAMILY = 100

# The DP in pieces: the overhead of each piece, and the time below which a job is not worth sending to a worker.
DP_SECONDS_PER_PIECE = 0.01
DP_MAX_LOCAL_SECONDS = 0.5

# Branch and bound over subsets counts the families that it visits.
SUBSET_SEARCH_SECONDS_PER_VISIT = 1e-9

# Beam search: each level, and each variable, family and cluster for each subset in the beam.
BEAM_SECONDS_PER_LEVEL = 2e-4
BEAM_SECONDS_PER_VARIABLE = 5e-8
BEAM_SECONDS_PER_FAMILY = 2e-10
BEAM_SECONDS_PER_CLUSTER = 1e-8

# The exact sums. Over orders, a term is one variable in one subset, and each block visits about a fifth of the
# families, which the coefficient includes. Over DAGs, there are 3^n terms.
ORDER_SUM_SECONDS_PER_TERM = 3e-8
ORDER_SUM_SECONDS_PER_FAMILY = 3e-9
DAG_SUM_SECONDS_PER_TERM = 8e-9
SUM_SETUP_SECONDS_PER_FAMILY = 2e-7
SUM_BYTES_PER_FAMILY = 64
WIDE_BYTES = 16  # one value in the WIDE semiring

# Any posterior keeps the table, and each family's place in its factor, its prior and its probability.
POSTERIOR_BYTES_PER_FAMILY = 96
MCMC_BYTES_PER_DRAWN_FAMILY = 32  # for each variable in each kept draw
