// Z_m[x] / (x^n +- 1) for any modulus that fits in a word: the ring of a batched convolution.
#pragma once

#include <memory>
#include <variant>

#include "ring/crt.h"

namespace latticework {

class AnyRing {
 public:
  using Word = uint32_t;

  static constexpr size_t kMinDegree = 16;
  static constexpr size_t kMaxDegree = 65536;

  // The last few rings are kept. Throws InputError unless n is a power of two within the limits,
  // and the modulus is at least 2.
  static std::shared_ptr<const AnyRing> get(size_t n, uint32_t modulus,
                                            Wrap wrap = Wrap::kNegacyclic);
  static void check_degree(size_t n);

  size_t degree() const { return n_; }
  const AnyModulus& modulus() const { return modulus_; }
  Wrap wrap() const { return wrap_; }

  // How a CPU multiplies. A prime that is 1 mod 2n has an NTT of its own.
  using Method = std::variant<Ntt, WideNtt, Crt>;
  const Method& method() const { return method_; }
  bool has_ntt() const { return !std::holds_alternative<Crt>(method_); }
  // Throws InputError, with the reason, if it has none.
  void require_ntt() const;

  // Calls `use` with the `Ntt` or `WideNtt`. Needs: has_ntt().
  template <typename Use>
  auto with_ntt(Use use) const {
    const Ntt* narrow = std::get_if<Ntt>(&method_);
    return narrow != nullptr ? use(*narrow) : use(std::get<WideNtt>(method_));
  }

 private:
  AnyRing(size_t n, uint32_t modulus, Wrap wrap);

  size_t n_;
  AnyModulus modulus_;
  Wrap wrap_;
  Method method_;
};

}  // namespace latticework
