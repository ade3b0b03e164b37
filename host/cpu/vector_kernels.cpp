// Compiles the vector kernels for each instruction set, and lists those that this machine runs.

// On x86 the set is chosen at run time, from the three that differ for these kernels. Elsewhere it
// is the compiler's baseline: Highway's run-time test for NEON also demands AES, which a Raspberry
// Pi 3 or 4 lacks. Vectors of unknown size cannot be kept in arrays, so SVE and RVV are left out.
#if defined(__SANITIZE_THREAD__)  // Kernels start no threads, and these take minutes to instrument.
#define HWY_COMPILE_ONLY_SCALAR
#elif defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_EMU128 | HWY_SCALAR))
#define HWY_COMPILE_ALL_ATTAINABLE
#else
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#define HWY_COMPILE_ONLY_STATIC
#endif
#define HWY_IS_DEBUG_BUILD 0  // Its assertions would need its library.

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <numeric>

#include "cpu/kernels.h"
#include "ring/fft.h"
#include "ring/packing.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/vector_kernels.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#include "cpu/long_convolve-inl.h"
#include "cpu/read-inl.h"
#include "cpu/scan-inl.h"

HWY_BEFORE_NAMESPACE();
namespace latticework::cpu::HWY_NAMESPACE {

constexpr const char* kName = HWY_TARGET == HWY_AVX3   ? "avx512"
                              : HWY_TARGET == HWY_AVX2 ? "avx2"
                              : HWY_TARGET == HWY_SSE4 ? "sse4"
                              : HWY_ARCH_ARM           ? "neon"
                                                       : "vector";
constexpr Kernels kKernels{kName,         scan<false>, fold,          transform, multiply_add,
                           transform_any, convolve,    convolve_long, plain_read};

// The same with VNNI's dot products, which only the scan uses.
[[maybe_unused]] constexpr Kernels kDotKernels = [] {
  Kernels kernels = kKernels;
  kernels.name = HWY_TARGET == HWY_AVX3 ? "avx512vnni" : "avx2vnni";
  kernels.scan = scan<kMayHaveDots>;
  return kernels;
}();

}  // namespace latticework::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#if HWY_ONCE
namespace latticework::cpu {

std::vector<const Kernels*> vector_kernels() {
  std::vector<const Kernels*> found;
#if defined(__x86_64__)
  __builtin_cpu_init();  // This may run before main.
  // Highway's own test is in its shared library, which spends 7 ms on a timer when it is loaded.
  [[maybe_unused]] const bool has_sse4 = __builtin_cpu_supports("sse4.2") &&
                                         __builtin_cpu_supports("pclmul") &&
                                         __builtin_cpu_supports("aes");
  [[maybe_unused]] const bool has_avx2 =
      has_sse4 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
      __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("fma");
  [[maybe_unused]] const bool has_avx512 =
      has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512cd");
#if HWY_TARGETS & HWY_AVX3
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) found.push_back(&N_AVX3::kDotKernels);
  if (has_avx512) found.push_back(&N_AVX3::kKernels);
#endif
#if HWY_TARGETS & HWY_AVX2
  std::array<unsigned, 4> leaf{};  // Older compilers have no name for AVX-VNNI.
  __get_cpuid_count(7, 1, leaf.data(), &leaf[1], &leaf[2], &leaf[3]);
  if (has_avx2 && (leaf[0] & 1U << 4) != 0) found.push_back(&N_AVX2::kDotKernels);
  if (has_avx2) found.push_back(&N_AVX2::kKernels);
#endif
#if HWY_TARGETS & HWY_SSE4
  if (has_sse4) found.push_back(&N_SSE4::kKernels);
#endif
#elif HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  found.push_back(&HWY_NAMESPACE::kKernels);
#endif
  return found;
}

}  // namespace latticework::cpu
#endif
