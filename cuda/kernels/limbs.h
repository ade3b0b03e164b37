// The steps around cuFFT in an exact convolution for any modulus. Pointers are to device memory,
// and work is only queued.
//
// A residue is centred, and cut into balanced limbs. Each limb's polynomial a becomes n/2 complex
// numbers (a[j] + i a[j + n/2]) e^(i pi j / n), whose cyclic convolution is the product modulo
// x^n + 1. Modulo x^n - 1 it becomes n real numbers instead. Limb l of polynomial p starts at
// (l * count + p) * size.
#pragma once

#include <bit>

#include "ring/any_modulus.h"
#include "runtime/owners.h"

namespace latticework::cuda {

struct Limbs {
  static constexpr uint32_t kMost = 3;

  // The fewest limbs for which rounding is exact.
  //
  // By Percival (Mathematics of Computation 72, 2003), a convolution of x and y by FFTs of 2^k
  // points errs by less than |x| |y| (3k e + (3k + 1) sqrt(5) e + 3k t) to first order, where
  // e = 2^-53, t bounds the error of a twiddle, and the norms are Euclidean. Count the twist as a
  // level, so that k = log2 n, and allow t = 6e: the factor is below 29 k e, and the additions of
  // limb products leave it below 32 k e. With limbs of b bits |x| |y| <= n 4^(b - 1), and up to L
  // products are added. So the error is at most L n 4^(b - 1) 32 k e, which is kept within 1/8.
  //
  // cuFFT does not publish its algorithm, so `launch_join` also checks every value.
  static constexpr Limbs choose(uint32_t log_n, uint32_t modulus) {
    const auto width = static_cast<uint32_t>(std::bit_width(modulus - 1));
    for (uint32_t count = 1;; ++count) {
      const Limbs limbs{count, (width + count - 1) / count};
      if (limbs.error_bound(log_n) <= 0.125) return limbs;
    }
  }

  constexpr double error_bound(uint32_t log_n) const {
    const auto largest = static_cast<double>(uint64_t{1} << bits) / 2;
    return count * static_cast<double>(1U << log_n) * largest * largest * 32 * log_n * 0x1p-53;
  }

  constexpr uint32_t products() const { return 2 * count - 1; }

  uint32_t count;
  uint32_t bits;
};

static_assert(Limbs::choose(16, UINT32_MAX).count == Limbs::kMost);

struct LimbBatch {
  AnyModulus modulus;
  Limbs limbs;
  uint32_t size;         // n/2, or n for a cyclic product.
  const double2* twist;  // e^(i pi j / n), for j < n/2. Null for a cyclic product.
  size_t count;          // Of polynomials.

  constexpr size_t points() const { return count * size; }
};

// From any words.
void launch_split(const Queue& queue, const LimbBatch& batch, const uint32_t* from, double2* to);

// Replaces the transformed limbs of `a` by those of the product, for which it must have room.
void launch_multiply(const Queue& queue, const LimbBatch& batch, double2* a, const double2* b,
                     bool is_shared);

// Rounds, and adds the limbs up. Sets `is_inexact` if a value was over 1/4 from an integer.
void launch_join(const Queue& queue, const LimbBatch& batch, const double2* from, uint32_t* to,
                 uint32_t* is_inexact);

}  // namespace latticework::cuda
