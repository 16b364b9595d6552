// The forward and the backward pass over DAGs. dag_sums.py has the mathematics.
//
// A term belongs to two sets, of which one lies within the other. The five lowest variables give 3^5 = 243 such pairs,
// and each thread of a block takes one. The 13 threads that are left over repeat the last pair.
//
// Each thread adds its terms in ascending order of the sets. Their signs then alternate, and a partial sum stays as
// small as a term. Adding all terms of one sign first would lose about eight more digits at 28 variables.

constexpr int LOW = 5, ROW = 1 << LOW, THREADS = 256, MAX_VARIABLES = 32;

struct Pair {
    int smaller, larger;
};

struct Pass {
    Index variables;
    Packed* alphas;  // [v, a set without v, squeezed]; the backward pass leaves F(U) D_v(U) / F(V) here
    Wide* table;     // F, and in its place B
};

__device__ inline Packed& alpha_of(const Pass& pass, int variable, Set set) {
    return pass.alphas[(Index(variable) << (pass.variables - 1)) + squeeze(set, variable)];
}

// ---- Forward. A tile is the 512 sets that differ only in the low variables and in four more.

constexpr int HELD_BITS = 4, HELD = 1 << HELD_BITS, TILE_BITS = LOW + HELD_BITS, TILE = 1 << TILE_BITS;

struct SourceTile {
    Wide starts[TILE];                  // F(W) Π -α_v(W), over the high variables that the target has and W lacks
    Wide factors[TILE_BITS][TILE / 2];  // -α_v(W) for the variables of the tile
};

__device__ inline void load_tile(const Pass& pass, Set source, Set target, SourceTile& tile) {
    Set first = source | threadIdx.x, second = first + THREADS;
    Wide first_start = pass.table[first], second_start = pass.table[second];
    Packed factors[TILE_BITS];
#pragma unroll
    for (int variable = 0; variable < TILE_BITS; variable++)
        factors[variable] = (&alpha_of(pass, variable, source))[threadIdx.x];
    Set sinks = target ^ source;
#pragma unroll 4
    for (int count = size_of(sinks); count; count--, sinks &= sinks - 1) {
        const Packed* alpha = &alpha_of(pass, lowest(sinks), first);
        first_start = first_start * -unpack(alpha[0]);
        second_start = second_start * -unpack(alpha[THREADS]);
    }
    __syncthreads();
    tile.starts[threadIdx.x] = first_start;
    tile.starts[threadIdx.x + THREADS] = second_start;
#pragma unroll
    for (int variable = 0; variable < TILE_BITS; variable++)
        tile.factors[variable][threadIdx.x] = -unpack(factors[variable]);
    __syncthreads();
}

// This thread's 3^4 terms from a source tile. sums[held] belongs to the target (held, pair.larger).
__device__ inline void add_tile(const SourceTile& tile, Pair pair, Wide (&sums)[HELD]) {
    constexpr int AT_ONCE = 4;  // more would run out of registers
#pragma unroll
    for (int first = 0; first < HELD; first += AT_ONCE) {
        Wide starts[AT_ONCE];
#pragma unroll
        for (int index = 0; index < AT_ONCE; index++) starts[index] = tile.starts[(first + index) * ROW + pair.smaller];
#pragma unroll 1
        for (int sinks = pair.larger ^ pair.smaller; sinks; sinks &= sinks - 1) {
            int variable = __ffs(sinks) - 1;
            const Wide* factors = tile.factors[variable] + squeeze(pair.smaller, variable);
#pragma unroll
            for (int index = 0; index < AT_ONCE; index++)
                starts[index] = starts[index] * factors[(first + index) * ROW / 2];
        }
#pragma unroll
        for (int held = first; held < first + AT_ONCE; held++) {
            Wide terms[HELD];
            terms[0] = starts[held - first];
#pragma unroll
            for (int bit = 0; bit < HELD_BITS; bit++) {
                if (has(held, bit)) continue;
                Wide factor = tile.factors[LOW + bit][squeeze(held, bit) * ROW + pair.smaller];
#pragma unroll
                for (int sinks = 0; sinks < HELD; sinks++)
                    if (sinks < 1 << bit && !(sinks & held)) terms[sinks | 1 << bit] = terms[sinks] * factor;
            }
#pragma unroll
            for (int sinks = 0; sinks < HELD; sinks++)
                if (!(sinks & held)) sums[held | sinks] = sums[held | sinks] + terms[sinks];
        }
    }
}

