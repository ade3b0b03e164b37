// Arithmetic for moduli that need two words. It is for public data, and needs no 128-bit type.
#pragma once

#include <cstdint>
#include <type_traits>

namespace latticework {

// Any modulus from 2^32 to 2^62, so that four times a residue fits in 64 bits.
class LongModulus {
 public:
  static constexpr uint64_t kLeast = uint64_t{1} << 32;
  static constexpr uint64_t kMost = uint64_t{1} << 62;

  constexpr explicit LongModulus(uint64_t q)
      : q_(q), reciprocal_(static_cast<uint32_t>(UINT64_MAX / q)) {}

  constexpr uint64_t value() const { return q_; }
  // 2^64 / q, short by at most one.
  constexpr uint32_t reciprocal() const { return reciprocal_; }

  // From [0, 4q) to [0, q). Below a bound, the difference wraps above x.
  constexpr uint64_t tidy(uint64_t x) const {
    x = x - 2 * q_ < x ? x - 2 * q_ : x;
    return x - q_ < x ? x - q_ : x;
  }

  // Any x. The quotient loses less than one each to the reciprocal, the low half and the floor.
  template <typename Item>
  constexpr uint64_t reduce(Item x) const {
    auto size = static_cast<uint64_t>(x);  // NOLINT(bugprone-signed-char-misuse): it is a number.
    const bool is_negative = std::is_signed_v<Item> && size >> 63 != 0;
    size = is_negative ? ~size : size;
    const uint64_t rest = tidy(size - ((size >> 32) * reciprocal_ >> 32) * q_);
    return is_negative ? q_ - 1 - rest : rest;
  }

  // The rest are for making tables. Needs: a < q.
  constexpr uint64_t mul(uint64_t a, uint64_t b) const {
    uint64_t product = 0;
    for (; b != 0; b >>= 1, a = tidy(2 * a)) product = tidy(product + (b & 1) * a);
    return product;
  }
  constexpr uint64_t pow(uint64_t base, uint64_t exponent) const {
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base = mul(base, base)) {
      if ((exponent & 1) != 0) result = mul(result, base);
    }
    return result;
  }
  // floor(a 2^bits / q), by long division.
  constexpr uint64_t fraction(uint64_t a, int bits) const {
    uint64_t quotient = 0;
    for (; bits > 0; --bits, a = tidy(2 * a)) quotient = 2 * quotient + (2 * a >= q_ ? 1 : 0);
    return quotient;
  }

 private:
  uint64_t q_;
  uint32_t reciprocal_;
};

}  // namespace latticework
