// Exact products for any `LongModulus`, as residues of up to five primes. The method is that of
// `Crt`, so every transform is one of the 32-bit ones.
#pragma once

#include "ring/crt.h"
#include "ring/long_modulus.h"

namespace latticework {

class LongCrt {
 public:
  static constexpr size_t kMaxPrimes = kCrtPrimes.size();

  // A number below the modulus m, with floor(2^31 number / m).
  struct Weight {
    uint64_t value;
    uint32_t fraction;
  };

  // The steps for one coefficient, which CPUs and GPUs share. A prime that is not used has zeros.
  struct Constants {
    struct Prime {
      uint32_t value;
      uint32_t montgomery;  // -1/p mod 2^32.
      uint32_t reciprocal;  // 2^44 / p.
      Weight cofactor;      // P/p mod m.
    };

    // A word that is x / 2^32 modulo that prime. Needs: x < m.
    constexpr uint32_t word_of(uint64_t x, size_t prime) const {
      const uint32_t multiple = static_cast<uint32_t>(x) * primes[prime].montgomery;
      return static_cast<uint32_t>((x + uint64_t{multiple} * primes[prime].value) >> 32);
    }

    // c mod m, from `scaled(prime)`, which is y. The sum is kept modulo 2^64, beside its quotient
    // by m. That loses under 1/2 for each prime and 1 to the floor, so the rest is below 4m.
    template <typename Scaled>
    [[gnu::always_inline]] constexpr uint64_t combine(Scaled scaled) const {
      uint32_t fractions = uint32_t{1} << 27;
      uint64_t sum = 0;
      uint64_t quotient = 0;
      for (size_t i = 0; i < kMaxPrimes; ++i) {
        const uint32_t y = scaled(i);
        fractions += (y >> 16) * primes[i].reciprocal;
        sum += y * primes[i].cofactor.value;
        quotient += uint64_t{y} * primes[i].cofactor.fraction;
      }
      const uint64_t wraps = fractions >> 28;
      quotient += wraps * minus_product.fraction;
      return modulus.tidy(sum + wraps * minus_product.value - (quotient >> 31) * modulus.value());
    }

    LongModulus modulus;
    std::array<Prime, kMaxPrimes> primes;
    Weight minus_product;  // -P mod m.
  };

  // Needs: n a power of two, at most 65,536.
  LongCrt(size_t n, LongModulus modulus, Wrap wrap);

  size_t primes() const { return ntt_.size(); }
  const Ntt& ntt(size_t prime) const { return ntt_[prime]; }
  // By which a kernel scales its product of two `word_of`, to get y.
  uint32_t scale(size_t prime) const { return scales_[prime]; }
  const Constants& constants() const { return constants_; }

  // From any numbers to the words of all of them for one prime, then for the next.
  void split(Longs numbers, MutableWords words) const;
  // From the y of all coefficients, in that order, to c mod m.
  void combine(Words scaled, MutableLongs out) const;

 private:
  std::vector<Ntt> ntt_;
  std::vector<uint32_t> scales_;
  Constants constants_;
};

}  // namespace latticework
