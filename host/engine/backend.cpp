#include "engine/backend.h"

#include <algorithm>

#include "base/error.h"
#include "ring/packing.h"

namespace latticework {
namespace {

void require(bool condition, const char* message) {
  if (!condition) throw InputError(message);
}

void check_fold(const Rows& rows, const KeySlots& keys, size_t m, size_t most_terms) {
  require(rows.ring == keys.ring && rows.width == keys.width && rows.width > 0,
          "rows and keys must have the same ring and width");
  const Ring& ring = *rows.ring;
  require(ring.degree() >= kPackedBlockSlots, "a fold needs a degree of at least 128");
  require(std::has_single_bit(m) && m >= kPackedLanes && m <= std::min(ring.degree(), kMaxFolded),
          "a fold gives a power of two from 32 to n coefficients, and at most 2,048");
  // Kernels reduce once, at the end, and a Montgomery step needs one spare bit.
  for (size_t prime = 0; prime < ring.primes(); ++prime) {
    const uint64_t largest = ring.modulus(prime).value() - 1;
    const uint64_t room = (uint64_t{1} << 63) / (largest * largest);
    require(most_terms <= room / (ring.degree() / m) / rows.width,
            "a sum of so many products does not fit in 63 bits");
  }
}

template <typename Word>
void check_batches(size_t words, std::span<const Word> a, std::span<const Word> b,
                   std::span<Word> out) {
  require(a.size() % words == 0 && out.size() == a.size() &&
              (b.size() == a.size() || b.size() == words),
          "the batches must have the same number of whole polynomials");
}

}  // namespace

std::vector<Hit> Backend::scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                               const Near& near) const {
  require(near.digit_bits == 4 || near.digit_bits == 8, "digits have 4 or 8 bits");
  require(near.period_bits >= 1 && near.period_bits <= 32 && near.radius >= 1 &&
              near.radius - 1 <= near.period_mask() / 2,
          "the radius must be positive and at most half the period");
  require(near.ball_radius == 0 ||
              (near.ball_radius <= 1U << 15 && m == 32 && near.digit_bits == 8 &&
               near.period_bits == 31 && near.bias == 0 && keys.slots().offsets == nullptr),
          "a ball needs 32 digits of 8 bits modulo 1/2, with no bias and no offsets");
  bool has_tests = false;
  for (const auto& [loaded, range] : stretches) {
    const Rows& rows = loaded->rows();
    check_fold(rows, keys.slots(), m, 1);
    require(range.begin <= range.end && range.end <= rows.count, "no such range of rows");
    if (range.size() == 0 || keys.slots().count == 0) continue;
    require(rows.targets != nullptr && rows.target_bytes == m * near.digit_bits / 8,
            "a scan needs rows with targets of m digits");
    require(rows.target_starts == nullptr || near.digit_bits == 4,
            "a row with several targets needs digits of 4 bits");
    require(rows.parts == nullptr, "a scan needs rows that lie together");
    has_tests = true;
  }
  return has_tests ? do_scan(stretches, keys, m, near) : std::vector<Hit>();
}

void Backend::fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
                   MutableWords residues) const {
  require(std::ranges::is_sorted(sums.starts) &&
              (sums.starts.empty() || sums.starts.back() <= sums.terms.size()),
          "the starts of sums must rise, and stay within the terms");
  size_t most_terms = 0;
  for (size_t i = 0; i < sums.count(); ++i) most_terms = std::max(most_terms, sums[i].size());
  check_fold(rows.rows(), keys.slots(), m, most_terms);
  for (const Pair& term : sums.terms) {
    require(term.row < rows.rows().count && term.key < keys.slots().count, "no such row or key");
  }
  require(residues.size() == sums.count() * rows.rows().ring->primes() * m,
          "the output must hold m residues for each sum and prime");
  if (!residues.empty()) do_fold(rows, keys, sums, m, residues);
}

void Backend::fold_each(const Rows& rows, const KeySlots& keys, size_t m,
                        MutableWords residues) const {
  std::vector<Pair> terms(rows.count);
  std::vector<size_t> starts(rows.count + 1);
  for (uint32_t i = 0; i < rows.count; ++i) {
    terms[i] = {i, keys.count == 1 ? 0 : i};
    starts[i + 1] = i + 1;
  }
  const auto loaded = load(rows);
  fold(*loaded, *prepare(keys), {terms, starts}, m, residues);
}

void Backend::transform(const Ring& ring, Direction direction, MutableWords polynomials) const {
  require(polynomials.size() % ring.words() == 0, "a batch is a whole number of polynomials");
  if (!polynomials.empty()) do_transform(ring, direction, polynomials);
}

void Backend::multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const {
  check_batches(ring.words(), a, b, sum);
  if (!a.empty()) do_multiply_add(ring, a, b, sum);
}

void Backend::transform(const AnyRing& ring, Direction direction, Words a, MutableWords out) const {
  ring.require_ntt();
  check_batches(ring.degree(), a, a, out);
  if (!a.empty()) do_transform(ring, direction, a, out);
}

void Backend::convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const {
  check_batches(ring.degree(), a, b, out);
  if (!a.empty()) do_convolve(ring, a, b, out);
}

void Backend::convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const {
  check_batches(ring.degree(), a, b, out);
  if (!a.empty()) do_convolve(ring, a, b, out);
}

}  // namespace latticework
