// Two arithmetics on lanes of 64 bits, with the same functions, for the transforms of a `LongNtt`.
#if defined(LATTICEWORK_CPU_LONG_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LATTICEWORK_CPU_LONG_LANES_INL_H
#undef LATTICEWORK_CPU_LONG_LANES_INL_H
#else
#define LATTICEWORK_CPU_LONG_LANES_INL_H
#endif

#include "cpu/lanes-inl.h"
#include "ring/long_ntt.h"

HWY_BEFORE_NAMESPACE();
namespace latticework::cpu::HWY_NAMESPACE {

inline constexpr size_t kLongLanes = kLanes / 2;

HWY_INLINE Wide load(const uint64_t* from) { return hn::LoadU(WideTag(), from); }
HWY_INLINE void store(uint64_t* to, Wide x) { hn::StoreU(x, WideTag(), to); }
HWY_INLINE Wide splat_long(uint64_t x) { return hn::Set(WideTag(), x); }

// `LongNtt::Factor` for each lane.
struct LongFactors {
  Wide value;
  Wide quotient;
};

HWY_INLINE LongFactors factors(LongNtt::Factor w) {
  return {splat_long(w.value), splat_long(w.quotient)};
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_ARCH_ARM_A64
// For q < 2^50. Values are signed integers held in doubles, and fused operations keep them exact.
// Sizes below are in units of q. Needs: rounding to nearest.
class FloatModuli {
 public:
  HWY_INLINE explicit FloatModuli(const LongNtt& ntt)
      : whole_(splat_long(ntt.modulus().value())),
        q_(hn::Set(Tag(), static_cast<double>(ntt.modulus().value()))),
        reciprocal_(hn::Set(Tag(), 1 / static_cast<double>(ntt.modulus().value()))) {}

  // From any number to at most 1.51. Each half becomes the low bits of a power of two.
  HWY_INLINE Wide admit(Wide x) const {
    const Real high = with_exponent(hn::ShiftRight<32>(x), 0x1p84);
    const Real low = with_exponent(hn::And(x, splat_long(UINT32_MAX)), 0x1p52);
    return bits(hn::Add(real(tame(bits(high))), low));
  }

  // To at most 0.51.
  HWY_INLINE Wide tame(Wide x) const {
    return bits(hn::NegMulAdd(nearest(real(x), reciprocal_), q_, real(x)));
  }

  // x w, for x at most 4. The quotient is then off by at most 1/8, so the result is at most 0.625.
  // The rounded product and its error are both integers, and so each step is exact.
  HWY_INLINE Wide mul(Wide x, LongFactors w) const {
    const Real product = hn::Mul(real(x), real(w.value));
    const Real error = hn::MulSub(real(x), real(w.value), product);
    return bits(hn::Add(hn::NegMulAdd(nearest(real(x), real(w.quotient)), q_, product), error));
  }

  // Its quotient has two roundings, so `mul` takes at most 2.4 with it, and gives at most 0.65.
  HWY_INLINE LongFactors as_factor(Wide x) const {
    const Wide value = tame(x);
    return {value, bits(hn::Mul(real(value), reciprocal_))};
  }

  HWY_INLINE void forward(LongFactors w, Wide& x, Wide& y) const {
    const Real product = real(mul(y, w));
    y = bits(hn::Sub(real(x), product));
    x = bits(hn::Add(real(x), product));
  }
  HWY_INLINE void inverse(LongFactors w, Wide& x, Wide& y) const {
    const Real difference = hn::Sub(real(x), real(y));
    x = bits(hn::Add(real(x), real(y)));
    y = mul(bits(difference), w);
  }

  // From less than 1 to an integer in [0, q).
  HWY_INLINE Wide residue(Wide x) const {
    const Real shift = hn::Set(Tag(), kRounder);
    const Wide integer = hn::Sub(bits(hn::Add(real(x), shift)), bits(shift));
    const auto sign = hn::BroadcastSignBit(hn::BitCast(hn::RebindToSigned<WideTag>(), integer));
    return hn::Add(integer, hn::And(hn::BitCast(WideTag(), sign), whole_));
  }

 private:
  using Tag = hn::Repartition<double, WideTag>;
  using Real = hn::Vec<Tag>;

  static constexpr double kRounder = 0x1.8p52;  // A sum with it has no bits after the point.

  static HWY_INLINE Real real(Wide x) { return hn::BitCast(Tag(), x); }
  static HWY_INLINE Wide bits(Real x) { return hn::BitCast(WideTag(), x); }
  static HWY_INLINE Real with_exponent(Wide x, double power) {
    return hn::Sub(real(hn::Or(x, bits(hn::Set(Tag(), power)))), hn::Set(Tag(), power));
  }
  // Needs: the product is below 2^51 in size.
  static HWY_INLINE Real nearest(Real x, Real y) {
    return hn::Sub(hn::MulAdd(x, y, hn::Set(Tag(), kRounder)), hn::Set(Tag(), kRounder));
  }

  Wide whole_;
  Real q_;
  Real reciprocal_;
};
#endif

#if HWY_TARGET == HWY_AVX3  // Elsewhere, products and minima of 64 bits are slower than the CRT.
// For q < 2^62, by Harvey's butterflies. Forward values are below 4q, and inverse ones below 2q.
class LongModuli {
 public:
  HWY_INLINE explicit LongModuli(const LongNtt& ntt)
      : q_(splat_long(ntt.modulus().value())),
        twice_q_(hn::Add(q_, q_)),
        reciprocal_(splat_long(ntt.modulus().reciprocal())),
        minus_inverse_(splat_long(ntt.minus_inverse())),
        radix_(factors(ntt.radix())) {}

  // As `LongModulus::reduce` begins.
  HWY_INLINE Wide admit(Wide x) const {
    return hn::Sub(x, hn::Mul(hn::ShiftRight<32>(low_product(high(x), reciprocal_)), q_));
  }

  static HWY_INLINE Wide tame(Wide x) { return x; }

  // x w, below 2q, for any x. The quotient leaves out its carries, and so is short by at most
  // three.
  HWY_INLINE Wide mul(Wide x, LongFactors w) const {
    const Wide upper = high(x);
    const Wide middle = hn::Add(hn::ShiftRight<32>(low_product(upper, w.quotient)),
                                hn::ShiftRight<32>(low_product(x, high(w.quotient))));
    const Wide quotient = hn::Add(low_product(upper, high(w.quotient)), middle);
    return under(hn::Sub(hn::Mul(x, w.value), hn::Mul(quotient, q_)), twice_q_);
  }

  // w 2^64 is its quotient times q plus a rest, so modulo 2^64 the quotient is -rest/q.
  HWY_INLINE LongFactors as_factor(Wide x) const {
    return {residue(x), hn::Mul(residue(mul(x, radix_)), minus_inverse_)};
  }

  HWY_INLINE void forward(LongFactors w, Wide& x, Wide& y) const {
    const Wide small = under(x, twice_q_);
    const Wide product = mul(y, w);
    x = hn::Add(small, product);
    y = hn::Sub(hn::Add(small, twice_q_), product);
  }
  HWY_INLINE void inverse(LongFactors w, Wide& x, Wide& y) const {
    const Wide difference = hn::Sub(hn::Add(x, twice_q_), y);
    x = under(hn::Add(x, y), twice_q_);
    y = mul(difference, w);
  }

  HWY_INLINE Wide residue(Wide x) const { return under(x, q_); }

 private:
  static HWY_INLINE Vec halves(Wide x) { return hn::BitCast(Tag(), x); }
  // Only its low half counts.
  static HWY_INLINE Wide high(Wide x) { return hn::BitCast(WideTag(), odd_lanes(halves(x))); }
  static HWY_INLINE Wide low_product(Wide x, Wide y) { return hn::MulEven(halves(x), halves(y)); }
  static HWY_INLINE Wide under(Wide x, Wide bound) { return hn::Min(x, hn::Sub(x, bound)); }

  Wide q_;
  Wide twice_q_;
  Wide reciprocal_;
  Wide minus_inverse_;
  LongFactors radix_;
};
#endif

}  // namespace latticework::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
