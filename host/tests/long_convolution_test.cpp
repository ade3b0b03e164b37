// Every back end's convolutions with moduli of two words, against NTL's.
#include <NTL/ZZ.h>

#include <cfenv>

#include "support.h"

namespace latticework::testing {
namespace {

using Numbers = std::vector<uint64_t>;

constexpr uint64_t kAbeModulus = uint64_t{16760833} * 16736257;
// Each is 1 mod 2^17: the first above 2^32, one on each side of 2^50, and the last below 2^62.
constexpr std::array<uint64_t, 4> kLongPrimes{4296540161, 1125899903827969, 1125899908022273,
                                              4611686018425815041};
constexpr std::array<uint64_t, 5> kLongOthers{uint64_t{1} << 32, (uint64_t{1} << 32) + 1,
                                              (uint64_t{1} << 53) - 111, LongModulus::kMost - 1,
                                              LongModulus::kMost};

Numbers random_numbers(size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  Numbers numbers(count);
  for (uint64_t& number : numbers) number = random();
  return numbers;
}

NTL::ZZ big(uint64_t x) { return NTL::ZZFromBytes(reinterpret_cast<unsigned char*>(&x), sizeof x); }

class LongConvolutionTest : public OnEveryBackend {
 protected:
  // In place, which is the harder case.
  bool equals_ntl(size_t n, uint64_t modulus, Wrap wrap, Numbers a, const Numbers& b) {
    const auto ring = LongRing::get(n, modulus, wrap);
    Numbers expected(a.size());
    devices::choose("reference").required[0]->backend().convolve(*ring, a, b, expected);
    backend_->convolve(*ring, a, b, a);
    return a == expected;
  }
};

TEST(LongRing, KnowsWhichModuliHaveAnNtt) {
  for (const uint64_t q : kLongPrimes) EXPECT_NE(LongRing::get(1024, q)->ntt(), nullptr) << q;
  for (const uint64_t m : kLongOthers) EXPECT_EQ(LongRing::get(1024, m)->ntt(), nullptr) << m;
  EXPECT_NE(LongRing::get(4096, kAbeModulus)->ntt(), nullptr);
  EXPECT_EQ(LongRing::get(8192, kAbeModulus)->ntt(), nullptr);
  EXPECT_EQ(LongRing::get(64, uint64_t{786433} * 786433)->ntt(), nullptr);
  EXPECT_THROW(LongRing::get(16, UINT32_MAX), InputError);
  EXPECT_THROW(LongRing::get(16, LongModulus::kMost + 1), InputError);
  EXPECT_THROW(LongRing::get(48, kAbeModulus), InputError);
}

TEST(LongModulus, EqualsNtlOnEveryType) {
  for (const uint64_t m :
       {kLongOthers[0], kLongOthers[1], kAbeModulus, kLongOthers[3], kLongOthers[4]}) {
    const LongModulus modulus(m);
    Numbers numbers = random_numbers(1000, m);
    numbers.insert(numbers.end(), {0, m - 1, m, 0 - m, UINT64_MAX, uint64_t{1} << 63});
    for (const uint64_t x : numbers) {
      const uint64_t rest = modulus.reduce(x);
      ASSERT_EQ(rest, x % m);
      ASSERT_EQ(big(modulus.reduce(int64_t(x))), (big(x) - (big(x >> 63) << 64)) % big(m));
      ASSERT_EQ(modulus.reduce(int8_t(x)), (m + int8_t(x)) % m);
      ASSERT_EQ(big(modulus.mul(rest, x)), big(x) * big(x) % big(m));
      ASSERT_EQ(big(modulus.fraction(rest, 64)), (big(rest) << 64) / big(m));
    }
  }
}

TEST_P(LongConvolutionTest, EqualsNtlForEveryKindOfModulus) {
  Numbers moduli{kAbeModulus};
  moduli.insert(moduli.end(), kLongPrimes.begin(), kLongPrimes.end());
  moduli.insert(moduli.end(), kLongOthers.begin(), kLongOthers.end());
  for (const uint64_t m : moduli) {
    for (const size_t n : {16U, 64U, 512U}) {
      const size_t count = n == 512 ? 3 : 19;
      const Numbers a = random_numbers(count * n, m);
      for (const Wrap wrap : {Wrap::kNegacyclic, Wrap::kCyclic}) {
        const size_t others = (wrap == Wrap::kCyclic) == (m % 3 == 1) ? 1 : count;
        ASSERT_TRUE(equals_ntl(n, m, wrap, a, random_numbers(others * n, n))) << n << ", " << m;
      }
    }
  }
}

TEST_P(LongConvolutionTest, EqualsNtlAtEveryDegree) {
  const size_t most = device_->is_gpu() ? 8192 : 65536;  // Its transforms have tests of their own.
  for (size_t n = 32; n <= most; n *= 2) {
    for (const uint64_t m : {kLongPrimes[1], kLongPrimes[3], LongModulus::kMost}) {
      if (n > 8192 && n < 65536 && m != kLongPrimes[1]) continue;
      const Numbers a = random_numbers(n, m);
      ASSERT_TRUE(equals_ntl(n, m, Wrap::kNegacyclic, a, random_numbers(n, n))) << n << ", " << m;
    }
  }
}

// Constant operands give the largest sums, and those near m/2 the largest doubles.
TEST_P(LongConvolutionTest, IsExactOnTheWorstOperandsAtEveryWidth) {
  Numbers moduli(kLongPrimes.begin(), kLongPrimes.end());
  for (const int bits : {39, 40, 54, 55, 62}) moduli.push_back((uint64_t{1} << bits) - 1);
  for (const uint64_t m : moduli) {
    Numbers a;
    for (const uint64_t x : {m - 1, m / 2, m / 2 + 1, UINT64_MAX}) a.insert(a.end(), 256, x);
    for (const Wrap wrap : {Wrap::kNegacyclic, Wrap::kCyclic}) {
      ASSERT_TRUE(equals_ntl(256, m, wrap, a, a)) << m;
    }
  }
}

#ifdef FE_UPWARD
TEST_P(LongConvolutionTest, IgnoresTheCallersRounding) {
  const auto ring = LongRing::get(512, kLongPrimes[1]);
  const Numbers a = random_numbers(4096, 1);
  Numbers expected(a.size());
  Numbers found(a.size());
  scalar().convolve(*ring, a, a, expected);
  if (device_->name() == "cpu") std::fesetround(FE_UPWARD);  // Only its kernels use doubles.
  backend_->convolve(*ring, a, a, found);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(found, expected);
}
#endif

INSTANTIATE_TEST_SUITE_P(All, LongConvolutionTest, every_backend(), OnEveryBackend::name);

}  // namespace
}  // namespace latticework::testing
