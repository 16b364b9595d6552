// The steps of exact draws that read large tables. sampling.py makes the decisions.

constexpr Set ANY = -1;  // in place of a layer that the parents must meet: also the empty set will do

__device__ inline bool fits(Set parents, Set members, Set layer) {
    return !(parents & ~members) && (layer == ANY || parents & layer);
}

// For each variable and draw, take the families that lie within the draw's members and meet its layer. Give their total
// weight, and the family at which the running sum passes the given fraction of it, or -1 if they weigh nothing.
// `fractions` and the results are [variable, draw].
extern "C" __global__ void draw_families(Index draws, const Set* members, const Set* layers, const Index* starts,
                                         const Set* parents, const Wide* weights, const double* fractions,
                                         Wide* totals, Index* families) {
    Index draw = thread_index(), variable = blockIdx.y, drawn = -1;
    if (draw >= draws) return;
    Set within = members[draw], layer = layers[draw];
    Wide total = zero();
    for (Index family = starts[variable]; family < starts[variable + 1]; family++)
        if (fits(parents[family], within, layer)) total = total + weights[family];
    Wide inverse = one() / total;
    double left = fractions[variable * draws + draw];
    for (Index family = starts[variable]; family < starts[variable + 1] && left >= 0; family++) {
        if (!fits(parents[family], within, layer)) continue;
        double probability = to_double(weights[family] * inverse);
        if (probability > 0) drawn = family;
        left -= probability;
    }
    totals[variable * draws + draw] = total;
    families[variable * draws + draw] = drawn;
}

__device__ inline Wide product_over(Set set, const Wide* factors) {
    Wide product = one();
    for (; set; set &= set - 1) product = product * factors[lowest(set)];
    return product;
}

// For each query, Σ B(U + I) Π_{v∈I} factors[query, v] / B(U), over the sets I outside U that hold all of `joined`.
// The 2^lane_bits threads of a query each take one subset of the lowest free variables, and write their own sum.
extern "C" __global__ void sum_continuations(Index queries, Index lane_bits, Index variables, const Set* placed,
                                             const Set* joined, const Wide* factors, const Wide* table, double* sums) {
    Index query = thread_index() >> lane_bits, last_lane = only(lane_bits) - 1;
    if (query >= queries) return;
    factors += query * variables;
    Set free = (only(variables) - 1) & ~(placed[query] | joined[query]);
    Set fixed = joined[query] | subset_at(thread_index() & last_lane, free), added = 0;
    free ^= subset_at(last_lane, free);
    Wide weight = product_over(fixed, factors) / table[placed[query]];
    const Wide* row = table + (placed[query] | fixed);
    double sum = 0;
    do sum += to_double(weight * product_over(added, factors) * row[added]);
    while ((added = next_subset(added, free)));
    sums[thread_index()] = sum;
}
