// The forward and the backward pass over orders. order_sums.py has the mathematics and the layout.
//
// A thread block makes one block of the table: the 512 sets that differ only in the low variables. Each of its 64
// threads holds 8 of them in registers.

constexpr int LOW = 9, BLOCK = 1 << LOW, HELD_BITS = 3, HELD = 1 << HELD_BITS, THREADS = BLOCK / HELD;
// The thread blocks that should fit a multiprocessor at once. This limits the registers.
constexpr int FORWARD_BLOCKS = 8, BACKWARD_BLOCKS = 6;

struct Pass {
    Index variables;
    Index middle_variables;
    Packed* table;         // L, and in its place R / L(V)
    const int* rows;       // the row of the table for each outer set, or -1 if the piece leaves it out
    Packed* cells;         // [outer set of the batch, variable, middle set, slot]
    Index slot_count;
    const int* slots;      // the slot of each low set, or -1 if no family has these low parents
    const int* by_size;    // the low sets, smallest first
    const Wide* priors;    // q: [variable, size] or [variable, set]
    Index prior_columns;   // 0 if q is uniform
};

// The block's variables, and its part of the cells.
struct Block {
    Set high;
    Packed* cells;
    Index cells_per_variable;
};

__device__ inline Block block_of(const Pass& pass, const Set* middle_sets, const Set* outer_sets) {
    Set middle = middle_sets[blockIdx.x], outer = outer_sets[blockIdx.y];
    Index per_variable = pass.slot_count << pass.middle_variables;
    return {(outer << pass.middle_variables | middle) << LOW,
            pass.cells + blockIdx.y * pass.variables * per_variable + middle * pass.slot_count, per_variable};
}

// Where the table has the block with these high variables, or null.
__device__ inline Packed* find_block(const Pass& pass, Set high) {
    int inner = LOW + pass.middle_variables;
    Index row = pass.rows[high >> inner];
    return row < 0 ? nullptr : pass.table + (row << inner) + (high & (only(inner) - 1));
}

// The low set that this thread holds at `index`, while its sets differ in the three variables from `first` on.
__device__ inline int held_set(int index, int first = LOW - HELD_BITS) {
    int thread = threadIdx.x;
    return (thread >> first << HELD_BITS | index) << first | (thread & ((1 << first) - 1));
}

// A block in shared memory. The gaps keep the threads of a warp on different banks.
struct SharedBlock {
    Wide values[BLOCK + BLOCK / HELD];
    __device__ Wide& operator[](int set) { return values[set + (set >> HELD_BITS)]; }
};

// Exchange values among the threads, so that each holds sets that differ in three other variables.
__device__ inline void regroup(Wide (&values)[HELD], int from, int to, SharedBlock& shared) {
    __syncthreads();
#pragma unroll
    for (int index = 0; index < HELD; index++) shared[held_set(index, from)] = values[index];
    __syncthreads();
#pragma unroll
    for (int index = 0; index < HELD; index++) values[index] = shared[held_set(index, to)];
}

__device__ inline void apply_prior(const Pass& pass, const Block& block, int variable, Wide (&values)[HELD]) {
    if (!pass.prior_columns) return;
#pragma unroll
    for (int index = 0; index < HELD; index++) {
        Set predecessors = (block.high | held_set(index)) & ~only(variable);
        Index column = pass.prior_columns == pass.variables ? size_of(predecessors) : predecessors;
        values[index] = values[index] * pass.priors[variable * pass.prior_columns + column];
    }
}

// q_v α_v(U - v) on the sets U of the block: the cells, transformed over the low variables.
__device__ inline void compute_alpha(const Pass& pass, const Block& block, int variable, Wide (&alpha)[HELD],
                                     SharedBlock& shared) {
    const Packed* cells = block.cells + variable * block.cells_per_variable;
#pragma unroll
    for (int index = 0; index < HELD; index++) {
        int slot = pass.slots[held_set(index, 0)];
        alpha[index] = unpack(slot < 0 ? Packed{0, 0} : cells[slot]);
    }
    transform<false>(alpha);
#pragma unroll
    for (int first = HELD_BITS; first < LOW; first += HELD_BITS) {
        regroup(alpha, first - HELD_BITS, first, shared);
        transform<false>(alpha);
    }
    apply_prior(pass, block, variable, alpha);
}

// The transpose of compute_alpha. `around` is L(U) R(U + v) / L(V), and its sums over supersets replace the cells.
__device__ inline void credit_cells(const Pass& pass, const Block& block, int variable, Wide (&around)[HELD],
                                    SharedBlock& shared) {
    apply_prior(pass, block, variable, around);
    transform<true>(around);
#pragma unroll
    for (int first = LOW - HELD_BITS; first > 0; first -= HELD_BITS) {
        regroup(around, first, first - HELD_BITS, shared);
        transform<true>(around);
    }
    Packed* cells = block.cells + variable * block.cells_per_variable;
#pragma unroll
    for (int index = 0; index < HELD; index++) {
        int slot = pass.slots[held_set(index, 0)];
        if (slot >= 0) cells[slot] = pack(around[index]);
    }
}

