#include "cpu/cpu_backend.h"

#include <algorithm>

namespace latticework::cpu {
namespace {

struct CpuKeys final : Keys {
  explicit CpuKeys(const KeySlots& keys) : Keys(keys), forms(keys) {}

  SieveKeys forms;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Kernels& kernels) : kernels_(kernels) {}

  std::string description() const override { return std::string(kernels_.name) + " kernels"; }

  // Up to 4 MiB, which hides a call's cost, and stays in the cache between a tile's checksum and
  // its scan.
  size_t tile_rows(size_t row_bytes, size_t keys) const override {
    const size_t fitting = std::max(kWideRows, (4 << 20) / row_bytes);
    return std::bit_floor(std::max<size_t>(1, std::min(fitting, 65536 / keys)));
  }
  size_t tile_bytes() const override { return 2 << 20; }

  std::unique_ptr<Loaded> load(const Rows& rows) const override {
    return std::make_unique<Loaded>(rows);
  }
  std::unique_ptr<Keys> prepare(const KeySlots& keys) const override {
    return std::make_unique<CpuKeys>(keys);
  }

 private:
  std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                           const Near& near) const override {
    const SieveKeys& forms = static_cast<const CpuKeys&>(keys).forms;
    std::vector<Hit> hits;
    for (size_t i = 0; i < stretches.size(); ++i) {
      const auto& [loaded, range] = stretches[i];
      if (range.size() == 0) continue;
      for (const Pair& pair : kernels_.scan(loaded->rows(), range, forms, m, near)) {
        hits.push_back({i, pair});
      }
    }
    return hits;
  }
  void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
               MutableWords residues) const override {
    kernels_.fold(rows.rows(), keys.slots(), sums, m, residues);
  }
  void do_transform(const Ring& ring, Direction direction,
                    MutableWords polynomials) const override {
    kernels_.transform(ring, direction, polynomials);
  }
  void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const override {
    kernels_.multiply_add(ring, a, b, sum);
  }
  void do_transform(const AnyRing& ring, Direction direction, Words a,
                    MutableWords out) const override {
    kernels_.transform_any(ring, direction, a, out);
  }
  void do_convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const override {
    kernels_.convolve(ring, a, b, out);
  }
  void do_convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const override {
    kernels_.convolve_long(ring, a, b, out);
  }

  const Kernels& kernels_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(const Kernels& kernels) {
  return std::make_shared<CpuBackend>(kernels);
}

}  // namespace latticework::cpu
