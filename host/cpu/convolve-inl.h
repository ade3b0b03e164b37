// Transforms and convolutions of an `AnyRing`. A group of polynomials goes from its coefficients to
// those of its product while it is in cache, and its slots are never put in order.
#if defined(LATTICEWORK_CPU_CONVOLVE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LATTICEWORK_CPU_CONVOLVE_INL_H
#undef LATTICEWORK_CPU_CONVOLVE_INL_H
#else
#define LATTICEWORK_CPU_CONVOLVE_INL_H
#endif

#include "cpu/block_convolver-inl.h"
#include "cpu/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace latticework::cpu::HWY_NAMESPACE {

// Multiplies groups of any words by an operand and a constant, modulo one prime.
template <template <typename> class Layout, typename Arithmetic>
class Convolver {
 public:
  // `slots` is working memory for one group.
  Convolver(const BasicNtt<Arithmetic>& ntt, uint32_t constant, uint32_t* slots)
      : layout_{ntt}, slots_(slots), operand_(layout_.words()) {
    const Arithmetic& q = ntt.modulus();
    const uint32_t radix = q.reduce(uint64_t{1} << 32);  // The slot-wise product divides by it.
    scale_ = q.factor(q.mul(q.mul(constant, radix), ntt.inverse_size()));
  }

  void set_operand(const uint32_t* b) {
    uint32_t* other = operand_.data();
    forward_any(layout_, b, slots_, other);
    const LanesOf<Arithmetic> p(layout_.ntt.modulus());
    const Factors scale = factors(scale_);
    const size_t words = layout_.words();
    for (size_t i = 0; i < words; i += kLanes) {
      store(other + i, p.reduced(p.mul_lazy(load(other + i), scale)));
    }
  }

  // Meanwhile it prefetches what follows `a` and `out`.
  void multiply(const uint32_t* a, uint32_t* out) {
    uint32_t* slots = slots_;
    forward_any(layout_, a, out, slots);
    const LanesOf<Arithmetic> p(layout_.ntt.modulus());
    const uint32_t* other = operand_.data();
    const size_t words = layout_.words();
    constexpr size_t kLineWords = kCacheLineBytes / sizeof(uint32_t);
    for (size_t line = 0; line < words; line += kLineWords) {
      prefetch(reinterpret_cast<uintptr_t>(a + line) + words * sizeof *a);
      prefetch(reinterpret_cast<uintptr_t>(out + line) + words * sizeof *a);
      for (size_t i = line; i < line + kLineWords; i += kLanes) {
        store(slots + i, p.mul_montgomery(load(slots + i), load(other + i)));
      }
    }
    layout_.inverse(slots, out);
  }

 private:
  Layout<Arithmetic> layout_;
  uint32_t* slots_;
  SecretVector<uint32_t> operand_;
  Factor scale_{};
};

// The same for a modulus with no NTT.
template <template <typename> class Layout>
class CrtConvolver {
 public:
  CrtConvolver(const Crt& crt, AnyModulus modulus, size_t words, uint32_t* slots)
      : crt_(crt), modulus_(modulus), reduced_(words), scaled_(crt.primes() * words) {
    for (size_t prime = 0; prime < crt.primes(); ++prime) {
      convolvers_.emplace_back(crt.ntt(prime), crt.scale(prime), slots);
    }
  }

  void set_operand(const uint32_t* b) {
    reduce(b);
    for (auto& convolver : convolvers_) convolver.set_operand(reduced_.data());
  }

  void multiply(const uint32_t* a, uint32_t* out) {
    reduce(a);
    for (size_t prime = 0; prime < convolvers_.size(); ++prime) {
      convolvers_[prime].multiply(reduced_.data(), &scaled_[prime * reduced_.size()]);
    }
    crt_.combine(scaled_, {out, reduced_.size()});
  }

 private:
  void reduce(const uint32_t* from) {
    const AnyModulus modulus = modulus_;
    if (std::has_single_bit(modulus.value())) {
      for (uint32_t& word : reduced_) word = *from++ & (modulus.value() - 1);
    } else {
      for (uint32_t& word : reduced_) word = modulus.reduce(*from++);
    }
  }

  const Crt& crt_;
  AnyModulus modulus_;
  SecretVector<uint32_t> reduced_;
  SecretVector<uint32_t> scaled_;
  std::vector<Convolver<Layout, Modulus>> convolvers_;
};

