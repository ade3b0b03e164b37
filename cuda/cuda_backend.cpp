#include "cuda_backend.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "folding.h"
#include "kernels/elements.h"
#include "polynomials.h"
#include "scanning.h"

namespace latticework::cuda {
namespace {

// A caller's array is taken this much at a time, to bound the working memory.
constexpr size_t kArrayRoundWords = size_t{1} << 24;

// An array's rows as plain words: its own memory if possible, or else reduced into `spare`.
template <typename EitherRing, typename Word>
DevicePolynomials<Word> words_of(const Lane& lane, const EitherRing& ring,
                                 const IntegerArray& array, Word* spare) {
  if (array.plain<Word>() != nullptr) return {array.plain<Word>(), array.rows};
  launch_reduce(lane.queue(), ring.modulus(), array, spare);
  return {spare, array.rows};
}

class CudaBackend final : public Gpu {
 public:
  CudaBackend(int ordinal, const cudaDeviceProp& properties)
      : ordinal_(ordinal),
        description_(std::string(properties.name) + ", compute capability " +
                     std::to_string(properties.major) + "." + std::to_string(properties.minor)),
        lanes_({.ordinal = ordinal,
                .pool = pool_.get(),
                .multiprocessors = static_cast<unsigned>(properties.multiProcessorCount),
                .shared_bytes = properties.sharedMemPerBlockOptin}) {}

  std::string description() const override { return description_; }

  // 16 GiB of rows with one key, and as many tests with more: some milliseconds. But
  // enough rows for every warp, as far as the numbering of tests allows.
  size_t tile_rows(size_t row_bytes, size_t keys) const override {
    const size_t tests = (size_t{16} << 30) / row_bytes;
    const size_t least = std::clamp<size_t>((size_t{1} << 30) / keys, 1, 8192);
    return std::bit_floor(std::max(least, std::min(tests, size_t{1} << 30) / keys));
  }
  size_t tile_bytes() const override { return 16 << 20; }

  size_t free_bytes() const override {
    const DeviceScope scope(ordinal_);
    size_t free = 0;
    size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "measuring its memory");
    return free;
  }

  std::unique_ptr<Loaded> load(const Rows& rows) const override {
    return lanes_.run([&](Lane& lane) { return std::make_unique<DeviceRows>(lane, rows); });
  }
  std::unique_ptr<Keys> prepare(const KeySlots& keys) const override {
    return std::make_unique<DeviceKeys>(lanes_, keys);
  }

  void trim() const noexcept override { lanes_.trim_pool(); }

  std::shared_ptr<uint32_t> allocate(size_t words) const override {
    const DeviceScope scope(ordinal_);
    return make_allocation(words);
  }

  void transform_array(const AnyRing& ring, Direction direction, const IntegerArray& a,
                       uint32_t* result) const override {
    in_rounds(a, result, [&](Lane& lane, size_t first, size_t count, uint32_t* out) {
      const DeviceWords x = words_of(lane, ring, a.slice(first, count), out);
      transform_words(lane, tables_, ring, direction, x, out);
    });
  }

  void convolve_arrays(const AnyRing& ring, const IntegerArray& a, const IntegerArray& b,
                       uint32_t* result) const override {
    convolve_there(ring, a, b, result);
  }
  void convolve_arrays(const LongRing& ring, const IntegerArray& a, const IntegerArray& b,
                       uint64_t* result) const override {
    convolve_there(ring, a, b, result);
  }

  std::shared_ptr<uint32_t> upload(Words words) const override {
    return lanes_.run([&](Lane& lane) {
      std::shared_ptr<uint32_t> memory = make_allocation(words.size());
      lane.upload(words, memory.get());
      return memory;
    });
  }

  void download(const uint32_t* from, MutableWords to) const override {
    lanes_.run([&](Lane& lane) { lane.download_and_wait(from, to); });
  }

  void copy(const uint32_t* from, uint32_t* to, size_t words) const override {
    lanes_.run([&](Lane& lane) {
      check(cudaMemcpyAsync(to, from, words * sizeof *to, cudaMemcpyDeviceToDevice,
                            lane.queue().stream),
            "copying");
    });
  }

  void fourier_transform(void* points, size_t size, size_t count) const override {
    lanes_.run([&](Lane& lane) {
      lane.plans().transform(Direction::kForward, size, count, static_cast<double2*>(points));
    });
  }

 private:
  std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                           const Near& near) const override {
    const auto& prepared = dynamic_cast<const DeviceKeys&>(keys);
    return lanes_.lend([&](Lane& lane) {
      return scan_rows_and_wait(lane, tables_, stretches, prepared, m, near);
    });
  }

