#include <malloc.h>

#include <algorithm>
#include <numbers>

#include "ring/packing.h"
#include "sampling/elementary.h"
#include "sampling/gaussian.h"
#include "sampling/gaussian_noise.h"
#include "sampling/noise.h"
#include "sampling/uniform.h"
#include "schemes/cp_abe/capsule.h"
#include "schemes/ntru_peks/peks.h"
#include "support.h"

namespace latticework::testing {
namespace {

TEST(Stream, IsChaCha20HoweverItIsRead) {
  const Seed zero;
  std::vector<uint8_t> whole(5000);
  Stream(zero).fill(whole);
  // The first bytes of the first two blocks for an all-zero key and nonce (RFC 8439, A.1).
  EXPECT_EQ(load_le<uint32_t>(whole.data()), 0xADE0B876U);
  EXPECT_EQ(load_le<uint32_t>(&whole[64]), 0xBEE7079FU);

  Stream stream(zero);
  size_t at = 0;
  for (const size_t size : {1U, 62U, 700U, 0U, 3U, 2048U, 511U}) {
    std::vector<uint8_t> piece(size);
    stream.fill(piece);
    EXPECT_TRUE(std::ranges::equal(piece, Bytes(whole).subspan(at, size)));
    EXPECT_EQ(stream.next<uint64_t>(), load_le<uint64_t>(&whole[at + size]));
    at += size + 8;
  }
  EXPECT_NE(Stream(zero, 1).next<uint64_t>(), load_le<uint64_t>(whole.data()));
}

TEST(Hash, SeparatesLabelsAndParts) {
  const Digest digest = hash("a", {bytes_of("bc"), bytes_of("d")});
  EXPECT_NE(digest, hash("a", {bytes_of("b"), bytes_of("cd")}));
  EXPECT_NE(digest, hash("ab", {bytes_of("c"), bytes_of("d")}));
  EXPECT_NE(digest, hash("a", {bytes_of("bc"), bytes_of("d"), {}}));
}

TEST(Uniform, TakesTheStreamsSmallEnoughWordsInOrder) {
  // 12289 is far below a power of two, so a quarter of its words are skipped.
  for (const Ring& ring : {Ring(2048, {16760833, 16736257}), Ring(1024, {134215681}),
                           Ring(512, {8383489}), Ring(1024, {12289})}) {
    Stream stream(seed_of("uniform"));
    Slots slots(ring.words());
    sample_uniform(ring, stream, slots);
    Stream again(seed_of("uniform"));
    for (size_t i = 0; i < slots.size();) {
      const uint32_t q = ring.modulus(i / ring.degree()).value();
      std::array<uint8_t, 4> bytes{};
      again.fill(MutableBytes(bytes).first(ring.residue_bytes()));
      const uint32_t word = load_le<uint32_t>(bytes.data()) % (1U << std::bit_width(q));
      if (word >= q) continue;
      ASSERT_EQ(slots[i++], word);
    }
  }
}

// Pairs of draws at several distances, so that any two that shared a coin would show.
double noise_score(Noise noise, const std::vector<double>& weights, size_t distance) {
  const Modulus q(16760833);
  Stream stream(seed_of("noise"));
  std::vector<uint32_t> draws(size_t{256} * 4001);
  sample_noise(noise, q, stream, draws);
  const size_t size = weights.size();
  const auto cell = [&](size_t i) { return q.add(draws[i], uint32_t(size / 2)); };
  std::vector<double> counts(size * size);
  std::vector<double> joint;
  for (const double a : weights) {
    for (const double b : weights) joint.push_back(a * b);
  }
  for (size_t i = 0; i + distance < draws.size(); ++i) {
    if (i / distance % 2 == 0) counts.at(cell(i) * size + cell(i + distance)) += 1;
  }
  return chi_squared_score(counts, joint);
}

TEST(Noise, HasItsDistributionAndIndependentDraws) {
  for (const size_t distance : {1U, 2U, 4U, 16U, 32U, 1024U, 2048U}) {
    EXPECT_LT(noise_score(Noise::kBinomial, {1, 4, 6, 4, 1}, distance), 4);
    EXPECT_LT(noise_score(Noise::kTernary, {1, 1, 1}, distance), 4);
  }
  EXPECT_GT(noise_score(Noise::kBinomial, {1, 4, 6.3, 4, 1}, 1), 10);  // The control.
}

template <typename Draw>
double gaussian_score(Draw draw, double centre, double sigma) {
  const auto first = static_cast<int64_t>(centre - 13 * sigma);
  std::vector<double> weights(static_cast<size_t>(26 * sigma));
  std::vector<double> counts(weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    weights[i] = std::exp(-std::pow((double(first) + double(i) - centre) / sigma, 2) / 2);
  }
  for (int i = 0; i < 500000; ++i) counts.at(static_cast<size_t>(draw() - first)) += 1;
  return chi_squared_score(counts, weights);
}

TEST(Gaussian, LeafDrawsFitForEveryCentreAndSigma) {
  Stream stream(seed_of("narrow"));
  for (const double sigma : {kMinLeafSigma, 1.55, kMaxNarrowSigma, 1.81, 3.6, 6.2, kMaxLeafSigma}) {
    for (const double centre : {0.0, 0.5, -0.5, -1234.27}) {
      const auto draw = [&] { return sample_leaf(stream, centre, 1 / sigma); };
      EXPECT_LT(gaussian_score(draw, centre, sigma), 4) << centre << " " << sigma;
    }
  }
  const auto draw = [&] { return sample_leaf(stream, 0.3, 1 / 1.5); };
  EXPECT_GT(gaussian_score(draw, 0.3, 1.53), 10);  // The controls.
  EXPECT_GT(gaussian_score(draw, 0.34, 1.5), 10);
}

TEST(Gaussian, ALastBitErrorAtAnIntegerCentreChangesNothing) {
  Stream one(seed_of("integer centre"));
  Stream other(seed_of("integer centre"));
  for (int i = 0; i < 10000; ++i) {
    ASSERT_EQ(sample_leaf(one, 7 - 1e-13, 0.7), sample_leaf(other, 7 + 1e-13, 0.7));
  }
}

template <typename Integer, typename Fill>
auto one_at_a_time(Fill fill) {
  return [fill, draws = std::vector<Integer>()]() mutable {
    if (draws.empty()) {
      draws.resize(33 * kGaussianRun);
      fill(draws);
    }
    const Integer draw = draws.back();
    draws.pop_back();
    return draw;
  };
}

TEST(GaussianNoise, DiscreteDrawsFit) {
  Stream stream(seed_of("discrete"));
  const auto draw = one_at_a_time<int32_t>(
      [&](auto& out) { sample_discrete_gaussian(stream, Width::kWide, out); });
  EXPECT_LT(gaussian_score(draw, 0, 6.4), 4);
  EXPECT_GT(gaussian_score(draw, 0, 6.55), 10);  // The controls.
  EXPECT_GT(gaussian_score(draw, 0.2, 6.4), 10);
  const auto narrow = one_at_a_time<int32_t>(
      [&](auto& out) { sample_discrete_gaussian(stream, Width::kNarrow, out); });
  EXPECT_LT(gaussian_score(narrow, 0, 3.2), 4);
}

TEST(GaussianNoise, RoundedDrawsFit) {
  Stream stream(seed_of("rounded"));
  const auto draw =
      one_at_a_time<int64_t>([&](auto& out) { sample_rounded_gaussian(stream, 50, out); });
  EXPECT_LT(gaussian_score(draw, 0, 50), 4);
  EXPECT_GT(gaussian_score(draw, 0, 52), 10);  // The control.
}

TEST(GaussianNoise, RoundedDrawsAreThoseOfLibm) {
  constexpr double kSigma = 0x1p46;
  std::vector<int64_t> draws(size_t{1} << 18);
  Stream stream(seed_of("libm"));
  sample_rounded_gaussian(stream, kSigma, draws);
  Stream coins(seed_of("libm"));
  for (size_t run = 0; run < draws.size(); run += kGaussianRun) {
    std::array<uint64_t, kGaussianRun> words{};
    for (uint64_t& word : words) word = coins.next<uint64_t>();
    for (size_t i = 0; i < 16; ++i) {
      const uint64_t turn = words[16 + i];
      const double u = (double(words[i]) + 0.5) * 0x1p-64;
      const double distance = kSigma * std::sqrt(-2 * std::log(u)) * (turn >> 53 & 1 ? -1 : 1);
      const double angle =
          ((double(turn << 12 >> 12) + 0.5) * 0x1p-52 - 0.5) * std::numbers::pi / 2;
      const size_t first = turn >> 52 & 1 ? 16 : 0;
      ASSERT_NEAR(double(draws[run + i + first]), distance * std::cos(angle), 0.75);
      ASSERT_NEAR(double(draws[run + i + 16 - first]), distance * std::sin(angle), 0.75);
    }
  }
}

TEST(Elementary, AgreesWithLibm) {
  for (int i = 0; i < 50000; ++i) {
    const double x = i * 0.004;
    ASSERT_NEAR(exp_of_minus(x).value() / std::exp(-x), 1, (x + 5) * 0x1p-52);
    for (const double u : {std::exp(-x - 1e-9), 1 - (i + 1) * 0x1p-50}) {
      ASSERT_NEAR(minus_log(u) / -std::log(u), 1, 0x1p-50);
    }
  }
}

TEST(Gaussian, WideDrawsFit) {
  Stream stream(seed_of("wide"));
  const auto draw = [&] { return sample_wide(stream, 105.8); };
  EXPECT_LT(gaussian_score(draw, 0, 105.8), 4);
  EXPECT_GT(gaussian_score(draw, 0, 111), 10);  // The control.
}

// While it lives, it looks for secrets in each block that this thread gives back to the heap.
class Wiping : public ::testing::Test {
 public:
  static void inspect(void* block) {
    if (current_ == nullptr || block == nullptr) return;
    for (Secret& secret : current_->secrets_) {
      if (secret.size == 0) break;
      secret.is_left |=
          memmem(block, malloc_usable_size(block), secret.start.data(), secret.size) != nullptr;
    }
  }