// Add the orders whose last variable (forward) or next variable (backward) is low, and write the block to the table.
// `sums` has the other orders. The sets of one size depend only on those of the size before.
template <bool BACKWARD>
__device__ inline void finish_block(const Pass& pass, const Block& block, Wide (&sums)[HELD], SharedBlock& shared) {
    __shared__ Packed alphas[LOW][BLOCK / 2];
    for (int variable = 0; variable < LOW; variable++) {
        Wide alpha[HELD];
        compute_alpha(pass, block, variable, alpha, shared);
#pragma unroll
        for (int index = 0; index < HELD; index++)
            if (!has(held_set(index), variable))
                alphas[variable][squeeze(held_set(index), variable)] = pack(alpha[index]);
    }
#pragma unroll
    for (int index = 0; index < HELD; index++) shared[held_set(index)] = sums[index];
    __syncthreads();
    for (int size = 1, first = 1, count = LOW; size <= LOW; size++) {  // `count` sets have this size
        for (int rank = first + threadIdx.x; rank < first + count; rank += THREADS) {
            int candidates = pass.by_size[rank], set = BACKWARD ? BLOCK - 1 - candidates : candidates;
            Wide sum = shared[set];
            for (; candidates; candidates &= candidates - 1) {
                int variable = __ffs(candidates) - 1;
                sum = sum + shared[set ^ 1 << variable] * unpack(alphas[variable][squeeze(set, variable)]);
            }
            shared[set] = sum;
        }
        first += count;
        count = count * (LOW - size) / (size + 1);
        __syncthreads();
    }
    Packed* own = find_block(pass, block.high);
#pragma unroll
    for (int index = 0; index < HELD; index++) own[held_set(index)] = pack(shared[held_set(index)]);
}

extern "C" __global__ void __launch_bounds__(THREADS, FORWARD_BLOCKS)
    forward(Pass pass, const Set* middle_sets, const Set* outer_sets) {
    __shared__ SharedBlock shared;
    Block block = block_of(pass, middle_sets, outer_sets);
    Wide sums[HELD];
#pragma unroll
    for (int index = 0; index < HELD; index++) sums[index] = block.high | held_set(index) ? zero() : one();
    for (Set rest = block.high; rest; rest &= rest - 1) {
        int variable = lowest(rest);
        const Packed* smaller = find_block(pass, block.high ^ only(variable));
        if (!smaller) continue;
        Packed before[HELD];
#pragma unroll
        for (int index = 0; index < HELD; index++) before[index] = smaller[held_set(index)];
        Wide alpha[HELD];
        compute_alpha(pass, block, variable, alpha, shared);
#pragma unroll
        for (int index = 0; index < HELD; index++) sums[index] = sums[index] + unpack(before[index]) * alpha[index];
    }
    finish_block<false>(pass, block, sums, shared);
}

extern "C" __global__ void __launch_bounds__(THREADS, BACKWARD_BLOCKS)
    backward(Pass pass, const Set* middle_sets, const Set* outer_sets, Wide total) {
    __shared__ SharedBlock shared;
    Block block = block_of(pass, middle_sets, outer_sets);
    const Packed* own = find_block(pass, block.high);
    Packed before[HELD];
    Wide sums[HELD], values[HELD];
#pragma unroll
    for (int index = 0; index < HELD; index++) {
        before[index] = own[held_set(index)];
        sums[index] = (block.high | held_set(index)) == only(pass.variables) - 1 ? one() / total : zero();
    }
    for (int variable = LOW; variable < pass.variables; variable++) {
        const Packed* larger = has(block.high, variable) ? nullptr : find_block(pass, block.high | only(variable));
        if (!larger) {
            for (int slot = threadIdx.x; slot < pass.slot_count; slot += THREADS)
                block.cells[variable * block.cells_per_variable + slot] = {0, 0};
            continue;
        }
        Packed after[HELD];
#pragma unroll
        for (int index = 0; index < HELD; index++) after[index] = larger[held_set(index)];
        compute_alpha(pass, block, variable, values, shared);
#pragma unroll
        for (int index = 0; index < HELD; index++) {
            sums[index] = sums[index] + values[index] * unpack(after[index]);
            values[index] = unpack(before[index]) * unpack(after[index]);
        }
        credit_cells(pass, block, variable, values, shared);
    }
    finish_block<true>(pass, block, sums, shared);
    __syncthreads();
    for (int variable = 0; variable < LOW; variable++) {
#pragma unroll
        for (int index = 0; index < HELD; index++) {
            int set = held_set(index);
            values[index] = has(set, variable) ? zero() : unpack(before[index]) * unpack(own[set | 1 << variable]);
        }
        credit_cells(pass, block, variable, values, shared);
    }
}
