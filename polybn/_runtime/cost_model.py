"""The coefficients that predict time and memory.

Times are deterministic time: seconds on one core of a typical machine, computed from counted work. They decide between
algorithms in the same way on every machine. `benchmarks/cost_model.py` compares them with real times. Changing one can
change which engine proves a result, and so which of several optimal networks is returned.
"""

# A job that takes less time than this is not worth sending to a worker.
MAX_LOCAL_SECONDS = 0.5

# Scoring one family: by a score with no compiled formula, by a Gaussian regression, or by counting the distinct rows.
SCORING_SECONDS_PER_CALL = 1e-3
SCORING_SECONDS_PER_REGRESSION = 1e-7
SCORING_SECONDS_PER_FACTOR_ROW = 2e-9  # a regression works on a factor with at most one row for each column
SCORING_SECONDS_PER_FAMILY = 5e-8
SCORING_SECONDS_PER_ROW = 1.5e-10

# Scoring one family under glm, and each row and term of its logistic regression. With pruning, most sets need no pass
# over the rows.
GLM_SECONDS_PER_FAMILY = 3e-6
GLM_SECONDS_PER_TERM = 2e-8
GLM_SECONDS_PER_PRUNED_TERM = 1.5e-9

# A family in a new score table, apart from one bit for each variable. Sorting the table makes two more copies.
TABLE_BYTES_PER_FAMILY = 24
TABLE_COPIES = 3

# Scoring on the lattice of all sets: each set, and each cell of the data.
LATTICE_BYTES_PER_SET = 32
LATTICE_BYTES_PER_CELL = 12

# Annealing over orders: each run and, in each move, each variable and each family of the variable that moves.
ANNEALING_SECONDS_PER_RUN = 2e-4
ANNEALING_SECONDS_PER_VARIABLE = 4.5e-8
ANNEALING_SECONDS_PER_FAMILY = 4e-9

# A family in SCIP and its LP, before any cuts.
ILP_BYTES_PER_FAMILY = 4000
ILP_FIXED_BYTES = 16 * 2**20  # SCIP's plugins, and the rows of the root LP
ILP_COUNTED_FRACTION = 0.7  # of what SCIP takes, its own memory limit sees about this much
ILP_BYTES_PER_IMSET_TERM = 400  # for each subset of each parent set, in the imset formulation
ILP_BYTES_PER_COEFFICIENT = 100  # in a dense side constraint
ROOT_BYTES_PER_FAMILY = 150  # in the component's table, the annealer and the root LP, which stay beside SCIP

# The simplex method: each pivot, and each entry of the matrix in a pivot.
LP_SECONDS_PER_PIVOT = 2e-5
LP_SECONDS_PER_ENTRY = 4e-10

# Pricing and separation: a round of the root LP with each variable and family in it, and a callback from SCIP.
ROOT_SECONDS_PER_ROUND = 2e-3
ROOT_SECONDS_PER_VARIABLE = 1e-4
ROOT_SECONDS_PER_FAMILY = 1e-7
ILP_SECONDS_PER_CALLBACK = 3e-3

# The labelling algorithm counts its steps. Local cuts add an overhead for each set that is tried, and the lifting.
LABELLING_SECONDS_PER_STEP = 1.6e-9
LOCAL_CUT_SECONDS_PER_SET = 1.5e-4
LOCAL_CUT_SECONDS_PER_CUT = 3e-4

# Branch and price: the overhead of a node, and each family in the nodes of the stack, for each variable.
ORDER_TREE_SECONDS_PER_NODE = 1e-3
ORDER_TREE_BYTES_PER_FAMILY = 32

# The first-order method, in one evaluation: each matrix, each family under it, each of its variables³ products, and
# each coefficient of a cut.
DESCENT_SECONDS_PER_CALL = 1e-4
DESCENT_SECONDS_PER_FAMILY = 5e-8
DESCENT_SECONDS_PER_PRODUCT = 3e-10
DESCENT_SECONDS_PER_TERM = 2e-9
DESCENT_BYTES_PER_FAMILY = 150

# The full DP. A term is one variable in one subset. Each block of subsets also visits every family.
FULL_DP_SECONDS_PER_TERM = 2.5e-9
FULL_DP_SECONDS_PER_FAMILY = 1.5e-9
FULL_DP_BYTES_PER_FAMILY = 100

# The overhead of each piece, when a DP is split.
DP_SECONDS_PER_PIECE = 0.01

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

# The exact sums on a GPU. The seconds are guessed for an H100 from counts of instructions, and not yet measured. Over
# orders, each set of outer variables visits every family.
GPU_ORDER_SECONDS_PER_TERM = 3e-11
GPU_ORDER_SECONDS_PER_FAMILY = 1e-11
GPU_DAG_SECONDS_PER_TERM = 2.5e-12
GPU_BYTES_PER_FAMILY = 72
GPU_BYTES_PER_PROCESS = 2**29  # CUDA's own

# Any posterior keeps the table, and each family's place in its factor, its prior and its probability.
POSTERIOR_BYTES_PER_FAMILY = 96
MCMC_BYTES_PER_DRAWN_FAMILY = 32  # for each variable in each kept draw
