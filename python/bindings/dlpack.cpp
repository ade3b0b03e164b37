#include "dlpack.h"

#include <bit>
#include <numeric>
#include <string>

#include "base/error.h"

namespace latticework::bindings {
namespace {

// The binary layout of DLPack 1.x. Debian's header predates the versioned form.
constexpr const char* kCapsuleName = "dltensor_versioned";
constexpr int32_t kCudaMemory = 2;
constexpr int32_t kManagedMemory = 13;
constexpr uint8_t kSigned = 0;
constexpr uint8_t kUnsigned = 1;
constexpr uint8_t kBoolean = 6;
constexpr uint64_t kReadOnly = 1;

struct Tensor {
  void* data;
  int32_t memory;
  int32_t ordinal;
  int32_t dimensions;
  uint8_t kind;
  uint8_t bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;  // In items. Null means row order.
  uint64_t offset_bytes;
};

struct ManagedTensor {
  uint32_t major = 1;
  uint32_t minor = 0;
  void* owner = nullptr;
  void (*release)(ManagedTensor*) = nullptr;
  uint64_t flags = 0;
  Tensor tensor{};
};

// Everything that an exported tensor points to. Its `release` deletes this.
struct Export {
  std::shared_ptr<uint32_t> data;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  ManagedTensor managed{};
};

// The capsule's tensor, or null if the capsule is of another kind or has been consumed.
ManagedTensor* contents(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kCapsuleName) == 0) return nullptr;
  return static_cast<ManagedTensor*>(PyCapsule_GetPointer(capsule, kCapsuleName));
}

const ManagedTensor& tensor_in(const pybind11::capsule& capsule) {
  const ManagedTensor* managed = contents(capsule.ptr());
  if (managed == nullptr || managed->major != 1) {
    throw InputError(
        "the array's library did not give an unused capsule of DLPack 1; "
        "if it is from before DLPack 1.0, upgrade it");
  }
  return *managed;
}

// The first address of its items, and the one after the last.
std::pair<uintptr_t, uintptr_t> extent_of(const GpuView& view) {
  auto low = reinterpret_cast<uintptr_t>(view.first.data);
  uintptr_t high = low + view.first.item_bytes;
  const auto stretch = [&](size_t size, ptrdiff_t stride) {
    (stride < 0 ? low : high) += (size - 1) * stride;
  };
  stretch(view.first.columns, view.first.column_stride_bytes);
  for (size_t i = 0; i < view.shape.size(); ++i) stretch(view.shape[i], view.strides_bytes[i]);
  return {low, high};
}

// Along the dimension that is so many from the last leading one. One that it lacks repeats it.
ptrdiff_t stride_from_end(const GpuView& view, size_t back) {
  if (back >= view.shape.size()) return 0;
  const size_t axis = view.shape.size() - 1 - back;
  return view.shape[axis] == 1 ? 0 : view.strides_bytes[axis];
}

}  // namespace

