#include "schemes/convolution/convolution.h"

#include <string>

#include "base/error.h"
#include "base/vectorised.h"

namespace latticework::convolution {
namespace {

template <typename Item, typename Arithmetic, typename Word>
[[gnu::always_inline]] inline void reduce_items(Arithmetic modulus, const IntegerArray& row,
                                                Word* __restrict to) {
  const uint8_t* from = row.data;
  const size_t count = row.columns;
  const ptrdiff_t stride = row.column_stride_bytes;
  if (stride == sizeof(Item)) {
    for (size_t i = 0; i < count; ++i)
      to[i] = modulus.reduce(load_le<Item>(from + i * sizeof(Item)));
  } else {
    for (size_t i = 0; i < count; ++i) {
      to[i] = modulus.reduce(load_le<Item>(from + static_cast<ptrdiff_t>(i) * stride));
    }
  }
}

// Clang cannot make versions of a template, so each type's loop is inlined here.
LATTICEWORK_VECTORISED void reduce_row(AnyModulus modulus, const IntegerArray& row, uint32_t* to) {
  row.with_item_type([&](auto zero) __attribute__((always_inline)) {
    reduce_items<decltype(zero)>(modulus, row, to);
  });
}

LATTICEWORK_VECTORISED void reduce_row(LongModulus modulus, const IntegerArray& row, uint64_t* to) {
  row.with_item_type([&](auto zero) __attribute__((always_inline)) {
    reduce_items<decltype(zero)>(modulus, row, to);
  });
}

// The array's own memory if a kernel can read that, or else `spare`, filled with its residues.
template <typename EitherRing, typename Word>
std::span<const Word> as_words(const EitherRing& ring, const IntegerArray& array, Word* spare) {
  const size_t n = array.columns;
  if (array.plain<Word>() != nullptr) return {array.plain<Word>(), array.rows * n};
  for (size_t row = 0; row < array.rows; ++row) {
    reduce_row(ring.modulus(), array.slice(row, 1), spare + row * n);
  }
  return {spare, array.rows * n};
}

// A transform takes a core about as long as five copies. An array's way to a GPU or back takes two:
// one through a pinned buffer, and the bus.
ItemCost cost_of(const AnyRing& ring, size_t transforms, size_t arrays) {
  const Crt* crt = std::get_if<Crt>(&ring.method());
  return {.bytes = ring.degree() * sizeof(uint32_t),
          .computing = static_cast<double>(5 * transforms * (crt == nullptr ? 1 : crt->primes())),
          .moving = static_cast<double>(2 * arrays)};
}

ItemCost cost_of(const LongRing& ring, size_t transforms, size_t arrays) {
  const size_t each = ring.ntt() == nullptr ? 3 * ring.crt().primes() : 8;
  return {.bytes = ring.degree() * sizeof(uint64_t),
          .computing = static_cast<double>(transforms * each),
          .moving = static_cast<double>(2 * arrays)};
}

void check_shapes(const IntegerArray& a, const IntegerArray& b) {
  if (a.columns != b.columns) {
    throw InputError("the polynomials must have the same length, not " + std::to_string(a.columns) +
                     " and " + std::to_string(b.columns));
  }
  if (b.rows != 1 && b.rows != a.rows) {
    throw InputError("the batches must have the same size, or one a single polynomial, not " +
                     std::to_string(a.rows) + " and " + std::to_string(b.rows));
  }
}

void check_output(const IntegerArray& a, size_t words) {
  if (words != a.rows * a.columns) throw InputError("the output must be as large as a");
}

template <typename EitherRing, typename Word>
void convolve_tiles(const Scheduler& scheduler, const EitherRing& ring, const IntegerArray& a,
                    const IntegerArray& b, std::span<Word> out) {
  const size_t n = a.columns;
  check_shapes(a, b);
  check_output(a, out.size());
  const size_t arrays = b.rows == 1 ? 2 : 3;  // Each is transformed once.
  scheduler.share(a.rows, cost_of(ring, arrays, arrays), [&](const Backend& backend, Range tile) {
    const std::span<Word> part = out.subspan(tile.begin * n, tile.size() * n);
    const IntegerArray others = b.rows == 1 ? b : b.slice(tile.begin, tile.size());
    std::vector<Word> spare(others.plain<Word>() == nullptr ? others.rows * n : 0);
    backend.convolve(ring, as_words(ring, a.slice(tile.begin, tile.size()), part.data()),
                     as_words(ring, others, spare.data()), part);
  });
}

}  // namespace

void transform(const Scheduler& scheduler, uint32_t modulus, Direction direction,
               const IntegerArray& a, MutableWords out) {
  const size_t n = a.columns;
  const auto ring = AnyRing::get(n, modulus);
  ring->require_ntt();
  check_output(a, out.size());
  scheduler.share(a.rows, cost_of(*ring, 1, 2), [&](const Backend& backend, Range tile) {
    const MutableWords part = out.subspan(tile.begin * n, tile.size() * n);
    const Words from = as_words(*ring, a.slice(tile.begin, tile.size()), part.data());
    backend.transform(*ring, direction, from, part);
  });
}

void convolve(const Scheduler& scheduler, uint32_t modulus, const IntegerArray& a,
              const IntegerArray& b, MutableWords out, Wrap wrap) {
  convolve_tiles(scheduler, *AnyRing::get(a.columns, modulus, wrap), a, b, out);
}

void convolve(const Scheduler& scheduler, uint64_t modulus, const IntegerArray& a,
              const IntegerArray& b, MutableLongs out, Wrap wrap) {
  convolve_tiles(scheduler, *LongRing::get(a.columns, modulus, wrap), a, b, out);
}

}  // namespace latticework::convolution
