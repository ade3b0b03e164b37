// Kernels that take one word at a time. Pointers are to device memory, and work is only queued.
#pragma once

#include "engine/integer_array.h"
#include "ring/long_crt.h"
#include "ring/ring.h"
#include "runtime/owners.h"

namespace latticework::cuda {

// Writes the residues of an array's items, row after row. Needs: a power of two of columns.
void launch_reduce(const Queue& queue, AnyModulus modulus, const IntegerArray& array,
                   uint32_t* out);
void launch_reduce(const Queue& queue, LongModulus modulus, const IntegerArray& array,
                   uint64_t* out);

// `LongCrt::split` and `LongCrt::combine`, for `count` numbers.
void launch_residues(const Queue& queue, const LongCrt& crt, size_t count, const uint64_t* numbers,
                     uint32_t* words);
void launch_combine(const Queue& queue, const LongCrt& crt, size_t count, const uint32_t* scaled,
                    uint64_t* out);

// `Backend::multiply_add`, on `words` words.
void launch_multiply_add(const Queue& queue, const Ring& ring, size_t words, const uint32_t* a,
                         const uint32_t* b, bool is_shared, uint32_t* sum);

}  // namespace latticework::cuda
