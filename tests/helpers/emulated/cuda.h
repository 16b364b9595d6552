// Just enough of CUDA to run polybn's kernels on a CPU, unchanged. Thread blocks run one after another. The threads of
// a block are coroutines, and each runs until its next barrier. They take their turns in ascending order in one block
// and in descending order in the next, so that a missing barrier gives a wrong result in one of the two.

#undef _FORTIFY_SOURCE  // it refuses jumps between stacks
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)

struct Dimensions {
    unsigned x, y;
};
static Dimensions threadIdx, blockIdx, blockDim, gridDim;

static inline int max(int first, int second) { return first > second ? first : second; }
static inline int __popcll(long long bits) { return __builtin_popcountll(bits); }
static inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }
static inline int __ffs(int bits) { return __builtin_ffs(bits); }
static inline double frexp(double value, int* exponent) { return __builtin_frexp(value, exponent); }
static inline void atomicAdd(unsigned long long* sum, unsigned long long term) { *sum += term; }
static inline long long __double2ll_rn(double value) { return __builtin_llrint(value); }
static inline int __double2int_rn(double value) { return value >= 0x1p31 - 1 ? 0x7fffffff : __builtin_llrint(value); }
static inline int __double2hiint(double value) { return __builtin_bit_cast(long long, value) >> 32; }
static inline double __hiloint2double(int high, int low) {
    return __builtin_bit_cast(double, (unsigned long long)high << 32 | (unsigned)low);
}

namespace emulation {

constexpr int MAX_THREADS = 1024, STACK_BYTES = 1 << 15;
static jmp_buf scheduler, threads[MAX_THREADS];
static char stacks[MAX_THREADS][STACK_BYTES];
static bool started[MAX_THREADS], ended[MAX_THREADS];
static void (*kernel_call)();

// _longjmp switches stacks without the system call that swapcontext makes.
static void pause_thread() {
    if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1);
}

static void run_thread() {
    for (;;) {
        ended[threadIdx.x] = false;
        kernel_call();
        ended[threadIdx.x] = true;
        pause_thread();
    }
}

static void resume_thread() {
    if (_setjmp(scheduler)) return;
    if (started[threadIdx.x]) _longjmp(threads[threadIdx.x], 1);
    started[threadIdx.x] = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[threadIdx.x], 0, STACK_BYTES};
    makecontext(&context, run_thread, 0);
    setcontext(&context);
}

// Returns false if some threads ended while others waited at a barrier.
static bool run_block(bool descending) {
    unsigned count = 0;
    while (!count) {
        for (unsigned turn = 0; turn < blockDim.x; turn++) {
            threadIdx.x = descending ? blockDim.x - 1 - turn : turn;
            resume_thread();
            count += ended[threadIdx.x];
        }
    }
    if (count != blockDim.x) memset(started, 0, sizeof started);
    return count == blockDim.x;
}

// The parameters follow one another in `bytes`. Returns what went wrong, or null.
template <class... Parameters>
const char* launch(void (*kernel)(Parameters...), const int* shape, const char* bytes, int count, const int* sizes) {
    const int expected[] = {sizeof(Parameters)...};
    if (count != sizeof...(Parameters) || memcmp(sizes, expected, sizeof expected)) return "wrong parameters";
    auto next = [&bytes](auto value) {
        memcpy(&value, bytes, sizeof value);
        bytes += sizeof value;
        return value;
    };
    struct Bound {  // braces evaluate their arguments from left to right
        Bound(void (*kernel)(Parameters...), Parameters... values) {
            auto call = [=] { kernel(values...); };
            static decltype(call)* stored;
            delete stored;
            stored = new auto(call);
            kernel_call = [] { (*stored)(); };
        }
    };
    Bound{kernel, next(Parameters{})...};
    static bool descending;
    gridDim = {unsigned(shape[0]), unsigned(shape[1])};
    blockDim = {unsigned(shape[2]), 1};
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
            if (!run_block(descending = !descending)) return "a barrier that not all threads reach";
    return nullptr;
}

}  // namespace emulation

static inline void __syncthreads() { emulation::pause_thread(); }
