#include "kernels/elements.h"
#include "kernels/launch.cuh"

namespace latticework::cuda {
namespace {

template <typename Item, typename Arithmetic, typename Word>
__global__ void reduce_items(const Arithmetic modulus, const IntegerArray array, Word* out) {
  const int log_n = 63 - __clzll(static_cast<long long>(array.columns));
  for_each_item(array.rows * array.columns, [&](size_t i) {
    const uint8_t* item =
        array.data + static_cast<ptrdiff_t>(i >> log_n) * array.row_stride_bytes +
        static_cast<ptrdiff_t>(i & (array.columns - 1)) * array.column_stride_bytes;
    out[i] = modulus.reduce(*reinterpret_cast<const Item*>(item));
  });
}

template <typename Arithmetic, typename Word>
void reduce_array(const Queue& queue, Arithmetic modulus, const IntegerArray& array, Word* out) {
  array.with_item_type([&](auto zero) {
    launch_items(queue, reduce_items<decltype(zero), Arithmetic, Word>, array.rows * array.columns,
                 modulus, array, out);
  });
}

__global__ void split_numbers(const LongCrt::Constants crt, size_t primes, size_t count,
                              const uint64_t* numbers, uint32_t* words) {
  for_each_item(count, [&](size_t i) {
    const uint64_t x = crt.modulus.reduce(numbers[i]);
#pragma unroll
    for (size_t prime = 0; prime < LongCrt::kMaxPrimes; ++prime) {
      if (prime < primes) words[prime * count + i] = crt.word_of(x, prime);
    }
  });
}

__global__ void combine_numbers(const LongCrt::Constants crt, size_t primes, size_t count,
                                const uint32_t* scaled, uint64_t* out) {
  for_each_item(count, [&](size_t i) {
    out[i] =
        crt.combine([&](size_t prime) { return prime < primes ? scaled[prime * count + i] : 0; });
  });
}

// Word i belongs to `second` if it has the bit `second_bit`. No branch depends on a residue.
__global__ void multiply_add(const Modulus first, const Modulus second, size_t second_bit,
                             size_t words, const uint32_t* a, const uint32_t* b, size_t b_mask,
                             uint32_t* sum) {
  for_each_item(words, [&](size_t i) {
    const uint64_t total = uint64_t{a[i]} * b[i & b_mask] + sum[i];
    sum[i] = (i & second_bit) != 0 ? second.reduce(total) : first.reduce(total);
  });
}

}  // namespace

void launch_reduce(const Queue& queue, AnyModulus modulus, const IntegerArray& array,
                   uint32_t* out) {
  reduce_array(queue, modulus, array, out);
}

void launch_reduce(const Queue& queue, LongModulus modulus, const IntegerArray& array,
                   uint64_t* out) {
  reduce_array(queue, modulus, array, out);
}

void launch_residues(const Queue& queue, const LongCrt& crt, size_t count, const uint64_t* numbers,
                     uint32_t* words) {
  launch_items(queue, split_numbers, count, crt.constants(), crt.primes(), count, numbers, words);
}

void launch_combine(const Queue& queue, const LongCrt& crt, size_t count, const uint32_t* scaled,
                    uint64_t* out) {
  launch_items(queue, combine_numbers, count, crt.constants(), crt.primes(), count, scaled, out);
}

void launch_multiply_add(const Queue& queue, const Ring& ring, size_t words, const uint32_t* a,
                         const uint32_t* b, bool is_shared, uint32_t* sum) {
  launch_items(queue, multiply_add, words, ring.modulus(0), ring.modulus(ring.primes() - 1),
               ring.degree(), words, a, b, is_shared ? ring.words() - 1 : SIZE_MAX, sum);
}

}  // namespace latticework::cuda
