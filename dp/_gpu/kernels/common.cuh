// Sets of variables, and the arithmetic of all kernels. This text is put before each of the other files.
//
// Weights span millions of nats, so a number is mantissa · 2^exponent, and the exponent is an integer of its own. A
// sum takes the larger exponent. So a mantissa counts the terms near the largest, and needs no normalising.

typedef long long Index;
typedef long long Set;

__device__ inline int size_of(Set set) { return __popcll(set); }
__device__ inline int lowest(Set set) { return __ffsll(set) - 1; }
__device__ inline Set only(int variable) { return Set(1) << variable; }
__device__ inline bool has(Set set, int variable) { return set >> variable & 1; }
__device__ inline Index thread_index() { return Index(blockIdx.x) * blockDim.x + threadIdx.x; }

// The subset of `within` that follows `subset` in ascending order. The empty set follows the last.
__device__ inline Set next_subset(Set subset, Set within) { return (subset - within) & within; }

// The subset of `within` that has this rank in ascending order.
__device__ inline Set subset_at(Index rank, Set within) {
    Set subset = 0;
    for (; rank && within; rank >>= 1, within &= within - 1)
        if (rank & 1) subset |= within & -within;
    return subset;
}

// The index of a set among those that lack `variable`: the bits above it move down by one.
template <class Bits>
__device__ inline Bits squeeze(Bits set, int variable) {
    Bits below = (Bits(1) << variable) - 1;
    return (set & below) | (set >> 1 & ~below);
}

// The exponent of zero. Products stop here, so that two exponents can always be added. That makes such a product too
// large, which does no harm while the total is far above it. The host checks that.
constexpr int MIN_EXPONENT = -1000000000;

struct alignas(16) Wide {
    double mantissa;
    int exponent;
};

// A Wide in 8 bytes, for the large tables. Its relative error is at most 2^-31. Zero has no bit set.
struct alignas(8) Packed {
    int mantissa;  // in units of 2^-31
    int exponent;  // above MIN_EXPONENT
};

__device__ inline Wide zero() { return {0.0, MIN_EXPONENT}; }
__device__ inline Wide one() { return {1.0, 0}; }

// 2^exponent for an exponent up to 1023, and 0 below -1022.
__device__ inline double power_of_two(int exponent) { return __hiloint2double(max(exponent + 1023, 0) << 20, 0); }

__device__ inline Wide operator-(Wide value) { return {-value.mantissa, value.exponent}; }

__device__ inline Wide operator+(Wide first, Wide second) {
    int top = max(first.exponent, second.exponent);
    return {first.mantissa * power_of_two(first.exponent - top) + second.mantissa * power_of_two(second.exponent - top),
            top};
}

__device__ inline Wide operator*(Wide first, Wide second) {
    return {first.mantissa * second.mantissa, max(first.exponent + second.exponent, MIN_EXPONENT)};
}

// The callers divide only what is zero whenever the divisor is.
__device__ inline Wide operator/(Wide first, Wide second) {
    if (first.mantissa == 0 || second.mantissa == 0) return zero();
    return {first.mantissa / second.mantissa, max(first.exponent - second.exponent, MIN_EXPONENT)};
}

// For values that cannot overflow, such as probabilities.
__device__ inline double to_double(Wide value) { return value.mantissa * power_of_two(value.exponent); }

__device__ inline Wide from_double(double value) {
    int exponent;
    double mantissa = frexp(value, &exponent);
    return {mantissa, value == 0 ? MIN_EXPONENT : exponent};
}

__device__ inline Wide unpack(Packed value) { return {value.mantissa * 0x1p-31, value.exponent + MIN_EXPONENT}; }

__device__ inline Packed pack(Wide value) {
    int shift = (__double2hiint(value.mantissa) >> 20 & 0x7ff) - 1022;  // as frexp gives it, in fewer steps
    if (shift < -900) return {0, 0};
    // The conversion saturates, so a mantissa that rounds up to 1 does not overflow.
    return {__double2int_rn(value.mantissa * power_of_two(31 - shift)), max(value.exponent + shift - MIN_EXPONENT, 0)};
}

// The Möbius transform of one thread's values: each becomes the sum over its subsets, or else over its supersets.
template <bool OVER_SUPERSETS, int COUNT>
__device__ inline void transform(Wide (&values)[COUNT]) {
#pragma unroll
    for (int bit = 1; bit < COUNT; bit *= 2) {
#pragma unroll
        for (int index = 0; index < COUNT; index++)
            if (bool(index & bit) != OVER_SUPERSETS) values[index] = values[index] + values[index ^ bit];
    }
}
