// The scheduler with GPUs beside the CPU. Each test runs with the CPU's kernels posing as GPUs, so
// that it runs everywhere, and again on the CUDA back end.
#include <thread>

#include "devices/self_test.h"
#include "planted_index.h"
#include "schemes/convolution/convolution.h"

namespace latticework::testing {
namespace {

// Passes each call on, between two hooks.
class Tampered final : public Backend {
 public:
  explicit Tampered(std::shared_ptr<const Backend> inner) : inner_(std::move(inner)) {}

  std::function<void(std::string_view call)> before = [](std::string_view) {};
  std::string_view lies_in;  // The call whose result is changed.

  std::string description() const override { return "tampered"; }
  size_t tile_rows(size_t, size_t) const override { return 2 * PlantedIndex::kPieceRows; }
  size_t tile_bytes() const override { return 1 << 16; }
  std::unique_ptr<Loaded> load(const Rows& rows) const override {
    before("load");
    return inner_->load(rows);
  }
  std::unique_ptr<Keys> prepare(const KeySlots& keys) const override {
    return inner_->prepare(keys);
  }

 private:
  std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                           const Near& near) const override {
    before("scan");
    std::vector<Hit> hits = inner_->scan(stretches, keys, m, near);
    const char* kind = keys.slots().count == 1 ? "one key" : "many keys";
    if (lies_in == (near.ball_radius != 0 ? "sieve" : kind)) hits.pop_back();
    return hits;
  }
  void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
               MutableWords out) const override {
    inner_->fold(rows, keys, sums, m, out);
    out.back() += lies_in == "fold";
  }
  void do_transform(const Ring& ring, Direction direction, MutableWords out) const override {
    inner_->transform(ring, direction, out);
    out.back() += lies_in == "transform";
  }
  void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const override {
    inner_->multiply_add(ring, a, b, sum);
    sum.back() += lies_in == "multiply-add";
  }
  void do_transform(const AnyRing& ring, Direction direction, Words a,
                    MutableWords out) const override {
    inner_->transform(ring, direction, a, out);
  }
  void do_convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const override {
    inner_->convolve(ring, a, b, out);
  }
  void do_convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const override {
    inner_->convolve(ring, a, b, out);
    out.back() += lies_in == "convolution";
    before("convolve");  // After it has written over its input.
  }

  std::shared_ptr<const Backend> inner_;
};

class TeamTest : public OnEveryBackend {
 protected:
  static constexpr size_t kRows = 3 * PlantedIndex::kPieceRows + 100;

  void SetUp() override {
    if (GetParam() == std::string("cuda")) {
      OnEveryBackend::SetUp();
    } else {
      backend_ = {cpu_, &cpu_->backend()};
    }
  }

  std::shared_ptr<Device> gpu(const char* name, uint64_t budget_bytes = UINT64_MAX) {
    tampered_ = std::make_shared<Tampered>(backend_);
    return std::make_shared<Device>(name, tampered_, Device::Kind::kGpu, budget_bytes);
  }

  // The last GPU that was made throws from each such call after the first `good`.
  template <typename Failure>
  void fail(std::string_view call, int good = 0) {
    tampered_->before = [call, left = std::make_shared<std::atomic<int>>(good)](auto name) {
      if (name == call && (*left)-- <= 0) throw Failure("the test broke it");
    };
  }

  Team automatic(const Devices& gpus, bool is_eager = true) const {
    return {{cpu_}, [gpus](uint64_t, bool, const Warn&) { return gpus; }, is_eager};
  }

  Scheduler scheduler(const Team& team) {
    report_ = std::make_shared<Report>();
    return {team, 2, {{}, [this](const std::string& text) { warnings_.push_back(text); }, report_}};
  }

  // Scans the index and checks the answer, and that each row was counted once.
  WorkByDevice search(const Team& team, size_t keys = 1) {
    EXPECT_TRUE(
        index_.is_found_by(scheduler(team), {index_.rows(), residence_.get(), {}}, 0, keys));
    uint64_t rows = 0;
    for (const auto& [name, work] : report_->totals()) rows += work.items;
    EXPECT_EQ(rows, kRows);
    return report_->totals();
  }

  std::shared_ptr<Device> cpu_ = devices::choose("cpu").required[0];
  PlantedIndex index_{kRows};
  std::unique_ptr<Residence> residence_ = std::make_unique<Residence>();
  std::shared_ptr<Tampered> tampered_;
  std::shared_ptr<Report> report_;
  std::vector<std::string> warnings_;
};