  template <typename Items>
  void watch(const char* name, const Items& items) {
    const auto bytes = std::as_bytes(std::span(items));
    Secret& secret = secrets_.at(count_++);
    secret = {.name = name, .size = std::min(bytes.size(), secret.start.size())};
    std::memcpy(secret.start.data(), bytes.data(), secret.size);
  }

 protected:
  void SetUp() override {
#ifdef LATTICEWORK_SANITIZED
    GTEST_SKIP() << "the sanitizer needs its own operator delete";
#endif
    current_ = this;
  }
  void TearDown() override { current_ = nullptr; }

  std::string left_behind() const {
    std::string names;
    for (const Secret& secret : secrets_)
      names += secret.is_left ? std::string(secret.name) + ";" : "";
    return names;
  }

  Scheduler watched_cpu();

 private:
  struct Secret {
    const char* name = nullptr;
    size_t size = 0;
    std::array<uint8_t, 128> start{};
    bool is_left = false;
  };

  static inline thread_local Wiping* current_ = nullptr;  // NOLINT(readability-identifier-naming)
  std::array<Secret, 128> secrets_;
  size_t count_ = 0;
};

// The CPU, with every key, transform and fold that passes through it taken for a secret.
class Watched final : public Backend {
 public:
  explicit Watched(Wiping& test) : test_(test) {}

