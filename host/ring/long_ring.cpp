#include "ring/long_ring.h"

#include <string>
#include <tuple>

#include "base/cache.h"
#include "base/error.h"
#include "ring/any_ring.h"

namespace latticework {

std::shared_ptr<const LongRing> LongRing::get(size_t n, uint64_t modulus, Wrap wrap) {
  AnyRing::check_degree(n);
  if (modulus < LongModulus::kLeast || modulus > LongModulus::kMost) {
    throw InputError("a modulus of two words is from 2^32 to 2^62, not " + std::to_string(modulus));
  }
  static auto& rings = *new Cache<std::tuple<size_t, uint64_t, Wrap>, LongRing, 8>;
  return rings.get({n, modulus, wrap}, [&] {
    return std::unique_ptr<LongRing>(new LongRing(n, LongModulus(modulus), wrap));
  });
}

}  // namespace latticework
