// Convolutions of a `LongRing`: by its own transform where the CPU has the arithmetic for that, and
// otherwise by the 32-bit ones of its CRT.
#if defined(LATTICEWORK_CPU_LONG_CONVOLVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LATTICEWORK_CPU_LONG_CONVOLVE_INL_H
#undef LATTICEWORK_CPU_LONG_CONVOLVE_INL_H
#else
#define LATTICEWORK_CPU_LONG_CONVOLVE_INL_H
#endif

#include "cpu/convolve-inl.h"
#include "cpu/long_lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace latticework::cpu::HWY_NAMESPACE {

// Multiplies polynomials of any numbers by an operand. Passes of up to three levels lead down to
// the blocks. One more turns each vector of blocks on its side, and does the last three levels, the
// product and the first three inverse levels without leaving the registers.
template <typename Field>
class LongConvolver {
 public:
  explicit LongConvolver(const LongNtt& ntt)
      : ntt_(ntt), work_(ntt.size()), operand_(2 * ntt.size()) {}

  HWY_NOINLINE void set_operand(const uint64_t* b) {
    transform<Direction::kForward>(b, work_.data());
    const Field field(ntt_);
    const LongFactors scale = factors(ntt_.inverse_size());
    uint64_t* to = operand_.data();
    for (size_t block = 0; block < ntt_.size() / kBlock; block += kLongLanes) {
      Wide x[kBlock];
      load_slots(field, block, x);
#pragma GCC unroll 8
      for (const Wide slot : x) {
        const LongFactors w = field.as_factor(field.mul(slot, scale));
        store(to, w.value);
        store(to + kLongLanes, w.quotient);
        to += 2 * kLongLanes;
      }
    }
  }

  // Meanwhile it prefetches `out`, and what follows `a`.
  HWY_NOINLINE void multiply(const uint64_t* a, uint64_t* out) {
    transform<Direction::kForward>(a, work_.data());
    const Field field(ntt_);
    const size_t n = ntt_.size();
    const uint64_t* other = operand_.data();
    for (size_t block = 0; block < n / kBlock; block += kLongLanes) {
      Wide x[kBlock];
      load_slots(field, block, x);
#pragma GCC unroll 8
      for (size_t i = 0; i < kLongLanes; ++i) {
        prefetch(reinterpret_cast<uintptr_t>(a + (block + i) * kBlock) + n * sizeof *a);
        prefetch(reinterpret_cast<uintptr_t>(out + (block + i) * kBlock));
      }
#pragma GCC unroll 8
      for (Wide& slot : x) {
        slot = field.mul(slot, {load(other), load(other + kLongLanes)});
        other += 2 * kLongLanes;
      }
      butterflies<Direction::kInverse, 3>(field, x, leaves_of(Direction::kInverse, block));
      rotate<std::countr_zero(kLongLanes)>(x);
      uint64_t* to = &work_[block * kBlock];
#pragma GCC unroll 8
      for (size_t i = 0; i < kBlock; ++i) store(to + i * kLongLanes, x[i]);
    }
    transform<Direction::kInverse>(work_.data(), out);
  }

 private:
  static constexpr size_t kBlock = LongNtt::kBlock;

  // Rotates each element's index to the right by so many bits.
  template <int kBits>
  static HWY_INLINE void rotate(Wide (&x)[kBlock]) {
#pragma GCC unroll 3
    for (int round = 0; round < kBits; ++round) {
      Wide y[kBlock];
#pragma GCC unroll 4
      for (size_t i = 0; i < kBlock / 2; ++i) {
        y[i] = hn::ConcatEven(WideTag(), x[2 * i + 1], x[2 * i]);
        y[kBlock / 2 + i] = hn::ConcatOdd(WideTag(), x[2 * i + 1], x[2 * i]);
      }
#pragma GCC unroll 8
      for (size_t i = 0; i < kBlock; ++i) x[i] = y[i];
    }
  }

  struct Leaves {
    const uint64_t* first;

    HWY_INLINE LongFactors operator()(size_t level, size_t i) const {
      const uint64_t* at = first + 2 * kBlock * ((size_t{1} << level) + i - 1);
      return {load(at), load(at + kBlock)};
    }
  };

  struct Subtree {
    const LongNtt::Factor* tree;
    size_t root;

    HWY_INLINE LongFactors operator()(size_t level, size_t i) const {
      return factors(tree[(root << level) + i]);
    }
  };

  HWY_INLINE Leaves leaves_of(Direction direction, size_t block) const {
    return {ntt_.leaves(direction) + 2 * (kBlock - 1) * (block - block % kBlock) + block % kBlock};
  }

  HWY_INLINE void load_slots(const Field& field, size_t block, Wide (&x)[kBlock]) const {
    const uint64_t* from = &work_[block * kBlock];
#pragma GCC unroll 8
    for (size_t i = 0; i < kBlock; ++i) x[i] = load(from + i * kLongLanes);
    rotate<3>(x);
    butterflies<Direction::kForward, 3>(field, x, leaves_of(Direction::kForward, block));
  }