  std::string description() const override { return "watched"; }
  size_t tile_rows(size_t bytes, size_t keys) const override { return cpu_.tile_rows(bytes, keys); }
  size_t tile_bytes() const override { return cpu_.tile_bytes(); }
  std::unique_ptr<Loaded> load(const Rows& rows) const override { return cpu_.load(rows); }
  std::unique_ptr<Keys> prepare(const KeySlots& keys) const override {
    test_.watch("a key", keys.key(0));
    return cpu_.prepare(keys);
  }

 private:
  std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                           const Near& near) const override {
    return cpu_.scan(stretches, keys, m, near);
  }
  void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
               MutableWords out) const override {
    cpu_.fold(rows, keys, sums, m, out);
    test_.watch("a fold", out);
  }
  void do_transform(const Ring& ring, Direction direction, MutableWords out) const override {
    test_.watch("a transform's input", out);
    cpu_.transform(ring, direction, out);
    test_.watch("a transform", out);
  }
  void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const override {
    cpu_.multiply_add(ring, a, b, sum);
  }
  void do_transform(const AnyRing&, Direction, Words, MutableWords) const override { FAIL(); }
  void do_convolve(const LongRing&, Longs, Longs, MutableLongs) const override { FAIL(); }
  void do_convolve(const AnyRing&, Words, Words, MutableWords) const override { FAIL(); }

  Wiping& test_;
  const Backend& cpu_ = devices::choose("cpu").required[0]->backend();
};

Scheduler Wiping::watched_cpu() {
  return {alone(std::make_shared<Device>("watched", std::make_shared<Watched>(*this))), 1};
}

