#include "schemes/convolution/convolution.h"

#include <pybind11/stl.h>

#include <cctype>
#include <numeric>
#include <type_traits>

#include "base/error.h"
#include "buffers.h"
#include "devices/gpus.h"
#include "dlpack.h"
#include "gil.h"

namespace latticework::bindings {
namespace {

Direction direction_of(bool is_inverse) {
  return is_inverse ? Direction::kInverse : Direction::kForward;
}

// Python has checked that it holds native integers. Signed types have lower-case format letters.
IntegerArray view_of(const py::buffer_info& array) {
  if (array.ndim != 2) throw InputError("an array must have two dimensions here");
  return {.data = static_cast<const uint8_t*>(array.ptr),
          .rows = static_cast<size_t>(array.shape[0]),
          .columns = static_cast<size_t>(array.shape[1]),
          .row_stride_bytes = array.strides[0],
          .column_stride_bytes = array.strides[1],
          .item_bytes = static_cast<uint32_t>(array.itemsize),
          .is_signed = std::islower(array.format.back()) != 0};
}

Wrap wrap_of(bool is_cyclic) { return is_cyclic ? Wrap::kCyclic : Wrap::kNegacyclic; }

template <typename Word = uint32_t>
std::span<Word> words_of(const Borrowed& out) {
  const MutableBytes bytes = out.writable();
  return {reinterpret_cast<Word*>(bytes.data()), bytes.size() / sizeof(Word)};
}

void transform(const Scheduler& scheduler, uint32_t modulus, bool is_inverse, const py::buffer& a,
               const py::buffer& out) {
  const py::buffer_info x = a.request();
  const Borrowed result(out, true);
  const WithoutGil released;
  convolution::transform(scheduler, modulus, direction_of(is_inverse), view_of(x),
                         words_of(result));
}

void convolve(const Scheduler& scheduler, uint64_t modulus, bool is_cyclic, const py::buffer& a,
              const py::buffer& b, const py::buffer& out) {
  const py::buffer_info x = a.request();
  const py::buffer_info y = b.request();
  const Borrowed result(out, true);
  const WithoutGil released;
  if (modulus < LongModulus::kLeast) {
    convolution::convolve(scheduler, static_cast<uint32_t>(modulus), view_of(x), view_of(y),
                          words_of(result), wrap_of(is_cyclic));
  } else {
    convolution::convolve(scheduler, modulus, view_of(x), view_of(y), words_of<uint64_t>(result),
                          wrap_of(is_cyclic));
  }
}

// A call on arrays that a GPU holds. Python has checked that they broadcast to `shape`, which is
// that of the result's leading dimensions. The scheduler must have only that GPU.
struct GpuCall {
  const Scheduler& scheduler;
  int ordinal;
  std::vector<size_t> shape;
  GpuView a;
  GpuView b;
  std::optional<GpuView> out;

  template <typename Word>
  Word* writable() const {
    if (!out) return nullptr;
    if (out->first.item_bytes != sizeof(Word) || !out->is_contiguous() || out->is_read_only) {
      throw InputError("on a GPU, out must be contiguous and writable, and for this modulus have " +
                       std::to_string(8 * sizeof(Word)) + " bits an item");
    }
    return reinterpret_cast<Word*>(const_cast<uint8_t*>(out->first.data));
  }

  // Runs `compute` on each matrix, as a single tile. The result is empty if there is an `out`.
  template <typename Word, typename Compute>
  GpuWords run(Compute compute) const {
    Word* const given = writable<Word>();
    const WithoutGil released;
    const size_t n = a.first.columns;
    const size_t rows = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
    const size_t words = rows * n * (std::is_same_v<Word, uint64_t> ? 2 : 1);
    const bool is_direct = out && !out->may_overlap(a) && !out->may_overlap(b);
    GpuWords result{nullptr, ordinal, 8 * sizeof(Word)};
    const auto work = [&](const Backend& backend, Range) {
      const auto& gpu = dynamic_cast<const Gpu&>(backend);
      const std::shared_ptr<uint32_t> memory = is_direct ? nullptr : gpu.allocate(words);
      Word* to = is_direct ? given : reinterpret_cast<Word*>(memory.get());
      for_each_matrix(shape, a, b, [&](const IntegerArray& x, const IntegerArray& y, size_t done) {
        compute(gpu, x, y, to + done * n);
      });
      if (!out) result.data = memory;
      if (out && !is_direct) gpu.copy(memory.get(), reinterpret_cast<uint32_t*>(given), words);
    };
    scheduler.for_each_reported_tile(rows, std::max<size_t>(rows, 1), work);
    return result;
  }

  template <typename EitherRing>
  GpuWords convolve(const EitherRing& ring) const {
    return run<typename EitherRing::Word>([&](const Gpu& gpu, const IntegerArray& x,
                                              const IntegerArray& y,
                                              auto* to) { gpu.convolve_arrays(ring, x, y, to); });
  }
};

GpuWords transform_on_gpu(const Scheduler& scheduler, int ordinal, uint32_t modulus,
                          bool is_inverse, const py::capsule& a) {
  const GpuView view = view_of_capsule(a, ordinal);
  const auto ring = AnyRing::get(view.first.columns, modulus);
  ring->require_ntt();
  return GpuCall{scheduler, ordinal, view.shape, view, view, {}}.run<uint32_t>(
      [&](const Gpu& gpu, const IntegerArray& x, const IntegerArray&, uint32_t* to) {
        gpu.transform_array(*ring, direction_of(is_inverse), x, to);
      });
}

GpuWords convolve_on_gpu(const Scheduler& scheduler, int ordinal, uint64_t modulus, bool is_cyclic,
                         const std::vector<size_t>& shape, const py::capsule& a,
                         const py::capsule& b, const std::optional<py::capsule>& out) {
  const GpuCall call{scheduler,
                     ordinal,
                     shape,
                     view_of_capsule(a, ordinal),
                     view_of_capsule(b, ordinal),
                     out ? std::optional(view_of_capsule(*out, ordinal)) : std::nullopt};
  if (call.out && call.out->first.is_signed && call.out->first.item_bytes == 4 &&
      modulus > uint64_t{1} << 31) {
    throw InputError("out must hold integers up to " + std::to_string(modulus - 1));
  }
  const size_t n = call.a.first.columns;
  return modulus < LongModulus::kLeast
             ? call.convolve(*AnyRing::get(n, static_cast<uint32_t>(modulus), wrap_of(is_cyclic)))
             : call.convolve(*LongRing::get(n, modulus, wrap_of(is_cyclic)));
}

}  // namespace

void bind_convolution(py::module_& module) {
  py::class_<GpuWords>(module, "GpuWords").def("to_capsule", &GpuWords::to_capsule);
  module.def("transform", transform);
  module.def("convolve", convolve);
  module.def("transform_on_gpu", transform_on_gpu);
  module.def("convolve_on_gpu", convolve_on_gpu);
}

}  // namespace latticework::bindings
