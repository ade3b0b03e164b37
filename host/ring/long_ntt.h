// The tables of a transform modulo a `LongModulus` itself, for vector kernels. It needs a psi with
// psi^n = -1, as primes that are 1 mod 2n have, and products of different such primes.
#pragma once

#include <array>
#include <optional>

#include "ring/long_modulus.h"
#include "ring/ntt.h"

namespace latticework {

class LongNtt {
 public:
  // Below this, a product is exact in two doubles, and four residues fit in one.
  static constexpr uint64_t kFloatLimit = uint64_t{1} << 50;
  // The last three levels work within blocks of so many coefficients, and so many blocks make a
  // tile.
  static constexpr size_t kBlock = 8;

  // A multiplier w. If `is_float`, the bits of two doubles: w in (-q/2, q/2), and w/q. Otherwise w,
  // and floor(w 2^64 / q).
  struct Factor {
    uint64_t value;
    uint64_t quotient;
  };

  // Gives nothing if no psi is found, or n is less than a tile.
  static std::optional<LongNtt> make(size_t n, LongModulus modulus, Wrap wrap);

  size_t size() const { return n_; }
  const LongModulus& modulus() const { return modulus_; }
  bool is_float() const { return modulus_.value() < kFloatLimit; }
  Factor inverse_size() const { return inverse_size_; }
  // 2^64 mod q, and -1/q mod 2^64.
  Factor radix() const { return radix_; }
  uint64_t minus_inverse() const {
    const uint64_t inverse = inverse_of_odd(static_cast<uint32_t>(modulus_.value()));
    return inverse * (inverse * modulus_.value() - 2);  // One more of Newton's steps.
  }

  // As `BasicNtt::tree`, down to the blocks.
  const Factor* tree(Direction direction) const {
    return trees_[static_cast<size_t>(direction)].data();
  }
  // The rest. For each tile, and each node 1 to 7 of a block's own tree: the values for the tile's
  // blocks, and then their quotients.
  const uint64_t* leaves(Direction direction) const {
    return leaves_[static_cast<size_t>(direction)].data();
  }

 private:
  LongNtt(size_t n, LongModulus modulus, Wrap wrap, uint64_t psi);
  Factor factor(uint64_t w) const;

  size_t n_;
  LongModulus modulus_;
  Factor inverse_size_{};
  Factor radix_{};
  std::array<std::vector<Factor>, 2> trees_;
  std::array<SecretVector<uint64_t>, 2> leaves_;  // For its alignment.
};

}  // namespace latticework
