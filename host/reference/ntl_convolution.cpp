#include "reference/ntl_convolution.h"

#include <NTL/ZZ_pX.h>

#include <algorithm>
#include <string>

#include "base/error.h"

namespace latticework::reference {

namespace {

// Through bytes, since a long may have only 32 bits.
NTL::ZZ integer(uint64_t x) {
  return NTL::ZZFromBytes(reinterpret_cast<const unsigned char*>(&x), sizeof x);
}

void assign(NTL::zz_p& to, uint32_t x) {
  to.LoopHole() = static_cast<long>(x % static_cast<uint32_t>(NTL::zz_p::modulus()));
}
void assign(NTL::ZZ_p& to, uint64_t x) { NTL::conv(to, integer(x)); }

uint64_t number(const NTL::zz_p& x) { return NTL::rep(x); }
uint64_t number(const NTL::ZZ_p& x) {
  uint64_t value = 0;
  NTL::BytesFromZZ(reinterpret_cast<unsigned char*>(&value), NTL::rep(x), sizeof value);
  return value;
}

template <typename Polynomial, typename Word>
void multiply_in_full(size_t n, Wrap wrap, std::span<const Word> a, std::span<const Word> b,
                      std::span<Word> out) {
  const auto degree = static_cast<long>(n);
  const auto read = [&](const Word* words, Polynomial& polynomial) {
    polynomial.SetLength(degree);
    for (long i = 0; i < degree; ++i) assign(polynomial[i], words[i]);
    polynomial.normalize();
  };
  Polynomial x;
  Polynomial y;
  for (size_t at = 0; at < a.size(); at += n) {
    if (at < b.size()) read(&b[at], y);
    read(&a[at], x);
    NTL::mul(x, x, y);
    for (long i = 0; i < degree; ++i) {
      const auto& low = NTL::coeff(x, i);
      const auto& high = NTL::coeff(x, degree + i);
      out[at + i] = static_cast<Word>(number(wrap == Wrap::kCyclic ? low + high : low - high));
    }
  }
}

}  // namespace

bool is_small(uint32_t q) { return uint64_t{q} >> NTL_SP_NBITS == 0; }

void require_small_modulus(uint32_t q) {
  if (!is_small(q)) {
    throw DeviceError(
        "on this machine the reference back end transforms only modulo primes below 2^" +
        std::to_string(NTL_SP_NBITS) + ", not " + std::to_string(q));
  }
}

void convolve_twisted(const NtlRing& field, size_t n, uint32_t q, Words a, Words b,
                      MutableWords out) {
  std::vector<uint32_t> reduced(n);
  NTL::zz_pX scratch;
  const auto transform = [&](Words words, NTL::fftRep& values) {
    std::ranges::transform(words, reduced.begin(), [q](uint32_t x) { return x < q ? x : x % q; });
    field.from_coefficients(reduced, scratch, values);
  };
  NTL::fftRep x;
  NTL::fftRep y;
  for (size_t at = 0; at < a.size(); at += n) {
    if (at < b.size()) transform(b.subspan(at, n), y);
    transform(a.subspan(at, n), x);
    field.multiply(x, y, x);
    field.to_coefficients(x, scratch, out.subspan(at, n));
  }
}

void convolve_in_full(const AnyRing& ring, Words a, Words b, MutableWords out) {
  if (const uint32_t q = ring.modulus().value(); is_small(q)) {
    const NTL::zz_pPush modulus(static_cast<long>(q));
    multiply_in_full<NTL::zz_pX>(ring.degree(), ring.wrap(), a, b, out);
  } else {
    const NTL::ZZ_pPush modulus(integer(q));
    multiply_in_full<NTL::ZZ_pX>(ring.degree(), ring.wrap(), a, b, out);
  }
}

void convolve_in_full(const LongRing& ring, Longs a, Longs b, MutableLongs out) {
  const NTL::ZZ_pPush modulus(integer(ring.modulus().value()));
  multiply_in_full<NTL::ZZ_pX>(ring.degree(), ring.wrap(), a, b, out);
}

}  // namespace latticework::reference
