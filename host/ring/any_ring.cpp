#include "ring/any_ring.h"

#include <string>
#include <tuple>

#include "base/cache.h"
#include "base/error.h"

namespace latticework {
namespace {

AnyRing::Method method_for(size_t n, uint32_t modulus, Wrap wrap) {
  if (!is_ntt_prime(n, modulus)) return Crt(n, AnyModulus(modulus), wrap);
  if (modulus < Modulus::kLimit) return Ntt(n, modulus, wrap);
  return WideNtt(n, modulus, wrap);
}

}  // namespace

AnyRing::AnyRing(size_t n, uint32_t modulus, Wrap wrap)
    : n_(n), modulus_(modulus), wrap_(wrap), method_(method_for(n, modulus, wrap)) {}

void AnyRing::check_degree(size_t n) {
  if (n < kMinDegree || n > kMaxDegree || !std::has_single_bit(n)) {
    throw InputError("a polynomial's length must be a power of two from 16 to 65,536, not " +
                     std::to_string(n));
  }
}

std::shared_ptr<const AnyRing> AnyRing::get(size_t n, uint32_t modulus, Wrap wrap) {
  check_degree(n);
  if (modulus < 2) {
    throw InputError("the modulus must be at least 2, not " + std::to_string(modulus));
  }
  static auto& rings = *new Cache<std::tuple<size_t, uint32_t, Wrap>, AnyRing>;
  return rings.get({n, modulus, wrap},
                   [&] { return std::unique_ptr<AnyRing>(new AnyRing(n, modulus, wrap)); });
}

void AnyRing::require_ntt() const {
  if (has_ntt()) return;
  const std::string order = std::to_string(2 * n_);
  const size_t rest = modulus_.value() % (2 * n_);
  throw InputError("an NTT of length " + std::to_string(n_) + " needs a prime that is 1 mod " +
                   order + ", but " + std::to_string(modulus_.value()) + " is " +
                   (rest == 1 ? "not prime" : std::to_string(rest) + " mod " + order));
}

}  // namespace latticework
