// From the families' weights β to a table of their partial sums, and back to their probabilities. See families.py.

// Group g is the families from starts[g] to starts[g + 1] - 1. It fills cells[g] in each of the tables, which are
// `table_size` apart, with the weight of those families whose outer parents lie in that table's outer set.
extern "C" __global__ void fill_cells(Index groups, const Index* starts, const Index* cells, const Set* outer_parents,
                                      const Wide* weights, const Set* outer_sets, Packed* tables, Index table_size) {
    Index group = thread_index();
    if (group >= groups) return;
    Set outside = ~outer_sets[blockIdx.y];
    Wide sum = zero();
    for (Index family = starts[group]; family < starts[group + 1]; family++)
        if (!(outer_parents[family] & outside)) sum = sum + weights[family];
    tables[blockIdx.y * table_size + cells[starts[group]]] = pack(sum);
}

// The transpose of fill_cells: each family gains its weight times its cell in each table that it fits.
extern "C" __global__ void add_probabilities(Index families, const Index* cells, const Set* outer_parents,
                                             const Wide* weights, Index table_count, const Set* outer_sets,
                                             const Packed* tables, Index table_size, double* probabilities) {
    Index family = thread_index();
    if (family >= families) return;
    double sum = 0;
    for (Index table = 0; table < table_count; table++)
        if (!(outer_parents[family] & ~outer_sets[table]))
            sum += to_double(weights[family] * unpack(tables[table * table_size + cells[family]]));
    probabilities[family] += sum;
}

// The Möbius transform along the middle axis of an array of shape [any, length, stride], with `lines` = any · stride.
// The length is a power of two, up to MAX_LENGTH.
extern "C" __global__ void transform_axis(Packed* array, Index lines, Index length, Index stride,
                                          Index over_supersets) {
    constexpr int MAX_LENGTH = 16;
    Index line = thread_index();
    if (line >= lines) return;
    Packed* first = array + line / stride * stride * length + line % stride;
    if (over_supersets) {  // the supersets of a set are the subsets of its complement, which counts from the end
        first += (length - 1) * stride;
        stride = -stride;
    }
    Wide values[MAX_LENGTH];
#pragma unroll
    for (int index = 0; index < MAX_LENGTH; index++)
        values[index] = unpack(index < length ? first[index * stride] : Packed{0, 0});
    transform<false>(values);
#pragma unroll
    for (int index = 1; index < MAX_LENGTH; index++)
        if (index < length) first[index * stride] = pack(values[index]);
}

// table[index] for each index, and zero for a negative one.
extern "C" __global__ void read_table(Index count, const Index* indices, const Packed* table, Wide* values) {
    Index at = thread_index();
    if (at < count) values[at] = indices[at] < 0 ? zero() : unpack(table[indices[at]]);
}