// The terms that the sets of a target tile get from other tiles. The gridDim.y blocks of a target share these tiles,
// and each writes its own partial sums: [target, part, set].
extern "C" __global__ void __launch_bounds__(THREADS, 2)
    sum_source_tiles(Pass pass, const Set* targets, const Pair* pairs, Wide* partial_sums) {
    __shared__ SourceTile tile;
    Pair pair = pairs[threadIdx.x];
    Set target = targets[blockIdx.x];
    Index steps = only(size_of(target)) / gridDim.y;
    Wide sums[HELD];
#pragma unroll
    for (int held = 0; held < HELD; held++) sums[held] = zero();
    for (Set source = subset_at(blockIdx.y * steps, target); steps && source != target; steps--) {
        load_tile(pass, source, target, tile);
        add_tile(tile, pair, sums);
        source = next_subset(source, target);
    }
    Wide* by_pair = tile.factors[0];
    Wide* own = partial_sums + (Index(blockIdx.x) * gridDim.y + blockIdx.y) * TILE;
#pragma unroll
    for (int held = 0; held < HELD; held++) {
        __syncthreads();
        by_pair[pair.smaller * ROW + pair.larger] = sums[held];
        __syncthreads();
        if (threadIdx.x < ROW) {
            int larger = threadIdx.x;
            Wide sum = by_pair[larger * ROW + larger];
            for (int smaller = 0; smaller != larger; smaller = next_subset(smaller, larger))
                sum = sum + by_pair[smaller * ROW + larger];
            own[held * ROW + larger] = sum;
        }
    }
}

// F on a tile, from the partial sums and the terms within the tile. Each thread takes one set.
extern "C" __global__ void __launch_bounds__(TILE)
    finish_tile(Pass pass, const Set* targets, Index parts, const Wide* partial_sums) {
    __shared__ Wide totals[TILE];
    Set high = targets[blockIdx.x], low = threadIdx.x;
    Wide sum = high | low ? zero() : -one();
    for (Index part = 0; part < parts; part++) sum = sum + partial_sums[(blockIdx.x * parts + part) * TILE + low];
    for (int size = 0; size <= TILE_BITS; size++) {
        if (size_of(low) == size) {
            for (Set source = 0; source != low; source = next_subset(source, low)) {
                Wide term = totals[source];
                for (Set sinks = low ^ source; sinks; sinks &= sinks - 1)
                    term = term * -unpack(alpha_of(pass, lowest(sinks), high | source));
                sum = sum + term;
            }
            pass.table[high | low] = totals[low] = -sum;
        }
        __syncthreads();
    }
}

// ---- Backward. A block makes the 32 sets U that differ only in the low variables. Its terms are
// F(U) B(U + I) Π -α_v(U) / F(V). Each is a probability with a sign, so they are added as plain doubles.

constexpr int INNER_BITS = 3, INNER = 1 << INNER_BITS;
constexpr int BACKWARD_BLOCKS = 2;  // that should fit a multiprocessor at once
constexpr double ANCESTOR_UNITS = 0x1p60;  // whole numbers add up to the same in any order

// A thread's terms in which I has a high variable: their sum, and for each free high variable, by its rank among
// these, the sum of those in which I has that variable. `factors` holds -α_v(U) at [v * ROW].
__device__ inline double sum_supersets(const Wide* column, Set free, Wide weight, const Wide* factors,
                                       double* with_variable) {
    // The lowest free variables form an unrolled loop. If there are too few, the rest of it has the weight zero.
    Wide inner_products[INNER];
    unsigned offsets[INNER];
    double inner_sums[INNER] = {};
    inner_products[0] = one();
    offsets[0] = 0;
#pragma unroll
    for (int bit = 0; bit < INNER_BITS; bit++, free &= free - 1) {
        Wide factor = free ? factors[lowest(free) * ROW] : zero();
#pragma unroll
        for (int index = 0; index < INNER; index++) {
            if (index >= 1 << bit) continue;
            inner_products[index | 1 << bit] = inner_products[index] * factor;
            offsets[index | 1 << bit] = offsets[index] | unsigned(free & -free);
        }
    }
    Wide products[MAX_VARIABLES];   // [k]: the weight times the factors of the k highest variables in `outer`
    double pending[MAX_VARIABLES];  // [k]: the sum of the last 2^k steps, while it waits for the next 2^k
    Wide product = products[0] = weight;
    Set outer = 0;
    for (unsigned step = 0;; step++) {
        double sum = 0;
#pragma unroll
        for (int index = 0; index < INNER; index++) {
            Wide after = column[unsigned(outer) | offsets[index]];
            if (index == 0 && step == 0) after = zero();  // this block's own row, which still holds F
            double term = to_double(product * inner_products[index] * after);
            inner_sums[index] += term;
            sum += term;
        }
        int rank = 0;
        for (; step >> rank & 1; rank++) {
            with_variable[INNER_BITS + rank] += sum;
            sum += pending[rank];
        }
        pending[rank] = sum;
        outer = next_subset(outer, free);
        if (!outer) break;
        product = products[size_of(outer)] = products[size_of(outer) - 1] * factors[lowest(outer) * ROW];
    }
#pragma unroll
    for (int bit = 0; bit < INNER_BITS; bit++) {
#pragma unroll
        for (int index = 0; index < INNER; index++)
            if (has(index, bit)) with_variable[bit] += inner_sums[index];
    }
    return pending[size_of(free)];
}

