#include "ring/ntt.h"

#include <string>

#include "base/error.h"

namespace latticework {
namespace {

template <typename Arithmetic>
Arithmetic checked_modulus(size_t n, uint32_t q) {
  if (n < 2 || n >= Modulus::kLimit || !std::has_single_bit(n)) {
    throw InputError("the ring's degree must be a power of two, not " + std::to_string(n));
  }
  if (std::is_same_v<Arithmetic, Modulus> && q >= Modulus::kLimit) {
    throw InputError("the modulus must be below 2^30, not " + std::to_string(q));
  }
  if (!is_ntt_prime(n, q)) {
    throw InputError("the modulus must be a prime that is 1 mod " + std::to_string(2 * n) +
                     ", not " + std::to_string(q));
  }
  return Arithmetic(q);
}

template <typename Arithmetic>
uint32_t primitive_root(const Arithmetic& q, size_t order) {
  uint32_t g = 2;
  while (q.pow(g, (q.value() - 1) / 2) == 1) ++g;
  return q.pow(g, static_cast<uint32_t>((q.value() - 1) / order));
}

void set(Twiddles& twiddles, size_t i, Factor factor) {
  twiddles.values[i] = factor.value;
  twiddles.quotients[i] = factor.quotient;
}

}  // namespace

bool is_ntt_prime(size_t n, uint32_t q) {
  if (q < 2 || q % (2 * n) != 1) return false;
  for (uint32_t divisor = 3; uint64_t{divisor} * divisor <= q; divisor += 2) {
    if (q % divisor == 0) return false;
  }
  return true;
}

template <typename Arithmetic>
BasicNtt<Arithmetic>::BasicNtt(size_t n, uint32_t q, Wrap wrap)
    : n_(n),
      wrap_(wrap),
      height_(size_t{1} << (std::countr_zero(n) / 2)),
      modulus_(checked_modulus<Arithmetic>(n, q)),
      inverse_size_(modulus_.factor(modulus_.inverse(static_cast<uint32_t>(n)))),
      reversed_(n) {
  for (size_t i = 1; i < n; ++i) {
    reversed_[i] = static_cast<uint32_t>(reversed_[i / 2] / 2 + (i % 2) * (n / 2));
  }
  const uint32_t psi = primitive_root(modulus_, 2 * n);
  const SecretVector<uint32_t> zeros(n + kCacheLineBytes / sizeof(uint32_t), 0);
  for (size_t direction = 0; direction < 2; ++direction) {
    Twiddles& tree = tree_[direction];
    Twiddles& subtrees = subtrees_[direction];
    tree = subtrees = {zeros, zeros};
    const uint32_t root = direction == 0 ? psi : modulus_.inverse(psi);
    uint32_t power = 1;
    for (size_t i = 0; i < n; ++i, power = modulus_.mul(power, root)) {
      set(tree, reversed_[i], modulus_.factor(power));
    }
    for (size_t k = n - 1; k > 0; --k) set(tree, k, tree[negacyclic_node(wrap, k)]);
    for (size_t k = 1; k < n / height_; ++k) {
      const size_t level = std::bit_floor(k);
      for (size_t i = 0; i < height_; ++i) {
        set(subtrees, k * height_ + i, tree[(height_ + reversal(height_)(i)) * level + k - level]);
      }
    }
  }
  inverse_points_ = {zeros, zeros};
  for (size_t k = 1; k < n; ++k) {
    const size_t level = std::bit_floor(k);
    set(inverse_points_, k, tree(Direction::kInverse)[level + reversal(level)(k - level)]);
  }
}

template <typename Arithmetic>
void BasicNtt<Arithmetic>::permute(MutableWords values) const {
  const Reversal reversed = reversal(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t j = reversed(i);
    if (i < j) std::swap(values[i], values[j]);
  }
}

template <typename Arithmetic>
void BasicNtt<Arithmetic>::transform(Direction direction, MutableWords values) const {
  if (direction == Direction::kInverse) {
    unfold(values);
    return;
  }
  const Arithmetic q = modulus_;
  for (size_t blocks = 1, half = n_ / 2; half >= 1; blocks *= 2, half /= 2) {
    for (size_t block = 0; block < blocks; ++block) {
      const Factor w = tree(direction)[blocks + block];
      uint32_t* x = &values[2 * half * block];
      for (size_t j = 0; j < half; ++j) {
        const uint32_t product = q.mul(x[j + half], w);
        x[j + half] = q.sub(x[j], product);
        x[j] = q.add(x[j], product);
      }
    }
  }
  permute(values);
}

template <typename Arithmetic>
void BasicNtt<Arithmetic>::unfold(MutableWords sums) const {
  const Arithmetic q = modulus_;
  permute(sums);
  for (size_t blocks = sums.size() / 2, half = 1; blocks >= 1; blocks /= 2, half *= 2) {
    for (size_t block = 0; block < blocks; ++block) {
      const Factor w = tree(Direction::kInverse)[blocks + block];
      uint32_t* x = &sums[2 * half * block];
      for (size_t j = 0; j < half; ++j) {
        const uint32_t difference = q.sub(x[j], x[j + half]);
        x[j] = q.add(x[j], x[j + half]);
        x[j + half] = q.mul(difference, w);
      }
    }
  }
  for (uint32_t& value : sums) value = q.mul(value, inverse_size_);
}

template class BasicNtt<Modulus>;
template class BasicNtt<WideModulus>;

}  // namespace latticework
