// Transforms and convolutions of an `AnyRing` or a `LongRing`, on words in a GPU's memory.
#pragma once

#include "tables.h"

namespace latticework::cuda {

// `count` polynomials of any words, one after another.
template <typename Word>
struct DevicePolynomials {
  const Word* data;
  size_t count;
};

using DeviceWords = DevicePolynomials<uint32_t>;
using DeviceLongs = DevicePolynomials<uint64_t>;

// Each queues its work on the lane. `out` may be the memory of `a`.
void transform_words(Lane& lane, Tables& tables, const AnyRing& ring, Direction direction,
                     DeviceWords a, uint32_t* out);

// `b` has as many polynomials as `a`, or one. For a modulus with no NTT this also waits.
void convolve_words(Lane& lane, Tables& tables, const AnyRing& ring, DeviceWords a, DeviceWords b,
                    uint32_t* out);
void convolve_words(Lane& lane, Tables& tables, const LongRing& ring, DeviceLongs a, DeviceLongs b,
                    uint64_t* out);

}  // namespace latticework::cuda
