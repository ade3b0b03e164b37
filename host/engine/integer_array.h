// A caller's matrix of integers, of any type and strides, in the host's or a GPU's memory.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ring/any_modulus.h"

namespace latticework {

struct IntegerArray {
  const uint8_t* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  ptrdiff_t row_stride_bytes = 0;
  ptrdiff_t column_stride_bytes = 0;
  uint32_t item_bytes = 4;  // 1, 2, 4 or 8.
  bool is_signed = false;

  IntegerArray slice(size_t first, size_t count) const {
    IntegerArray part = *this;
    part.data += static_cast<ptrdiff_t>(first) * row_stride_bytes;
    part.rows = count;
    return part;
  }

  // The same memory as plain words, which kernels read in place, or null if it is anything else.
  template <typename Word>
  const Word* plain() const {
    constexpr auto kBytes = static_cast<ptrdiff_t>(sizeof(Word));
    const bool is_plain =
        item_bytes == kBytes && !is_signed && column_stride_bytes == kBytes &&
        (rows == 1 || row_stride_bytes == kBytes * static_cast<ptrdiff_t>(columns)) &&
        reinterpret_cast<uintptr_t>(data) % kBytes == 0;
    return is_plain ? reinterpret_cast<const Word*>(data) : nullptr;
  }

  // Calls `use` with a zero of the items' type.
  template <typename Use>
  [[gnu::always_inline]] void with_item_type(Use use) const {
    if (item_bytes == 1) return is_signed ? use(int8_t{}) : use(uint8_t{});
    if (item_bytes == 2) return is_signed ? use(int16_t{}) : use(uint16_t{});
    if (item_bytes == 4) return is_signed ? use(int32_t{}) : use(uint32_t{});
    return is_signed ? use(int64_t{}) : use(uint64_t{});
  }
};

}  // namespace latticework
