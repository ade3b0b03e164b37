// GPU arrays in and out, as capsules of DLPack 1.x.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>
#include <memory>
#include <vector>

#include "engine/integer_array.h"

namespace latticework::bindings {

// An array of polynomials with any leading dimensions. `first` is its first polynomial.
struct GpuView {
  IntegerArray first;
  std::vector<size_t> shape;  // Of the leading dimensions.
  std::vector<ptrdiff_t> strides_bytes;
  bool is_read_only = false;

  size_t rows() const;
  // Whether its rows follow one another, with no gaps in them or between.
  bool is_contiguous() const;
  // Whether the span of its addresses meets that of the other's.
  bool may_overlap(const GpuView& other) const;
};

// The capsule is not consumed, and must outlive the view. Throws InputError unless it holds
// integers in that GPU's memory.
GpuView view_of_capsule(const pybind11::capsule& capsule, int ordinal);

// Goes through `shape`, to which both views broadcast, in as few matrices as their strides allow.
// `use` gets the matrix of each, and the number of rows that came before.
void for_each_matrix(
    const std::vector<size_t>& shape, const GpuView& a, const GpuView& b,
    const std::function<void(const IntegerArray&, const IntegerArray&, size_t)>& use);

// Unsigned integers in a GPU's memory, in row order.
struct GpuWords {
  std::shared_ptr<uint32_t> data;
  int ordinal = 0;
  uint8_t bits = 32;

  pybind11::capsule to_capsule(std::vector<int64_t> shape) const;
};

}  // namespace latticework::bindings