TEST_P(TeamTest, TwoGpusShareAPassWithTheCpuAndKeepWhatTheyTook) {
  const Team team = automatic({gpu("a"), gpu("b")});
  WorkByDevice first = search(team);
  EXPECT_EQ(first.size(), 3U);
  WorkByDevice second = search(team);
  for (const char* name : {"a", "b"}) {
    EXPECT_EQ(first[name].resident_items, 0U);
    EXPECT_GT(second[name].resident_items, 0U);
  }
  EXPECT_TRUE(warnings_.empty());
}

TEST_P(TeamTest, WhatIsOverTheBudgetIsStreamedAndTheBudgetComesBack) {
  const auto small = gpu("a", PlantedIndex::kPieceBytes * 3 / 2);
  std::atomic<int> loads = 0;
  tampered_->before = [&loads](std::string_view call) { loads += call == "load"; };
  search(alone(small));
  EXPECT_EQ(loads.exchange(0), 4);
  EXPECT_EQ(search(alone(small))["a"].resident_items, PlantedIndex::kPieceRows + 100);
  EXPECT_EQ(loads, 2);
  EXPECT_EQ(small->resident_bytes(), PlantedIndex::kPieceBytes + uint64_t{100} * 3104);
  residence_.reset();
  EXPECT_EQ(small->resident_bytes(), 0U);
}

TEST_P(TeamTest, AHelperTakesRowsOnlyWhereItGains) {
  const Team roomy = automatic({gpu("a")}, false);
  EXPECT_FALSE(search(roomy).contains("a"));  // One key, and the rows may never be read again.
  EXPECT_TRUE(search(roomy).contains("a"));
  const Team full = automatic({gpu("b", 0)}, false);
  EXPECT_FALSE(search(full).contains("b"));
  EXPECT_TRUE(search(full, 4).contains("b"));
}

TEST_P(TeamTest, AHelperTakesNoMoreItemsThanItCanMoveWhileTheCpuWorks) {
  const Scheduler both(automatic({gpu("a")}, false), 16);
  const auto largest_tile = [&](ItemCost cost) {
    std::atomic<size_t> largest = 0;
    both.share(1000, cost, [&](const Backend& backend, Range tile) {
      if (&backend == tampered_.get() && tile.size() > largest) largest = tile.size();
    });
    return largest.load();
  };
  EXPECT_EQ(largest_tile({.bytes = 64, .computing = 4, .moving = 4}), 0U);
  // Each of the GPU's two threads is as quick as two of the CPU's sixteen.
  EXPECT_EQ(largest_tile({.bytes = 64, .computing = 8, .moving = 4}), 100U);
}

TEST_P(TeamTest, OutOfMemoryGivesTilesBackAndRetiresNothing) {
  for (const char* call : {"load", "scan"}) {
    const auto device = gpu("a");
    fail<DeviceOutOfMemory>(call);
    EXPECT_FALSE(search(automatic({device})).contains("a"));
    EXPECT_THROW(search(alone(device)), DeviceOutOfMemory);
    fail<DeviceOutOfMemory>("nothing");
    EXPECT_TRUE(search(automatic({device})).contains("a"));
    residence_ = std::make_unique<Residence>();
    EXPECT_EQ(device->resident_bytes(), 0U);
  }
  EXPECT_TRUE(warnings_.empty());
}

TEST_P(TeamTest, AnErrorThatIsNoFaultIsToldOnceAndRetiresNothing) {
  const auto device = gpu("a");
  fail<DeviceError>("scan");
  for (int i = 0; i < 2; ++i) EXPECT_FALSE(search(automatic({device})).contains("a"));
  fail<DeviceError>("nothing");
  EXPECT_TRUE(search(automatic({device})).contains("a"));
  EXPECT_EQ(warnings_,
            std::vector<std::string>{"the test broke it; the other devices do that work"});
}

TEST_P(TeamTest, AFaultInMidBatchRetiresAHelperWithOneWarning) {
  const auto device = gpu("a");
  scheduler(alone(device)).make_resident({index_.rows(), residence_.get(), {}});
  fail<DeviceFault>("scan", 1);
  EXPECT_TRUE(search(automatic({device})).contains("cpu"));
  EXPECT_FALSE(search(automatic({device})).contains("a"));
  EXPECT_EQ(warnings_, std::vector<std::string>{"the test broke it; going on without it"});
}

