// Transforms and products of a caller's arrays, whose rows are polynomials. Items are reduced
// first. `out` has a word for each item of `a`, and shares no memory with the operands.
#pragma once

#include "engine/integer_array.h"
#include "engine/scheduler.h"

namespace latticework::convolution {

void transform(const Scheduler& scheduler, uint32_t modulus, Direction direction,
               const IntegerArray& a, MutableWords out);

// Throws InputError unless `b` has rows as long as those of `a`, and as many or one.
void convolve(const Scheduler& scheduler, uint32_t modulus, const IntegerArray& a,
              const IntegerArray& b, MutableWords out, Wrap wrap = Wrap::kNegacyclic);
// For a modulus from 2^32 to 2^62.
void convolve(const Scheduler& scheduler, uint64_t modulus, const IntegerArray& a,
              const IntegerArray& b, MutableLongs out, Wrap wrap = Wrap::kNegacyclic);

}  // namespace latticework::convolution
