// Exact products for a modulus m that has no NTT: over the integers, as residues of a few primes.
#pragma once

#include <array>
#include <vector>

#include "ring/any_modulus.h"
#include "ring/ntt.h"

namespace latticework {

// The largest primes below 2^30 that are 1 mod 2^17. The product of three is above 2^89, and that
// of five above 2^149.
inline constexpr std::array<uint32_t, 5> kCrtPrimes{1073479681, 1071513601, 1070727169, 1068236801,
                                                    1065484289};

// How many of them make a product above 4 n m^2.
size_t crt_primes_needed(size_t n, uint64_t m);

// With operands in [0, m), a coefficient c of a product has |c| < n m^2. There are just enough
// primes p that their product P exceeds 4 n m^2. With y = c (P/p)^-1 mod p for each,
// c = sum of y P/p - v P, where v is the integer nearest to the sum of y/p, and within 1/4 of it.
class Crt {
 public:
  static constexpr size_t kMaxPrimes = 3;

  // Needs: n a power of two, at most 65,536.
  Crt(size_t n, AnyModulus modulus, Wrap wrap);

  size_t primes() const { return ntt_.size(); }
  const Ntt& ntt(size_t prime) const { return ntt_[prime]; }
  // (P/p)^-1 mod p, by which a kernel scales its product.
  uint32_t scale(size_t prime) const { return scales_[prime]; }

  // From the y of all coefficients for one prime, then for the next, to c mod m.
  void combine(Words scaled, MutableWords out) const;

  struct Constants {
    AnyModulus modulus;
    std::array<uint32_t, kMaxPrimes> cofactors;    // P/p mod m.
    std::array<uint32_t, kMaxPrimes> reciprocals;  // 2^44 / p.
    uint32_t minus_product;                        // -P mod m.
  };

 private:
  std::vector<Ntt> ntt_;
  std::vector<uint32_t> scales_;
  Constants constants_;
};

}  // namespace latticework
