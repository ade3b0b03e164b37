// A back end with memory of its own, and how the library that holds the CUDA one is entered.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "engine/backend.h"
#include "engine/integer_array.h"

namespace latticework {

// Its calls also throw DeviceOutOfMemory and DeviceFault.
class Gpu : public Backend {
 public:
  virtual size_t free_bytes() const = 0;

  // Uninitialised memory on this GPU. To release it waits for the whole device.
  virtual std::shared_ptr<uint32_t> allocate(size_t words) const = 0;

  // `transform` and `convolve` on arrays in this GPU's memory, after whatever has been queued on
  // its legacy default stream. `result` is on the GPU too, is as large as `a`, and is complete on
  // return.
  virtual void transform_array(const AnyRing& ring, Direction direction, const IntegerArray& a,
                               uint32_t* result) const = 0;
  virtual void convolve_arrays(const AnyRing& ring, const IntegerArray& a, const IntegerArray& b,
                               uint32_t* result) const = 0;
  virtual void convolve_arrays(const LongRing& ring, const IntegerArray& a, const IntegerArray& b,
                               uint64_t* result) const = 0;

  // For measurements: memory on this GPU, and two yardsticks there. The second is cuFFT's forward
  // transform of `count` runs of `size` complex doubles, in place.
  virtual std::shared_ptr<uint32_t> upload(Words words) const = 0;
  virtual void download(const uint32_t* from, MutableWords to) const = 0;
  virtual void copy(const uint32_t* from, uint32_t* to, size_t words) const = 0;
  virtual void fourier_transform(void* points, size_t size, size_t count) const = 0;
};

// Whether NVIDIA's driver runs here, and nobody has hidden its GPUs.
inline bool should_have_a_gpu() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool are_hidden = visible != nullptr && (visible[0] == '\0' || visible[0] == '-');
  return !are_hidden && access("/proc/driver/nvidia/version", F_OK) == 0;
}

// What the symbol `latticework_cuda` holds. Both functions throw DeviceError, with a reason that
// completes "cuda is unavailable: ". `count` throws DeviceFault if the machine should have a GPU.
struct CudaLibrary {
  const char* version;  // It must come from the same release as the library that loads it.
  size_t (*count)();
  std::shared_ptr<const Gpu> (*open)(size_t ordinal);
};

}  // namespace latticework
