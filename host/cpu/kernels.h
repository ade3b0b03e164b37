// The CPU's kernels, once for each instruction set. Their contracts are those of engine/backend.h.
#pragma once

#include <vector>

#include "cpu/sieve_keys.h"
#include "engine/near.h"
#include "ring/any_ring.h"
#include "ring/long_ring.h"

namespace latticework::cpu {

// A scan reads so many rows of several polynomials together.
inline constexpr size_t kWideRows = 4;

struct Kernels {
  const char* name;
  std::vector<Pair> (*scan)(const Rows&, Range, const SieveKeys&, size_t m, const Near&);
  void (*fold)(const Rows&, const KeySlots&, Sums, size_t m, MutableWords residues);
  void (*transform)(const Ring&, Direction, MutableWords);
  void (*multiply_add)(const Ring&, Words a, Words b, MutableWords sum);
  void (*transform_any)(const AnyRing&, Direction, Words a, MutableWords out);
  void (*convolve)(const AnyRing&, Words a, Words b, MutableWords out);
  void (*convolve_long)(const LongRing&, Longs a, Longs b, MutableLongs out);

  // The sum of 32-bit words, read as `streams` (1, 2 or 4) interleaved stretches, prefetching
  // `ahead_bytes` ahead unless that is 0. Its best time is the yardstick of a scan.
  uint32_t (*plain_read)(Words, size_t streams, size_t ahead_bytes);
};

// The portable definition, which every other set equals bit for bit.
const Kernels& scalar_kernels();

// The vector kernels that this machine can run, fastest first.
std::vector<const Kernels*> vector_kernels();

}  // namespace latticework::cpu
