// Every back end's convolutions and transforms against NTL's, and those against the definitions.
#include "schemes/convolution/convolution.h"

#include <NTL/lzz_p.h>

#include "support.h"

namespace latticework::testing {
namespace {

using Polynomials = std::vector<uint32_t>;

// Each is 1 mod 2^17: a small one, one of 27 bits, the last below 2^30, and three above.
constexpr std::array<uint32_t, 6> kPrimes{786433,     132120577,  1073479681,
                                          1073872897, 2013265921, 4293918721};
// They need from one to three primes or limbs. The last two are prime, but have no NTT.
constexpr std::array<uint32_t, 11> kOthers{
    2, 3, 256, 8193, 1 << 20, 1 << 27, 1U << 31, 3000001, UINT32_MAX, 4294967291, 3329};

const Backend& ntl() { return devices::choose("reference").required[0]->backend(); }

Polynomials random_words(size_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  Polynomials words(count);
  for (uint32_t& word : words) word = static_cast<uint32_t>(random());
  return words;
}

Polynomials product(const Backend& backend, size_t n, uint32_t modulus, Words a, Words b) {
  Polynomials out(a.size(), UINT32_MAX);
  backend.convolve(*AnyRing::get(n, modulus), a, b, out);
  return out;
}

std::vector<uint32_t> every_modulus() {
  std::vector<uint32_t> moduli(kPrimes.begin(), kPrimes.end());
  moduli.insert(moduli.end(), kOthers.begin(), kOthers.end());
  return moduli;
}

TEST(AnyRing, KnowsWhichModuliHaveAnNtt) {
  for (const uint32_t q : kPrimes) EXPECT_TRUE(AnyRing::get(65536, q)->has_ntt()) << q;
  for (const uint32_t m : kOthers) EXPECT_FALSE(AnyRing::get(256, m)->has_ntt()) << m;
  EXPECT_TRUE(AnyRing::get(128, 3329)->has_ntt());
  EXPECT_FALSE(AnyRing::get(16, 97 * 97)->has_ntt());
  EXPECT_THROW(AnyRing::get(256, 3329)->require_ntt(), InputError);
  for (const size_t n : {0U, 8U, 48U, 131072U}) EXPECT_THROW(AnyRing::get(n, 97), InputError);
  EXPECT_THROW(AnyRing::get(16, 1), InputError);
}

TEST(AnyModulus, ReducesEveryType) {
  std::mt19937_64 random(5);
  for (const uint32_t m : every_modulus()) {
    const AnyModulus modulus(m);
    const auto positive = [m](int64_t x) { return static_cast<uint32_t>((x % m + m) % m); };
    std::vector<uint64_t> words{0, m - 1, m, UINT32_MAX, 1U << 31, UINT64_MAX, uint64_t{1} << 63};
    for (int i = 0; i < 1000; ++i) words.push_back(random() >> random() % 64);
    for (const uint64_t x : words) {
      ASSERT_EQ(modulus.reduce(x), x % m);
      ASSERT_EQ(modulus.reduce(uint32_t(x)), uint32_t(x) % m);
      ASSERT_EQ(modulus.reduce(int32_t(x)), positive(int32_t(x)));
      ASSERT_EQ(modulus.reduce(int64_t(x)), positive(int64_t(x)));
      ASSERT_EQ(modulus.reduce(int64_t(0 - x)), positive(int64_t(0 - x)));
    }
  }
}

using ConvolutionTest = OnEveryBackend;

TEST_P(ConvolutionTest, EqualsNtlAndASchoolbookProductForEveryKindOfModulus) {
  for (const uint32_t m : every_modulus()) {
    for (const size_t n : {16U, 32U, 128U, 512U}) {
      const size_t count = n == 16 ? 291 : n == 512 ? 9 : 35;  // Ragged, for vectors and blocks.
      const Polynomials a = random_words(count * n, m);
      for (const size_t others : {size_t{1}, count}) {
        const Polynomials b = random_words(others * n, n);
        const Polynomials found = product(*backend_, n, m, a, b);
        ASSERT_EQ(found, product(ntl(), n, m, a, b)) << "n " << n << ", modulus " << m;
        ASSERT_EQ(found[count * n - 3], schoolbook(Words(a).last(n), Words(b).last(n), n - 3, m));
      }
    }
  }
}

TEST_P(ConvolutionTest, EqualsNtlAtEveryDegreeAndInPlace) {
  for (size_t n = 16; n <= 65536; n *= 2) {
    for (const uint32_t m : {kPrimes[2], kPrimes[5], uint32_t{1} << 27}) {
      Polynomials a = random_words(2 * n, m);
      const Polynomials b = random_words((std::countr_zero(n) % 2 + 1) * n, n);
      const Polynomials expected = product(ntl(), n, m, a, b);
      backend_->convolve(*AnyRing::get(n, m), a, b, a);
      ASSERT_EQ(a, expected) << "n " << n << ", modulus " << m;
    }
  }
}

// Below 2^27 the CPU leaves out most reductions, so the largest such prime has the least room.
TEST_P(ConvolutionTest, EqualsNtlForPrimesThatLeaveSpareBits) {
  for (size_t n = 16; n <= 32768; n *= 2) {
    uint32_t largest = (1U << 27) + 1;
    while (!is_ntt_prime(n, largest -= static_cast<uint32_t>(2 * n))) {
    }
    for (const uint32_t q : {largest, n <= 128 ? 257U : n <= 2048 ? 12289U : 65537U}) {
      Polynomials a = random_words(3 * n, q);
      std::fill_n(a.begin(), n, UINT32_MAX);
      const Polynomials b = random_words((std::countr_zero(n) % 2 * 2 + 1) * n, n);
      const Polynomials expected = product(ntl(), n, q, a, b);
      backend_->convolve(*AnyRing::get(n, q), a, b, a);
      ASSERT_EQ(a, expected) << "n " << n << ", modulus " << q;
    }
  }
}

// Constant operands x and y give x y (2j + 2 - n): the largest sums of either sign. Residues near
// m/2 are the largest when centred, and the last two have the largest limbs.
TEST_P(ConvolutionTest, IsExactOnTheWorstOperands) {
  for (const size_t n : {1024U, 65536U}) {
    for (const uint32_t m : every_modulus()) {
      if (n == 65536 && m != UINT32_MAX && m != kPrimes[5] && m != 1 << 20) continue;
      const std::array<uint32_t, 5> values{m - 1, m / 2, UINT32_MAX, 0x7FDFFBFF % m,
                                           0x7FFF7FFF % m};
      Polynomials a;
      for (const uint32_t x : values) a.insert(a.end(), n, x);
      const Polynomials found = product(*backend_, n, m, a, a);
      for (size_t i = 0; i < found.size(); ++i) {
        const uint64_t square = uint64_t{a[i]} * a[i] % m;
        const uint64_t times = (2 * (i % n) + 2 + n * (m - uint64_t{1})) % m;
        ASSERT_EQ(found[i], square * times % m) << "n " << n << ", modulus " << m << ", at " << i;
      }
    }
  }
}

// On each side of every size where a method could take one more prime or limb.
TEST_P(ConvolutionTest, IsExactAtEveryWidthOfModulus) {
  for (int bits = 2; bits < 32; ++bits) {
    for (const uint32_t m : {1U << bits, 3U << (bits - 1)}) {
      Polynomials a(256, m - 1);
      a.insert(a.end(), 256, m / 2);
      ASSERT_EQ(product(*backend_, 256, m, a, a), product(ntl(), 256, m, a, a)) << m;
    }
  }
}

TEST_P(ConvolutionTest, TransformsAnyWordsToValuesAtOddPowersOfPsi) {
  for (size_t n = 16; n <= 65536; n *= 2) {
    for (const uint64_t q : {n == 16 ? 97 : kPrimes[1], kPrimes[3], kPrimes[5]}) {
      const auto ring = AnyRing::get(n, static_cast<uint32_t>(q));
      Polynomials words = random_words(n <= 256 ? 19 * n : n <= 8192 ? 3 * n : n, q);
      std::fill_n(words.begin(), n / 2, UINT32_MAX);
      Polynomials found(words.size());
      Polynomials expected(words.size());
      const bool has_ntl = sizeof(long) == 8 || q < Modulus::kLimit;
      if (!has_ntl && backend_.get() == &ntl()) {
        ASSERT_THROW(ntl().transform(*ring, Direction::kForward, words, found), DeviceError);
        continue;
      }
      for (const Direction direction : {Direction::kInverse, Direction::kForward}) {
        backend_->transform(*ring, direction, words, found);
        if (!has_ntl) continue;
        ntl().transform(*ring, direction, words, expected);
        ASSERT_EQ(found, expected) << "n " << n << ", q " << q;
      }
      backend_->transform(*ring, Direction::kInverse, found, expected);
      for (size_t i = 0; i < words.size(); ++i) ASSERT_EQ(expected[i], words[i] % q);
      uint64_t g = 2;
      while (power(g, (q - 1) / 2, q) != q - 1) ++g;
      const uint64_t point = power(g, (q - 1) / (2 * n) * 11, q);
      uint64_t value = 0;
      for (size_t j = n; j-- > 0;) value = (value * point + words[j]) % q;
      ASSERT_EQ(found[5], value);
    }
  }
}

TEST_P(ConvolutionTest, ReducesArraysOfAnyStrideInTiles) {
  constexpr size_t kN = 1024;
  constexpr size_t kRows = 600;  // Over a CPU's tile.
  constexpr uint32_t kQ = 12289;
  const Polynomials memory = random_words(kRows * kN, 6);
  // The odd halves of the words, signed, with the rows in reverse.
  const IntegerArray a{reinterpret_cast<const uint8_t*>(&memory[(kRows - 1) * kN]) + 2,
                       kRows,
                       kN,
                       -4 * ptrdiff_t{kN},
                       4,
                       2,
                       true};
  Polynomials plain;
  for (size_t i = 0; i < memory.size(); ++i) {
    plain.push_back(int16_t(memory[(kRows - 1 - i / kN) * kN + i % kN] >> 16) + 3 * kQ);
  }
  const Scheduler scheduler(alone(device_), 2);
  Polynomials out(plain.size());
  convolution::convolve(scheduler, kQ, a, a.slice(7, 1), out);
  EXPECT_EQ(out, product(ntl(), kN, kQ, plain, Words(plain).subspan(7 * kN, kN)));
  EXPECT_THROW(convolution::convolve(scheduler, kQ, a, a.slice(0, 2), out), InputError);
  EXPECT_NO_THROW(convolution::convolve(scheduler, kQ, a.slice(0, 0), a.slice(0, 1), {}));
}

TEST_P(ConvolutionTest, CyclicProductsEqualNtlAndTheDefinition) {
  for (const size_t n : {16U, 128U, 1024U, 8192U}) {
    for (const uint32_t m : {kPrimes[1], kPrimes[2], kPrimes[5], 3329U, 1U << 20, UINT32_MAX}) {
      const auto ring = AnyRing::get(n, m, Wrap::kCyclic);
      const size_t count = n <= 128 ? 19 : 2;
      Polynomials a = random_words(count * n, m);
      std::fill_n(a.begin(), n, m - 1);
      for (const Words b : {Words(a), Words(a).last(n)}) {
        Polynomials found(a.size());
        Polynomials expected(a.size());
        backend_->convolve(*ring, a, b, found);
        ntl().convolve(*ring, a, b, expected);
        ASSERT_EQ(found, expected) << "n " << n << ", modulus " << m;
        const Words last = Words(a).last(n);
        uint64_t sum = 0;
        for (size_t i = 0; i < n; ++i) sum += uint64_t{last[i]} * last[(n + 5 - i) % n] % m;
        ASSERT_EQ(Words(found).last(n)[5], sum % m);
      }
    }
  }
}

TEST(Reference, LeavesTheCallersModulusInNtl) {
  const NTL::zz_pPush own(101);
  const Polynomials a = random_words(16, 1);
  for (const uint32_t modulus : {kPrimes[0], kOthers[3]}) product(ntl(), 16, modulus, a, a);
  EXPECT_EQ(NTL::zz_p::modulus(), 101);
}

INSTANTIATE_TEST_SUITE_P(All, ConvolutionTest, every_backend(), OnEveryBackend::name);

}  // namespace
}  // namespace latticework::testing