size_t GpuView::rows() const {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

bool GpuView::is_contiguous() const {
  auto step = static_cast<ptrdiff_t>(first.item_bytes * first.columns);
  for (size_t axis = shape.size(); axis-- > 0; step *= static_cast<ptrdiff_t>(shape[axis])) {
    if (shape[axis] > 1 && strides_bytes[axis] != step) return rows() == 0;
  }
  return first.column_stride_bytes == static_cast<ptrdiff_t>(first.item_bytes) || rows() == 0;
}

bool GpuView::may_overlap(const GpuView& other) const {
  const auto [low, high] = extent_of(*this);
  const auto [other_low, other_high] = extent_of(other);
  return low < other_high && other_low < high;
}

void for_each_matrix(
    const std::vector<size_t>& shape, const GpuView& a, const GpuView& b,
    const std::function<void(const IntegerArray&, const IntegerArray&, size_t)>& use) {
  const auto size = [&](size_t back) { return shape[shape.size() - 1 - back]; };
  IntegerArray x = a.first;
  IntegerArray y = b.first;
  size_t inner = 0;  // The dimensions that a matrix covers.
  for (; inner < shape.size(); x.rows = y.rows = x.rows * size(inner++)) {
    const std::pair strides{stride_from_end(a, inner), stride_from_end(b, inner)};
    if (x.rows == 1) std::tie(x.row_stride_bytes, y.row_stride_bytes) = strides;
    const auto rows = static_cast<ptrdiff_t>(x.rows);
    const std::pair even{rows * x.row_stride_bytes, rows * y.row_stride_bytes};
    if (size(inner) > 1 && strides != even) break;
  }
  if (y.row_stride_bytes == 0) y.rows = 1;
  const size_t total = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
  for (size_t done = 0; done < total; done += x.rows) {
    x.data = a.first.data;
    y.data = b.first.data;
    for (size_t back = inner, rest = done / x.rows; back < shape.size(); rest /= size(back++)) {
      x.data += static_cast<ptrdiff_t>(rest % size(back)) * stride_from_end(a, back);
      y.data += static_cast<ptrdiff_t>(rest % size(back)) * stride_from_end(b, back);
    }
    use(x, y, done);
  }
}

GpuView view_of_capsule(const pybind11::capsule& capsule, int ordinal) {
  const ManagedTensor& managed = tensor_in(capsule);
  const Tensor& tensor = managed.tensor;
  if ((tensor.memory != kCudaMemory && tensor.memory != kManagedMemory) ||
      tensor.ordinal != ordinal) {
    throw InputError("the array is not in the memory of cuda:" + std::to_string(ordinal));
  }
  if ((tensor.kind != kSigned && tensor.kind != kUnsigned && tensor.kind != kBoolean) ||
      tensor.lanes != 1 || tensor.bits < 8 || tensor.bits > 64 ||
      !std::has_single_bit(tensor.bits)) {
    throw InputError("an array must hold integers of 8 to 64 bits");
  }
  if (tensor.dimensions < 1) throw InputError("an array must have at least one dimension");
  const int last = tensor.dimensions - 1;
  const ptrdiff_t bytes = tensor.bits / 8;
  const auto items = [&](int axis, int64_t usual) {
    return static_cast<ptrdiff_t>(tensor.strides == nullptr ? usual : tensor.strides[axis]);
  };
  const uint8_t* data = static_cast<const uint8_t*>(tensor.data) + tensor.offset_bytes;
  if (reinterpret_cast<uintptr_t>(data) % bytes != 0) {
    throw InputError("an array on a GPU must be aligned to its items");
  }
  GpuView view{.first = {.data = data,
                         .rows = 1,
                         .columns = static_cast<size_t>(tensor.shape[last]),
                         .column_stride_bytes = items(last, 1) * bytes,
                         .item_bytes = static_cast<uint32_t>(bytes),
                         .is_signed = tensor.kind == kSigned},
               .shape = {tensor.shape, tensor.shape + last},
               .strides_bytes = std::vector<ptrdiff_t>(last),
               .is_read_only = (managed.flags & kReadOnly) != 0};
  int64_t usual = tensor.shape[last];
  for (int axis = last; axis-- > 0; usual *= tensor.shape[axis]) {
    view.strides_bytes[axis] = items(axis, usual) * bytes;
  }
  return view;
}

pybind11::capsule GpuWords::to_capsule(std::vector<int64_t> shape) const {
  auto held = std::make_unique<Export>(Export{data, std::move(shape), {1}});
  for (size_t axis = held->shape.size(); axis-- > 1;) {
    held->strides.insert(held->strides.begin(), held->strides.front() * held->shape[axis]);
  }
  ManagedTensor& managed = held->managed;
  managed.tensor = {.data = data.get(),
                    .memory = kCudaMemory,
                    .ordinal = ordinal,
                    .dimensions = static_cast<int32_t>(held->shape.size()),
                    .kind = kUnsigned,
                    .bits = bits,
                    .lanes = 1,
                    .shape = held->shape.data(),
                    .strides = held->strides.data(),
                    .offset_bytes = 0};
  managed.release = [](ManagedTensor* self) { delete static_cast<Export*>(self->owner); };
  // Whoever takes the array renames the capsule, and releases it later.
  const auto release_if_unused = [](PyObject* capsule) {
    if (ManagedTensor* unused = contents(capsule)) unused->release(unused);
  };
  pybind11::capsule capsule(&managed, kCapsuleName, +release_if_unused);
  managed.owner = held.release();
  return capsule;
}

}  // namespace latticework::bindings