// `b` has one group, or as many as `a`.
template <typename AnyConvolver, typename Word>
void convolve_groups(AnyConvolver convolver, size_t words, std::span<const Word> a,
                     std::span<const Word> b, std::span<Word> out) {
  for (size_t at = 0; at < a.size(); at += words) {
    if (at < b.size()) convolver.set_operand(&b[at]);
    convolver.multiply(&a[at], &out[at]);
  }
}

template <template <typename> class Layout>
void convolve_in(const AnyRing& ring, size_t words, Words a, Words b, MutableWords out) {
  SecretVector<uint32_t> slots(words);
  if (const Crt* crt = std::get_if<Crt>(&ring.method())) {
    convolve_groups(CrtConvolver<Layout>(*crt, ring.modulus(), words, slots.data()), words, a, b,
                    out);
  } else if (const Ntt* ntt = std::get_if<Ntt>(&ring.method())) {
    convolve_groups(Convolver<Layout, Modulus>(*ntt, 1, slots.data()), words, a, b, out);
  } else {
    const auto& wide = std::get<WideNtt>(ring.method());
    convolve_groups(Convolver<Layout, WideModulus>(wide, 1, slots.data()), words, a, b, out);
  }
}

template <template <typename> class Layout, typename Arithmetic>
void transform_groups(Layout<Arithmetic> layout, Direction direction, Words a, MutableWords out) {
  const LanesOf<Arithmetic> p(layout.ntt.modulus());
  const Factors one = factors(layout.ntt.modulus().factor(1));
  SecretVector<uint32_t> slots(layout.words());
  for (size_t at = 0; at < a.size(); at += slots.size()) {
    if (direction == Direction::kInverse) {
      inverse_transform(layout, &a[at], slots.data(), &out[at]);
      continue;
    }
    forward_any(layout, &a[at], &out[at], slots.data());
    layout.template reorder<Direction::kForward>(
        slots.data(), &out[at], [&](Vec x) HWY_ATTR { return p.reduced(p.mul_lazy(x, one)); });
  }
}

template <template <typename> class Layout>
void transform_in(const AnyRing& ring, Direction direction, Words a, MutableWords out) {
  if (const Ntt* ntt = std::get_if<Ntt>(&ring.method())) {
    transform_groups(Layout<Modulus>{*ntt}, direction, a, out);
  } else {
    transform_groups(Layout<WideModulus>{std::get<WideNtt>(ring.method())}, direction, a, out);
  }
}

inline bool is_square(size_t n) { return n >= kLanes * kLanes; }

// Short polynomials that do not fill a last group go to the scalar kernels.
inline size_t whole_groups(size_t n, size_t words) { return words - words % (kLanes * n); }

// Calls `in_groups` and `alone`, each with its part of a batch of short polynomials.
template <typename Word, typename InGroups, typename Alone>
void convolve_short(size_t n, std::span<const Word> a, std::span<const Word> b, std::span<Word> out,
                    InGroups in_groups, Alone alone) {
  const bool is_shared = b.size() == n;
  std::vector<Word> copies;
  while (is_shared && copies.size() < kLanes * n) copies.insert(copies.end(), b.begin(), b.end());
  const size_t whole = whole_groups(n, a.size());
  in_groups(a.first(whole), is_shared ? copies : b, out);
  alone(a.subspan(whole), is_shared ? b : b.subspan(whole), out.subspan(whole));
}

inline void transform_any(const AnyRing& ring, Direction direction, Words a, MutableWords out) {
  if (is_square(ring.degree())) {
    transform_in<Square>(ring, direction, a, out);
    return;
  }
  const size_t whole = whole_groups(ring.degree(), a.size());
  transform_in<SideBySide>(ring, direction, a.first(whole), out);
  scalar_kernels().transform_any(ring, direction, a.subspan(whole), out.subspan(whole));
}

inline void convolve(const AnyRing& ring, Words a, Words b, MutableWords out) {
  const size_t n = ring.degree();
  const Ntt* ntt = std::get_if<Ntt>(&ring.method());
  if (ntt != nullptr && BlockConvolver::suits(*ntt)) {
    SecretVector<uint32_t> work(n);
    convolve_groups(BlockConvolver(*ntt, work.data()), n, a, b, out);
    return;
  }
  if (is_square(n)) {
    convolve_in<Square>(ring, n, a, b, out);
    return;
  }
  convolve_short(
      n, a, b, out, [&](auto... parts) { convolve_in<SideBySide>(ring, kLanes * n, parts...); },
      [&](auto... parts) { scalar_kernels().convolve(ring, parts...); });
}

}  // namespace latticework::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
