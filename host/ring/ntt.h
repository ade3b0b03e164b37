// The negacyclic number-theoretic transform for one prime: its tables and its scalar definition.
//
// With g the least quadratic non-residue and psi = g^((q - 1) / 2n), slot i of a polynomial is its
// value at psi^(2i + 1). Slots are always held in this natural order, so that the slots of one
// folded sum (i mod m = k) fall into one vector lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/memory.h"
#include "ring/any_modulus.h"
#include "ring/modulus.h"

namespace latticework {

// The butterflies' multipliers in one direction, as two arrays so that vectors can load them.
struct Twiddles {
  SecretVector<uint32_t> values;  // For its alignment.
  SecretVector<uint32_t> quotients;

  Factor operator[](size_t i) const { return {values[i], quotients[i]}; }
};

enum class Direction : uint8_t { kForward, kInverse };

// The ring of a product: modulo x^n + 1, or x^n - 1.
enum class Wrap : uint8_t { kNegacyclic, kCyclic };

// The node of the negacyclic tree whose multiplier node k has. The factors of x^n - 1 at one level
// are those of x^n + 1 at all the levels above it.
constexpr size_t negacyclic_node(Wrap wrap, size_t k) {
  return wrap == Wrap::kCyclic ? k - std::bit_floor(k) : k;
}

// Maps i < size to i with its log2(size) bits in reverse order.
struct Reversal {
  const uint32_t* table;
  int shift;

  size_t operator()(size_t i) const { return table[i] >> shift; }
};

// Whether q is a prime that is 1 mod 2n.
bool is_ntt_prime(size_t n, uint32_t q);

template <typename Arithmetic>
class BasicNtt {
 public:
  // Throws unless n is a power of two, and q an NTT prime that `Arithmetic` takes. A cyclic
  // transform differs only in its tree, and serves only for products.
  BasicNtt(size_t n, uint32_t q, Wrap wrap = Wrap::kNegacyclic);

  size_t size() const { return n_; }
  Wrap wrap() const { return wrap_; }
  const Arithmetic& modulus() const { return modulus_; }
  Factor inverse_size() const { return inverse_size_; }

  // The butterflies form a binary tree with root 1; node k multiplies by psi^(+-reversal(n)(k)).
  // The first m entries are the tree of the transform of size m.
  const Twiddles& tree(Direction direction) const { return tree_[static_cast<size_t>(direction)]; }

  // Vector kernels see a polynomial as a matrix of height() rows. After the top of the tree each
  // row has a subtree of its own; entry k * height() + i is node k of the subtree that yields the
  // slots equal to i mod height().
  size_t height() const { return height_; }
  const Twiddles& subtrees(Direction direction) const {
    return subtrees_[static_cast<size_t>(direction)];
  }

  // Entry size/2 + k is the inverse of the point where slot k of a transform of that size lies,
  // for k < size/2 and every size up to n. A vector may be loaded from any entry.
  const Twiddles& inverse_points() const { return inverse_points_; }

  // Needs: size a power of two, at most n.
  Reversal reversal(size_t size) const {
    return {reversed_.data(), std::countr_zero(n_) - std::countr_zero(size)};
  }

  // In place, on n residues in [0, q).
  void transform(Direction direction, MutableWords values) const;

  // From the m folded sums of a product to its coefficients 0, n/m, 2n/m, ..., in place.
  // With m = n that is the inverse transform.
  void unfold(MutableWords sums) const;

 private:
  void permute(MutableWords values) const;

  size_t n_;
  Wrap wrap_;
  size_t height_;
  Arithmetic modulus_;
  Factor inverse_size_;
  std::vector<uint32_t> reversed_;
  std::array<Twiddles, 2> tree_;
  std::array<Twiddles, 2> subtrees_;
  Twiddles inverse_points_;
};

using Ntt = BasicNtt<Modulus>;          // For primes below 2^30, as every scheme has.
using WideNtt = BasicNtt<WideModulus>;  // For any prime that fits in a word.

}  // namespace latticework
