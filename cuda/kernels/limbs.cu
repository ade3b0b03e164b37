#include "kernels/launch.cuh"
#include "kernels/limbs.h"

namespace latticework::cuda {
namespace {

__device__ double2 times(double2 a, double2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

// In (-m/2, m/2], so at most 2^(width - 1) in size.
__device__ int64_t centred(const AnyModulus& modulus, uint32_t word) {
  const uint32_t x = modulus.reduce(word);
  return x > modulus.value() / 2 ? int64_t{x} - modulus.value() : int64_t{x};
}

// Takes off a limb in [-2^(bits - 1), 2^(bits - 1)). What is left for the last is no larger.
__device__ double take_limb(int64_t& x, uint32_t bits, bool is_last) {
  const int64_t rest = is_last ? 0 : (x + (int64_t{1} << (bits - 1))) >> bits;
  const int64_t limb = x - rest * (int64_t{1} << bits);
  x = rest;
  return static_cast<double>(limb);
}

__global__ void split_limbs(const LimbBatch batch, const uint32_t* from, double2* to) {
  for_each_item(batch.points(), [&](size_t i) {
    const size_t j = i & (batch.size - 1);
    const bool is_cyclic = batch.twist == nullptr;
    int64_t real = centred(batch.modulus, from[is_cyclic ? i : 2 * i - j]);
    int64_t imaginary = is_cyclic ? 0 : centred(batch.modulus, from[2 * i - j + batch.size]);
    for (uint32_t limb = 0; limb < batch.limbs.count; ++limb) {
      const bool is_last = limb + 1 == batch.limbs.count;
      const double2 point{take_limb(real, batch.limbs.bits, is_last),
                          take_limb(imaginary, batch.limbs.bits, is_last)};
      to[limb * batch.points() + i] = is_cyclic ? point : times(point, batch.twist[j]);
    }
  });
}

template <uint32_t kLimbs>
__global__ void multiply_limbs(const LimbBatch batch, double2* a, const double2* b,
                               const bool is_shared) {
  for_each_item(batch.points(), [&](size_t i) {
    double2 products[2 * kLimbs - 1] = {};
    double2 others[kLimbs];
#pragma unroll
    for (uint32_t k = 0; k < kLimbs; ++k) {
      others[k] = b[is_shared ? k * batch.size + (i & (batch.size - 1)) : k * batch.points() + i];
    }
#pragma unroll
    for (uint32_t l = 0; l < kLimbs; ++l) {
      const double2 x = a[l * batch.points() + i];
#pragma unroll
      for (uint32_t k = 0; k < kLimbs; ++k) {
        const double2 product = times(x, others[k]);
        products[l + k].x += product.x;
        products[l + k].y += product.y;
      }
    }
#pragma unroll
    for (uint32_t l = 0; l < 2 * kLimbs - 1; ++l) a[l * batch.points() + i] = products[l];
  });
}

// Horner's rule. A limb has at most 21 bits and a value at most 45, so no sum passes 2^54.
__global__ void join_limbs(const LimbBatch batch, const double2* from, uint32_t* to,
                           uint32_t* is_inexact) {
  const double scale = 1.0 / batch.size;  // A power of two, so exact.
  const auto append = [&](uint32_t high, double value) {
    const double rounded = rint(value);
    if (!(fabs(value - rounded) <= 0.25)) *is_inexact = 1;
    return batch.modulus.reduce((int64_t{high} << batch.limbs.bits) +
                                static_cast<int64_t>(rounded));
  };
  for_each_item(batch.points(), [&](size_t i) {
    const size_t j = i & (batch.size - 1);
    const bool is_cyclic = batch.twist == nullptr;
    const double2 twist = is_cyclic ? double2{1, 0} : batch.twist[j];
    const double2 untwist{twist.x * scale, -twist.y * scale};
    uint32_t low = 0;
    uint32_t high = 0;
    for (uint32_t limb = batch.limbs.products(); limb-- > 0;) {
      const double2 point = times(from[limb * batch.points() + i], untwist);
      low = append(low, point.x);
      high = append(high, point.y);
    }
    to[is_cyclic ? i : 2 * i - j] = low;
    if (!is_cyclic) to[2 * i - j + batch.size] = high;
  });
}

}  // namespace

void launch_split(const Queue& queue, const LimbBatch& batch, const uint32_t* from, double2* to) {
  launch_items(queue, split_limbs, batch.points(), batch, from, to);
}

void launch_multiply(const Queue& queue, const LimbBatch& batch, double2* a, const double2* b,
                     bool is_shared) {
  const uint32_t limbs = batch.limbs.count;
  const auto kernel = limbs == 1   ? multiply_limbs<1>
                      : limbs == 2 ? multiply_limbs<2>
                                   : multiply_limbs<Limbs::kMost>;
  launch_items(queue, kernel, batch.points(), batch, a, b, is_shared);
}

void launch_join(const Queue& queue, const LimbBatch& batch, const double2* from, uint32_t* to,
                 uint32_t* is_inexact) {
  launch_items(queue, join_limbs, batch.points(), batch, from, to, is_inexact);
}

}  // namespace latticework::cuda
