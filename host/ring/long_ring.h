// `AnyRing` for a modulus from 2^32 to 2^62. It has products, and no transforms.
#pragma once

#include <memory>

#include "ring/long_crt.h"
#include "ring/long_ntt.h"

namespace latticework {

class LongRing {
 public:
  using Word = uint64_t;

  // The last few rings are kept. Throws InputError unless n and the modulus are within the limits.
  static std::shared_ptr<const LongRing> get(size_t n, uint64_t modulus,
                                             Wrap wrap = Wrap::kNegacyclic);

  size_t degree() const { return crt_.ntt(0).size(); }
  const LongModulus& modulus() const { return crt_.constants().modulus; }
  Wrap wrap() const { return crt_.ntt(0).wrap(); }

  // Every back end can multiply by this.
  const LongCrt& crt() const { return crt_; }
  // A quicker way for some CPUs, or null if the modulus has none.
  const LongNtt* ntt() const { return ntt_ ? &*ntt_ : nullptr; }

 private:
  LongRing(size_t n, LongModulus modulus, Wrap wrap)
      : crt_(n, modulus, wrap), ntt_(LongNtt::make(n, modulus, wrap)) {}

  LongCrt crt_;
  std::optional<LongNtt> ntt_;
};

}  // namespace latticework