  // Doubles need `tame`. Forward, a result is x[0] and three products, which is at most 2.4, and
  // no factor is then above 3.7. Inverse values come and go at most 0.65, and no factor is
  // above 3.2.
  template <Direction kDirection, size_t kLevels, typename Tree>
  static HWY_INLINE void butterflies(const Field& field, Wide (&x)[1 << kLevels], Tree tree) {
    constexpr bool kIsForward = kDirection == Direction::kForward;
    constexpr size_t kHalf = size_t{1} << (kLevels - 1);
#pragma GCC unroll 3
    for (size_t done = 0; done < kLevels; ++done) {
      const size_t level = kIsForward ? done : kLevels - 1 - done;
      const size_t half = kHalf >> level;
      if (done == (kIsForward ? 0 : 2)) x[0] = field.tame(x[0]);
#pragma GCC unroll 4
      for (size_t i = 0; i < kHalf; ++i) {
        const size_t top = i / half * 2 * half + i % half;
        if constexpr (kIsForward) {
          field.forward(tree(level, i / half), x[top], x[top + half]);
        } else {
          field.inverse(tree(level, i / half), x[top], x[top + half]);
          if (level == 0) x[top] = field.tame(x[top]);
        }
      }
    }
  }

  // The levels above the blocks, through `work_`. The inverse is not scaled.
  template <Direction kDirection>
  HWY_INLINE void transform(const uint64_t* from, uint64_t* to) {
    const auto levels = static_cast<size_t>(std::countr_zero(ntt_.size() / kBlock));
    for (size_t done = 0; done < levels;) {
      const size_t left = levels - done;
      const size_t now = left == 4 ? 2 : std::min<size_t>(left, 3);
      const size_t nodes = size_t{1} << (kDirection == Direction::kForward ? done : left - now);
      const auto run = now == 3     ? nodes == 1 ? &LongConvolver::pass<kDirection, 3, true>
                                                 : &LongConvolver::pass<kDirection, 3, false>
                       : nodes == 1 ? &LongConvolver::pass<kDirection, 2, true>
                                    : &LongConvolver::pass<kDirection, 2, false>;
      (this->*run)(from, now == left ? to : work_.data(), nodes);
      done += now;
      from = work_.data();
    }
  }

  // At the top, the forward pass takes any numbers, and the inverse one gives residues.
  template <Direction kDirection, size_t kLevels, bool kIsTop>
  HWY_NOINLINE void pass(const uint64_t* from, uint64_t* to, size_t nodes) const {
    constexpr bool kIsForward = kDirection == Direction::kForward;
    constexpr size_t kRadix = size_t{1} << kLevels;
    const Field field(ntt_);
    const LongNtt::Factor* tree = ntt_.tree(kDirection);
    const size_t step = ntt_.size() >> (std::countr_zero(nodes) + kLevels);
    for (size_t node = 0; node < nodes; ++node) {
      for (size_t at = node * kRadix * step, end = at + step; at < end; at += kLongLanes) {
        Wide x[kRadix];
#pragma GCC unroll 8
        for (size_t i = 0; i < kRadix; ++i) {
          x[i] = load(from + at + i * step);
          if (kIsTop && kIsForward) x[i] = field.admit(x[i]);
        }
        butterflies<kDirection, kLevels>(field, x, Subtree{tree, nodes + node});
#pragma GCC unroll 8
        for (size_t i = 0; i < kRadix; ++i) {
          store(to + at + i * step, kIsTop && !kIsForward ? field.residue(x[i]) : x[i]);
        }
      }
    }
  }

  const LongNtt& ntt_;
  SecretVector<uint64_t> work_;
  SecretVector<uint64_t> operand_;  // For each vector of slots, its values and its quotients.
};

// The same by the CRT, for groups of polynomials.
template <template <typename> class Layout>
class LongCrtConvolver {
 public:
  LongCrtConvolver(const LongCrt& crt, size_t words)
      : crt_(crt), slots_(words), parts_(crt.primes() * words) {
    for (size_t prime = 0; prime < crt.primes(); ++prime) {
      convolvers_.emplace_back(crt.ntt(prime), crt.scale(prime), slots_.data());
    }
  }

  void set_operand(const uint64_t* b) {
    crt_.split({b, slots_.size()}, parts_);
    for (size_t prime = 0; prime < convolvers_.size(); ++prime) {
      convolvers_[prime].set_operand(part(prime));
    }
  }

  void multiply(const uint64_t* a, uint64_t* out) {
    crt_.split({a, slots_.size()}, parts_);
    for (size_t prime = 0; prime < convolvers_.size(); ++prime) {
      convolvers_[prime].multiply(part(prime), part(prime));
    }
    crt_.combine(parts_, {out, slots_.size()});
  }

 private:
  uint32_t* part(size_t prime) { return &parts_[prime * slots_.size()]; }

  const LongCrt& crt_;
  SecretVector<uint32_t> slots_;
  SecretVector<uint32_t> parts_;
  std::vector<Convolver<Layout, Modulus>> convolvers_;
};

inline void convolve_long(const LongRing& ring, Longs a, Longs b, MutableLongs out) {
  const size_t n = ring.degree();
  [[maybe_unused]] const LongNtt* ntt = ring.ntt();
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
  if (ntt != nullptr && ntt->is_float()) {
    const DefaultFloatingPoint mode;
    convolve_groups(LongConvolver<FloatModuli>(*ntt), n, a, b, out);
    return;
  }
#endif
#if HWY_TARGET == HWY_AVX3
  if (ntt != nullptr) {
    convolve_groups(LongConvolver<LongModuli>(*ntt), n, a, b, out);
    return;
  }
#endif
  if (is_square(n)) {
    convolve_groups(LongCrtConvolver<Square>(ring.crt(), n), n, a, b, out);
    return;
  }
  convolve_short(
      n, a, b, out,
      [&](Longs x, Longs y, MutableLongs z) {
        convolve_groups(LongCrtConvolver<SideBySide>(ring.crt(), kLanes * n), kLanes * n, x, y, z);
      },
      [&](auto... parts) { scalar_kernels().convolve_long(ring, parts...); });
}

}  // namespace latticework::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