// Minus the sum of the pairs with the smaller set `low` whose larger set also has `required`.
__device__ inline double collect(const double (*by_pair)[ROW], int low, int required = 0) {
    int free = (ROW - 1) & ~(low | required), added = 0;
    double sum = 0;
    do sum -= by_pair[low | required | added][low];
    while ((added = next_subset(added, free)));
    return sum;
}

// `ancestors` is [copy, ancestor, descendant]. The blocks spread their atomic additions over the copies.
extern "C" __global__ void __launch_bounds__(THREADS, BACKWARD_BLOCKS)
    backward(Pass pass, const Set* highs, const Pair* pairs, Wide total, unsigned long long* ancestors, Index copies) {
    __shared__ Wide factors[MAX_VARIABLES][ROW], before[ROW], after[ROW];
    __shared__ double by_pair[ROW][ROW];
    __shared__ double probabilities[MAX_VARIABLES][ROW];  // that U is exactly the variables that do not descend from v
    Pair pair = pairs[threadIdx.x];
    Set high = highs[blockIdx.x], free = (only(pass.variables) - ROW) & ~high;
    int variables = pass.variables, thread = threadIdx.x, low = thread % ROW;

    for (int variable = thread / ROW; variable < variables; variable += THREADS / ROW) {
        factors[variable][low] = has(high | low, variable) ? zero() : -unpack(alpha_of(pass, variable, high | low));
        probabilities[variable][low] = 0;
    }
    if (thread < ROW) before[low] = pass.table[high | low] / total;
    __syncthreads();
    Wide weight = before[pair.smaller];
    for (int sources = pair.larger ^ pair.smaller; sources; sources &= sources - 1)
        weight = weight * factors[lowest(sources)][pair.smaller];

    double with_variable[MAX_VARIABLES] = {};
    const Wide* column = pass.table + (high | pair.larger);
    double sum = sum_supersets(column, free, weight, &factors[0][pair.smaller], with_variable);
    int rank = 0;
    for (Set rest = free; rest; rest &= rest - 1) {
        by_pair[pair.larger][pair.smaller] = with_variable[rank++];
        __syncthreads();
        if (thread < ROW) probabilities[lowest(rest)][low] = collect(by_pair, low);
        __syncthreads();
    }

    for (int size = LOW; size >= 0; size--) {  // the terms within the block, from its largest set down
        if (size_of(pair.smaller) == size)
            by_pair[pair.larger][pair.smaller] =
                pair.larger == pair.smaller ? sum : sum + to_double(weight * after[pair.larger]);
        __syncthreads();
        if (thread < ROW && size_of(low) == size)
            pass.table[high | low] = after[low] =
                !free && size == LOW ? one() : from_double(collect(by_pair, low)) / before[low];
        __syncthreads();
    }
    if (thread < LOW * ROW && !has(low, thread / ROW))
        probabilities[thread / ROW][low] = collect(by_pair, low, 1 << thread / ROW);
    __syncthreads();

    for (int variable = thread / ROW; variable < variables; variable += THREADS / ROW) {
        if (has(high, variable)) continue;
        if (!has(low, variable))
            alpha_of(pass, variable, high | low) =
                pack(from_double(probabilities[variable][low]) / -factors[variable][low]);
        int descendant = low;
        if (descendant >= variables || descendant == variable) continue;
        double probability = 0;
        for (int set = 0; set < ROW; set++)
            if (!has(high | set, descendant)) probability += probabilities[variable][set];
        if (long long units = __double2ll_rn(probability * ANCESTOR_UNITS))
            atomicAdd(ancestors + (blockIdx.x % copies * variables + variable) * variables + descendant,
                      (unsigned long long)units);
    }
}