TEST_P(TeamTest, ADeviceThatWasNamedIsNeverReplaced) {
  const auto sound = gpu("a");
  const auto device = gpu("b");
  fail<DeviceFault>("scan");
  EXPECT_THROW(search({{sound, device}, {}}), DeviceFault);
  fail<DeviceFault>("nothing");
  EXPECT_THROW(search(alone(device)), DeviceFault);
  EXPECT_THROW(scheduler(alone(device)).for_each_tile(1, 1, [](auto&&...) {}), DeviceFault);
  search(alone(sound));
  EXPECT_TRUE(warnings_.empty());
}

TEST_P(TeamTest, DamageIsNotTakenForADevicesFault) {
  const Table table{index_.rows(), residence_.get(), [](Range range) {
                      if (range.end == kRows) throw FormatError("damaged");
                    }};
  const auto device = gpu("a");
  EXPECT_THROW(index_.is_found_by(scheduler(automatic({device})), table), FormatError);
  EXPECT_FALSE(device->is_retired());
}

TEST_P(TeamTest, APollStopsEveryDevice) {
  const Scheduler stopped(automatic({gpu("a")}), 2, {[] { throw Error("stop"); }, {}, {}});
  EXPECT_THROW(stopped.share(SIZE_MAX / 8, {4}, [](auto&&...) {}), Error);
}

TEST_P(TeamTest, TheCallerGoesOnPollingWhenItsOwnDeviceHasLeft) {
  std::atomic<bool> has_left = false;
  std::atomic<bool> is_cpu_at_work = false;
  const auto poll = [&has_left, polls = 0]() mutable {
    if (has_left && ++polls > 1) throw Error("stop");
  };
  const auto work = [&](const Backend& backend, Range) {
    if (&backend != tampered_.get()) {
      is_cpu_at_work = true;
      return;
    }
    while (!is_cpu_at_work) std::this_thread::yield();
    has_left = true;
    throw DeviceOutOfMemory("full");
  };
  const Scheduler endless(automatic({gpu("a")}), 1, {poll, {}, {}});
  EXPECT_THROW(endless.share(size_t{1} << 31, {2 << 20}, work), Error);
}

TEST_P(TeamTest, ConcurrentCallersEachGetTheirOwnAnswer) {
  const Team team = automatic({gpu("a", PlantedIndex::kPieceBytes), gpu("b")});
  fail<DeviceFault>("scan", 2);
  const auto caller = [&](size_t key) {
    const Table table{index_.rows(), key == 0 ? nullptr : residence_.get(), {}};
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(index_.is_found_by(Scheduler(team, 2), table, key));
  };
  std::vector<std::jthread> callers;
  for (const size_t key : {0U, 1U, 2U, 3U}) callers.emplace_back(caller, key);
}

TEST_P(TeamTest, AConvolutionSurvivesAFaultAfterItsOutputWasWritten) {
  const Ring ring(256, {12289});
  std::mt19937_64 random(7);
  const auto words = random_polynomials(ring, 3000, random);
  const IntegerArray a{reinterpret_cast<const uint8_t*>(words.data()), 3000, 256, 1024, 4, 4, true};
  std::vector<uint32_t> expected(words.size());
  convolution::convolve(scheduler(alone(cpu_)), 12289, a, a, expected);
  const auto device = gpu("a");
  fail<DeviceFault>("convolve", 1);
  std::vector<uint32_t> found(words.size());
  convolution::convolve(scheduler(automatic({device})), 12289, a, a, found);
  EXPECT_EQ(found, expected);
  EXPECT_EQ(report_->totals()["a"].items, 64U);
  EXPECT_EQ(warnings_.size(), 1U);
}

TEST_P(TeamTest, TheSelfTestCatchesAWrongAnswerFromAnyKernel) {
  Tampered tampered(backend_);
  EXPECT_NO_THROW(devices::self_test(tampered, "a"));
  for (const char* call :
       {"one key", "many keys", "sieve", "fold", "transform", "multiply-add", "convolution"}) {
    tampered.lies_in = call;
    EXPECT_THROW(devices::self_test(tampered, "a"), DeviceFault) << call;
  }
}

INSTANTIATE_TEST_SUITE_P(All, TeamTest, ::testing::Values("pretend", "cuda"), OnEveryBackend::name);

}  // namespace
}  // namespace latticework::testing