TEST_F(Wiping, EachOwnerOfSecretsDoesItAndAPlainVectorDoesNot) {
  Stream stream(seed_of("owners"));
  const auto fill_end = [&](const char* name, MutableBytes memory) {
    stream.fill(memory.last(32));
    watch(name, memory.last(32));
  };
  {
    SecretVector<uint32_t> words(1000);
    SecretPage page;
    std::vector<uint8_t> plain(1000);
    fill_end("words", {reinterpret_cast<uint8_t*>(words.data()), 4 * words.size()});
    fill_end("page", {page.data(), SecretPage::kBytes});
    fill_end("seed", std::make_unique<Seed>()->span());
    fill_end("plain", plain);
  }
  EXPECT_EQ(left_behind(), "plain;");
}

TEST_F(Wiping, PeksLeavesNoSecretOnTheHeap) {
  using namespace ntru_peks;
  for (const char* name : {"paper-512", "packed-2048"}) {
    const Parameters& set = parameters(name);
    const Ring& ring = set.ring();
    const Seed seed = seed_of(name);
    const SecretKey key = SecretKey::generate(set, seed);
    watch("f", key.basis().f);
    watch("G", key.basis().big_g);

    const std::array<std::string_view, 1> keywords{"urgent"};
    Slots hashed(ring.words());
    SecretVector<uint8_t> packed(ring.packed_bytes());
    key.public_key().hash_keyword(keywords[0], hashed);
    pack(ring, hashed, packed);
    watch("a keyword's hash", hashed);
    watch("a keyword's packed hash", packed);

    // The noise that no back end sees.
    Stream coins(seed);
    if (set.is_packed()) {
      SecretVector<int32_t> small(ring.degree());
      SecretVector<int64_t> y(kScanDigits);
      for (const char* noise : {"r", "e1"}) {
        sample_discrete_gaussian(coins, Width::kNarrow, small);
        watch(noise, small);
      }
      sample_rounded_gaussian(coins, static_cast<double>(ring.q()) / 512, y);
      watch("y", y);
    } else {
      for (const size_t words : {ring.words(), ring.words(), kMessageBits}) {
        Slots noise(words);
        sample_noise(set.noise, ring.modulus(0), coins, noise);
        watch("r, e1 or e2", noise);
      }
    }

    const Scheduler scheduler = watched_cpu();
    const std::array<size_t, 1> sizes{1};
    std::vector<uint8_t> slots(set.slot_bytes());
    std::vector<uint8_t> targets(set.extent(sizes).targets * set.target_bytes());
    std::vector<uint8_t> rest(set.rest_bytes());
    Encryptor(key.public_key()).encrypt(scheduler, keywords, sizes, seed, {slots, targets, rest});
    const Ciphertexts batch(set, {slots, targets, rest});
    const Trapdoor trapdoor = key.trapdoor(keywords[0]);
    EXPECT_EQ(find(scheduler, std::array{&trapdoor}, std::array{&batch}).size(), 1U);
  }
  EXPECT_EQ(left_behind(), "");
}

TEST_F(Wiping, CpAbeLeavesNoSecretOnTheHeap) {
  using namespace cp_abe;
  {
    const Scheduler scheduler = watched_cpu();
    const Seed seed = seed_of("wiping");
    const MasterKey master = MasterKey::generate(Schema(std::array{2U}), seed);
    const AttributeKey key = master.issue(scheduler, std::array{0U}, seed);
    const Message message(seed.span());
    const std::array<uint8_t, 1> clause{0b01};
    std::vector<uint8_t> body((kFixedParts + kBlockParts) * kPartBytes + kMessageBits);
    const Seed session = encapsulate(scheduler, *master.public_key(), {}, clause, message, body);
    watch("the message", message.span());
    watch("the session key", session.span());
    const auto opened = decapsulate(scheduler, std::vector<Request>{{&key, {{}, clause, body}}});
    EXPECT_EQ(opened[0].status, Opened::Status::kOpened);
  }
  EXPECT_EQ(left_behind(), "");
}

}  // namespace
}  // namespace latticework::testing

#ifndef LATTICEWORK_SANITIZED
// These serve the whole program. The standard library's operator new takes its memory from malloc.
[[gnu::noinline]] void operator delete(void* block) noexcept {
  latticework::testing::Wiping::inspect(block);
  std::free(block);  // NOLINT(clang-analyzer-unix.MismatchedDeallocator)
}
void operator delete(void* block, size_t /*bytes*/) noexcept { operator delete(block); }
void operator delete(void* block, std::align_val_t /*step*/) noexcept { operator delete(block); }
#endif
