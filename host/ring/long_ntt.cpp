#include "ring/long_ntt.h"

#include "ring/fft.h"

namespace latticework {
namespace {

// The factors that are 1 mod 2n. Trial division is quick enough only for a modulus that fits
// doubles.
std::vector<uint64_t> factors_of(size_t n, uint64_t q) {
  std::vector<uint64_t> found;
  const uint64_t last = q < LongNtt::kFloatLimit ? uint64_t{1} << 25 : 0;
  for (uint64_t divisor = 2 * n + 1; divisor <= last && divisor * divisor <= q; divisor += 2 * n) {
    if (q % divisor == 0) q /= found.emplace_back(divisor);
  }
  found.push_back(q);
  return found;
}

// Each factor is taken for a prime, and the result is then checked, so none needs a test.
std::optional<uint64_t> find_psi(size_t n, const LongModulus& q) {
  constexpr uint64_t kMostTries = 256;
  if (q.value() % (2 * n) != 1) return std::nullopt;
  uint64_t psi = 0;
  for (const uint64_t p : factors_of(n, q.value())) {
    uint64_t g = 2;
    while (g < kMostTries && q.pow(g, (p - 1) / 2) % p == 1) ++g;
    const uint64_t rest = q.value() / p;
    const uint64_t one = q.pow(rest, p - 1);  // It is 1 modulo p, and 0 modulo the rest.
    psi = q.tidy(psi + q.mul(one, q.pow(g, (p - 1) / (2 * n))));
  }
  return q.pow(psi, n) == q.value() - 1 ? std::optional(psi) : std::nullopt;
}

}  // namespace

std::optional<LongNtt> LongNtt::make(size_t n, LongModulus modulus, Wrap wrap) {
  const auto psi = n < kBlock * kBlock ? std::nullopt : find_psi(n, modulus);
  return psi ? std::optional(LongNtt(n, modulus, wrap, *psi)) : std::nullopt;
}

LongNtt::Factor LongNtt::factor(uint64_t w) const {
  const uint64_t q = modulus_.value();
  if (!is_float()) return {w, modulus_.fraction(w, 64)};
  const double centred = static_cast<double>(w) - static_cast<double>(w > q / 2 ? q : 0);
  return {std::bit_cast<uint64_t>(centred),
          std::bit_cast<uint64_t>(centred / static_cast<double>(q))};
}

LongNtt::LongNtt(size_t n, LongModulus modulus, Wrap wrap, uint64_t psi)
    : n_(n), modulus_(modulus) {
  const DefaultFloatingPoint mode;
  inverse_size_ = factor(modulus.value() - (modulus.value() - 1) / n);
  radix_ = factor(modulus.reduce(0 - modulus.value()));
  const size_t blocks = n / kBlock;
  for (size_t direction = 0; direction < 2; ++direction) {
    const uint64_t root = direction == 0 ? psi : modulus.pow(psi, 2 * n - 1);
    std::vector<uint64_t> powers{1};  // In the order of the tree.
    for (size_t level = 1; level < n; level *= 2) {
      const uint64_t step = modulus.pow(root, n / level / 2);
      for (size_t k = 0; k < level; ++k) powers.push_back(modulus.mul(powers[k], step));
    }
    const auto node = [&](size_t k) { return factor(powers[negacyclic_node(wrap, k)]); };
    for (size_t k = 0; k < blocks; ++k) trees_[direction].push_back(node(k));
    leaves_[direction].resize(2 * (kBlock - 1) * blocks);
    for (size_t block = 0; block < blocks; ++block) {
      for (size_t k = 1; k < kBlock; ++k) {
        const Factor w = node((blocks + block - 1) * std::bit_floor(k) + k);
        const size_t at = 2 * kBlock * (block / kBlock * (kBlock - 1) + k - 1) + block % kBlock;
        leaves_[direction][at] = w.value;
        leaves_[direction][at + kBlock] = w.quotient;
      }
    }
  }
}

}  // namespace latticework
