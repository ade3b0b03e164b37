#include "lab.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "devices/devices.h"
#include "devices/gpus.h"
#include "disturbance.h"

namespace latticework::bench {
namespace {

constexpr double kLeastSampleSeconds = 0.002;
constexpr double kLongestMatchedSeconds = 0.1;
constexpr size_t kSingleSamples = 5;  // Times the repeats.
constexpr size_t kReferenceBytes = 40 << 20;
constexpr size_t kInterpretedBytes = 256 << 10;

std::string now() {
  const std::time_t seconds = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&seconds, &parts))};
}

}  // namespace

void check(bool is_right, const std::string& what) {
  if (!is_right) throw Error("wrong answer: " + what);
}

double time_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

Lab::Lab(Options options) : options_(std::move(options)) {
  options_.is_emulated |= !emulator().empty();
  const uint64_t asked = uint64_t{options_.memory_mb} * 1'000'000;
  budget_bytes_ = std::min<uint64_t>(asked == 0 ? available_bytes() / 2 : asked, SIZE_MAX / 4);
  const auto add = [this](const std::string& name) {
    for (const auto& device : devices::choose(name).required) {
      if (std::ranges::find(devices_, device) == devices_.end()) devices_.push_back(device);
    }
  };
  for (const std::string& name : options_.devices) {
    if (name != "cpu" && name != "reference" && !name.starts_with("cuda")) {
      throw InputError("--device takes cpu, reference or cuda[:N], not '" + name + "'");
    }
    add(name);
  }
  if (!devices_.empty()) return;
  add("cpu");
  add("reference");
  try {
    add("cuda");
  } catch (const DeviceError& error) {
    skip("cuda", error.what());
  }
}

Lab::~Lab() = default;

void Lab::begin(const std::string& study) { std::cerr << "Measuring " << (study_ = study) << '\n'; }

void Lab::skip(const std::string& what, const std::string& why) {
  std::cerr << "skipped " << what << ": " << why << '\n';
  skipped_.push_back({{"what", what}, {"why", why}});
}

Rig Lab::cpu(size_t threads) { return {devices::choose("cpu").required.front(), threads}; }

std::vector<Rig> Lab::rigs(bool all_threads) const {
  std::vector<Rig> found;
  const size_t most = options_.threads.back();
  for (const auto& device : devices_) {
    found.push_back({device, device->is_gpu() ? most : 1});
    if (all_threads && most > 1 && found.back().is_cpu()) found.push_back({device, most});
  }
  return found;
}

size_t Lab::fitting(size_t count, size_t item_bytes, const std::string& what) {
  const auto most = static_cast<size_t>(std::max<uint64_t>(1, budget_bytes_ / item_bytes));
  if (count > most) {
    skip(study_ + " at " + std::to_string(count) + " " + what,
         "the memory holds " + std::to_string(most) + ", which stands in");
  }
  return std::min(count, most);
}

Sweep Lab::fitting(const Sweep& sweep, size_t item_bytes, const std::string& what) {
  Sweep kept;
  for (const size_t count : sweep) {
    const size_t fits = fitting(count, item_bytes, what);
    if (kept.empty() || kept.back() != fits) kept.push_back(fits);
  }
  return kept;
}

size_t Lab::bearable(const Rig& rig, size_t count, size_t item_bytes) const {
  size_t bytes = rig.is_reference() ? kReferenceBytes : SIZE_MAX;
  if (rig.device->is_gpu()) {  // The rest is for results and yardsticks.
    bytes = static_cast<size_t>(std::min<uint64_t>(bytes, rig.device->budget_bytes() / 4));
  }
  if (is_emulated(*rig.device)) bytes = kInterpretedBytes;
  // The reference back end keeps a copy that is three times as large.
  if (rig.is_reference()) bytes = static_cast<size_t>(std::min<uint64_t>(bytes, budget_bytes_ / 8));
  return std::min(count, std::max<size_t>(1, bytes / item_bytes));
}

bool Lab::is_emulated(const Device& device) const {
  return options_.is_emulated || (device.is_gpu() && are_gpus_emulated());
}

void Lab::measure(const Rig& rig, const Label& label, const Timed& operation,
                  std::vector<Timed> yardsticks, bool is_single) {
  std::vector<Timed> sides = std::move(yardsticks);
  sides.insert(sides.begin(), operation);
  const bool is_interpreted = is_emulated(*rig.device);
  const size_t rounds = is_interpreted ? 1 : options_.repeats * (is_single ? kSingleSamples : 1);
  std::vector<size_t> calls(sides.size(), 1);
  double span = kLeastSampleSeconds;
  for (size_t i = 0; i < sides.size() && !is_interpreted; ++i) {
    sides[i].action();
    // On a busy machine a short run is likelier to be lucky, so all sides run about as long.
    const double seconds = std::max(time_of(sides[i].action), 1e-8);
    if (i == 0) span = std::clamp(seconds, kLeastSampleSeconds, kLongestMatchedSeconds);
    if (i > 0 || !is_single)
      calls[i] = static_cast<size_t>(std::max(1.0, std::round(span / seconds)));
  }
  std::vector<std::vector<double>> samples(sides.size());
  std::vector<Witness> witnesses(sides.size());
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < sides.size(); ++i) {
      const double seconds = witnesses[i].time([&] {
        for (size_t call = 0; call < calls[i]; ++call) sides[i].action();
      });
      samples[i].push_back(seconds / static_cast<double>(calls[i]) / sides[i].items);
    }
  }
  const bool is_disturbed = std::ranges::any_of(
      witnesses, [&](const Witness& one) { return one.is_disturbed(rig.threads); });
  Json sweep = Json::object();
  for (const auto& [name, value] : label.sweep) sweep[name] = value;
  Json beside = Json::object();
  for (size_t i = 1; i < sides.size(); ++i) beside[sides[i].name] = samples[i];
  measurements_.push_back({{"study", study_},
                           {"operation", operation.name},
                           {"subject", label.subject},
                           {"device", rig.device->name()},
                           {"threads", rig.threads},
                           {"emulated", is_interpreted},
                           {"disturbed", is_disturbed},
                           {"sweep", sweep},
                           {"bytes", label.item_bytes},
                           {"samples", samples[0]},
                           {"beside", beside}});
}

void Lab::record_size(const std::string& subject, const std::string& part, size_t bytes) {
  measurements_.push_back({{"study", study_},
                           {"operation", part},
                           {"subject", subject},
                           {"unit", "B"},
                           {"samples", Json::array({bytes})}});
}

std::string Lab::result() const {
  const std::string kernels = cpu().device->backend().description();
  Json machine = describe_machine(options_.name, options_.is_emulated);
  machine["simd"] = kernels.substr(0, kernels.find(' '));
  machine["budget_bytes"] = budget_bytes_;
  machine["devices"]["cpu"] = kernels;
  for (const auto& device : devices_) {
    machine["devices"][device->name()] = device->backend().description();
  }
  const Json whole{{"format", "latticework-bench"},
                   {"version", 1},
                   {"release", LATTICEWORK_VERSION},
                   {"commit", commit()},
                   {"date", now()},
                   {"quick", options_.is_quick},
                   {"machine", machine},
                   {"skipped", skipped_},
                   {"measurements", measurements_}};
  // A machine's name may hold any bytes, and the result is ASCII.
  return whole.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace latticework::bench
