#include "ring/long_crt.h"

#include <algorithm>

#include "base/vectorised.h"

namespace latticework {
namespace {

LATTICEWORK_VECTORISED void split_numbers(LongCrt::Constants constants, size_t primes,
                                          Longs numbers, uint32_t* __restrict words) {
  constexpr size_t kRun = 16;  // Every polynomial is a multiple of this.
  for (size_t first = 0; first < numbers.size(); first += kRun) {
    std::array<uint64_t, kRun> reduced{};
    for (size_t i = 0; i < kRun; ++i) reduced[i] = constants.modulus.reduce(numbers[first + i]);
    for (size_t prime = 0; prime < primes; ++prime) {
      uint32_t* to = words + prime * numbers.size() + first;
      for (size_t i = 0; i < kRun; ++i) to[i] = constants.word_of(reduced[i], prime);
    }
  }
}

using LongParts = std::array<const uint32_t*, LongCrt::kMaxPrimes>;

LATTICEWORK_VECTORISED void combine_numbers(LongCrt::Constants constants, LongParts scaled,
                                            size_t count, uint64_t* __restrict out) {
  for (size_t i = 0; i < count; ++i) {
    out[i] = constants.combine([&](size_t prime) { return scaled[prime][i]; });
  }
}

}  // namespace

LongCrt::LongCrt(size_t n, LongModulus modulus, Wrap wrap) : constants_{modulus, {}, {}} {
  const auto weight = [&](uint64_t value) {
    return Weight{value, static_cast<uint32_t>(modulus.fraction(value, 31))};
  };
  const size_t count = crt_primes_needed(n, modulus.value());
  uint64_t minus_product = modulus.value() - 1;
  for (size_t prime = 0; prime < count; ++prime) {
    const Modulus p = ntt_.emplace_back(n, kCrtPrimes[prime], wrap).modulus();
    uint32_t own = 1;
    uint64_t cofactor = 1;
    for (size_t other = 0; other < count; ++other) {
      if (other == prime) continue;
      own = p.mul(own, kCrtPrimes[other]);
      cofactor = modulus.mul(cofactor, kCrtPrimes[other]);
    }
    scales_.push_back(p.mul(p.mul(p.inverse(own), p.radix()), p.radix()));
    constants_.primes[prime] = {p.value(), p.montgomery(),
                                static_cast<uint32_t>(p.reciprocal() >> 20), weight(cofactor)};
    minus_product = modulus.mul(minus_product, p.value());
  }
  constants_.minus_product = weight(minus_product);
}

void LongCrt::split(Longs numbers, MutableWords words) const {
  split_numbers(constants_, primes(), numbers, words.data());
}

void LongCrt::combine(Words scaled, MutableLongs out) const {
  LongParts parts{};
  for (size_t prime = 0; prime < kMaxPrimes; ++prime) {
    parts[prime] = scaled.data() + prime % primes() * out.size();
  }
  combine_numbers(constants_, parts, out.size(), out.data());
}

}  // namespace latticework
