#include "ring/crt.h"

#include "base/vectorised.h"

namespace latticework {
namespace {

using Parts = std::array<const uint32_t*, Crt::kMaxPrimes>;

// v. The fractions have 28 bits, and each is short by less than 2^-12. A prime that is not used has
// constants of zero.
[[gnu::always_inline]] inline uint32_t wraps(const Crt::Constants& constants, Parts scaled,
                                             size_t i) {
  uint32_t fractions = uint32_t{1} << 27;
  for (size_t prime = 0; prime < Crt::kMaxPrimes; ++prime) {
    fractions += (scaled[prime][i] >> 16) * constants.reciprocals[prime];
  }
  return fractions >> 28;
}

// Modulo 2^32, or exactly: it is below 3 * 2^62 + 3 * 2^32.
template <typename Sum>
[[gnu::always_inline]] inline Sum combined(const Crt::Constants& constants, Parts scaled,
                                           size_t i) {
  Sum sum = Sum{wraps(constants, scaled, i)} * constants.minus_product;
  for (size_t prime = 0; prime < Crt::kMaxPrimes; ++prime) {
    sum += Sum{scaled[prime][i]} * constants.cofactors[prime];
  }
  return sum;
}

LATTICEWORK_VECTORISED void combine_residues(Crt::Constants constants, Parts scaled, size_t count,
                                             uint32_t* __restrict out) {
  if (const uint32_t m = constants.modulus.value(); std::has_single_bit(m)) {
    for (size_t i = 0; i < count; ++i) out[i] = combined<uint32_t>(constants, scaled, i) & (m - 1);
  } else {
    for (size_t i = 0; i < count; ++i) {
      out[i] = constants.modulus.reduce(combined<uint64_t>(constants, scaled, i));
    }
  }
}

}  // namespace

size_t crt_primes_needed(size_t n, uint64_t m) {
  const auto size = static_cast<double>(m);
  double room = 4.001 * static_cast<double>(n) * size * size;  // The excess covers any rounding.
  size_t count = 0;
  while (room > 1) room /= kCrtPrimes.at(count++);
  return count;
}

Crt::Crt(size_t n, AnyModulus modulus, Wrap wrap)
    : constants_{modulus, {}, {}, modulus.value() - 1} {
  const size_t count = crt_primes_needed(n, modulus.value());
  for (size_t prime = 0; prime < count; ++prime) {
    const Modulus p = ntt_.emplace_back(n, kCrtPrimes[prime], wrap).modulus();
    uint32_t cofactor = 1;
    constants_.cofactors[prime] = 1;
    for (size_t other = 0; other < count; ++other) {
      if (other == prime) continue;
      cofactor = p.mul(cofactor, kCrtPrimes[other]);
      constants_.cofactors[prime] = modulus.mul(constants_.cofactors[prime], kCrtPrimes[other]);
    }
    scales_.push_back(p.inverse(cofactor));
    constants_.reciprocals[prime] = static_cast<uint32_t>(p.reciprocal() >> 20);
    constants_.minus_product = modulus.mul(constants_.minus_product, kCrtPrimes[prime]);
  }
}

void Crt::combine(Words scaled, MutableWords out) const {
  Parts parts{};
  for (size_t prime = 0; prime < kMaxPrimes; ++prime) {
    parts[prime] = scaled.data() + prime % primes() * out.size();
  }
  combine_residues(constants_, parts, out.size(), out.data());
}

}  // namespace latticework