  void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
               MutableWords residues) const override {
    lanes_.run([&](Lane& lane) {
      fold_rows(lane, tables_, dynamic_cast<const DeviceRows&>(rows),
                dynamic_cast<const DeviceKeys&>(keys), sums, m, residues);
    });
  }

  void do_transform(const Ring& ring, Direction direction,
                    MutableWords polynomials) const override {
    lanes_.run([&](Lane& lane) {
      const auto words = lane.upload(Words(polynomials), Secrecy::kSecret);
      const Batch batch{polynomials.size() / ring.words(),
                        static_cast<uint32_t>(ring.words() - ring.degree())};
      for (size_t prime = 0; prime < ring.primes(); ++prime) {
        uint32_t* part = words.data() + prime * ring.degree();
        launch_transform(lane.queue(), tables_.ntt(lane, ring.ntt(prime))->tables, direction, batch,
                         part, part, Secrecy::kSecret);
      }
      lane.download_and_wait(words.data(), polynomials, Secrecy::kSecret);
    });
  }

  void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const override {
    lanes_.run([&](Lane& lane) {
      const auto x = lane.upload(a, Secrecy::kSecret);
      const auto y = lane.upload(b, Secrecy::kSecret);
      const auto total = lane.upload(Words(sum), Secrecy::kSecret);
      launch_multiply_add(lane.queue(), ring, a.size(), x.data(), y.data(), b.size() < a.size(),
                          total.data());
      lane.download_and_wait(total.data(), sum, Secrecy::kSecret);
    });
  }

  void do_transform(const AnyRing& ring, Direction direction, Words a,
                    MutableWords out) const override {
    lanes_.run([&](Lane& lane) {
      const auto x = lane.upload(a);
      transform_words(lane, tables_, ring, direction, {x.data(), a.size() / ring.degree()},
                      x.data());
      lane.download_and_wait(x.data(), out);
    });
  }

  void do_convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const override {
    convolve_from_host(ring, a, b, out);
  }
  void do_convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const override {
    convolve_from_host(ring, a, b, out);
  }

  template <typename EitherRing, typename Word>
  void convolve_there(const EitherRing& ring, const IntegerArray& a, const IntegerArray& b,
                      Word* result) const {
    in_rounds(a, result, [&](Lane& lane, size_t first, size_t count, Word* out) {
      const IntegerArray others = b.rows == 1 ? b : b.slice(first, count);
      const DeviceBuffer<Word> spare(lane.queue(),
                                     others.plain<Word>() == nullptr ? others.rows * b.columns : 0);
      convolve_words(lane, tables_, ring, words_of(lane, ring, a.slice(first, count), out),
                     words_of(lane, ring, others, spare.data()), out);
    });
  }

  template <typename EitherRing, typename Word>
  void convolve_from_host(const EitherRing& ring, std::span<const Word> a, std::span<const Word> b,
                          std::span<Word> out) const {
    lanes_.run([&](Lane& lane) {
      const auto x = lane.upload(a);
      const auto y = lane.upload(b);
      convolve_words(lane, tables_, ring, {x.data(), a.size() / ring.degree()},
                     {y.data(), b.size() / ring.degree()}, x.data());
      lane.download_and_wait(x.data(), out);
    });
  }

  // Has `compute` fill a result as large as `a`, a stretch of rows at a time.
  template <typename Word, typename Compute>
  void in_rounds(const IntegerArray& a, Word* result, Compute compute) const {
    lanes_.run([&](Lane& lane) {
      lane.follow_default_stream();
      const size_t round = kArrayRoundWords / a.columns;
      for (size_t first = 0; first < a.rows; first += round) {
        compute(lane, first, std::min(round, a.rows - first), result + first * a.columns);
      }
    });
  }

  int ordinal_;
  std::string description_;
  Pool pool_ = make_pool();
  mutable Lanes lanes_;
  mutable Tables tables_;
};

}  // namespace

std::shared_ptr<const Gpu> make_backend(int ordinal) {
  cudaDeviceProp properties{};
  const DeviceScope scope(ordinal);
  check(cudaGetDeviceProperties(&properties, ordinal), "describing itself");
  const std::string unavailable =
      "cuda:" + std::to_string(ordinal) + " is unavailable: the " + properties.name;
  if (CUDART_VERSION >= 13000 && 10 * properties.major + properties.minor < 75) {
    throw DeviceError(unavailable + " is too old for CUDA 13; build with a 12.x toolkit");
  }
  if (properties.memoryPoolsSupported == 0) {
    throw DeviceError(unavailable + " has no stream-ordered memory");
  }
  return std::make_shared<CudaBackend>(ordinal, properties);
}

}  // namespace latticework::cuda
