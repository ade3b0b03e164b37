// The constants that kernels read, uploaded on first use.
#pragma once

#include <array>

#include "base/cache.h"
#include "kernels/fold.h"
#include "kernels/ntt.h"
#include "runtime/lane.h"

namespace latticework::cuda {

struct UploadedNtt {
  Allocation trees;
  NttTables tables;
};

// One device's. Thread-safe. What it gives is complete, and any stream may read it for as long as
// the pointer is held; a table's release waits for the device.
class Tables {
 public:
  std::shared_ptr<const FoldTables> fold(Lane& lane, const Ring& ring);

  template <typename Arithmetic>
  std::shared_ptr<const UploadedNtt> ntt(Lane& lane, const BasicNtt<Arithmetic>& ntt);

  // `LimbBatch::twist`.
  std::shared_ptr<const double2> twist(Lane& lane, size_t n);

 private:
  Cache<std::array<size_t, 3>, FoldTables> folds_;
  Cache<std::array<size_t, 3>, UploadedNtt> ntts_;
  Cache<size_t, double2> twists_;
};

}  // namespace latticework::cuda
