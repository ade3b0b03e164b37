// `Backend::convolve` on NTL. Private to the reference back end.
#pragma once

#include "reference/ntl_ring.h"
#include "ring/any_ring.h"
#include "ring/long_ring.h"

namespace latticework::reference {

// Whether NTL's word-sized arithmetic takes it. A 32-bit build stops at 2^30.
bool is_small(uint32_t q);
// Throws DeviceError where NTL would end the process.
void require_small_modulus(uint32_t q);

// For a small NTT prime: transforms of size n, with a shared operand transformed once.
void convolve_twisted(const NtlRing& field, size_t n, uint32_t q, Words a, Words b,
                      MutableWords out);

// For any modulus: the whole product, with its upper half wrapped round.
void convolve_in_full(const AnyRing& ring, Words a, Words b, MutableWords out);
void convolve_in_full(const LongRing& ring, Longs a, Longs b, MutableLongs out);

}  // namespace latticework::reference
