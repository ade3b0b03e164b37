#include "polynomials.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "kernels/elements.h"
#include "kernels/limbs.h"

namespace latticework::cuda {
namespace {

// A word takes up to 64 bytes as limbs, so this needs 32 MiB, beside cuFFT's own memory.
constexpr size_t kFftRoundWords = size_t{1} << 19;
// A number takes up to 20 bytes as residues. So many of both operands fit in a large GPU's cache.
constexpr size_t kCrtRoundNumbers = size_t{1} << 20;

std::shared_ptr<const UploadedNtt> ntt_of(Lane& lane, Tables& tables, const AnyRing& ring) {
  return ring.with_ntt([&](const auto& ntt) { return tables.ntt(lane, ntt); });
}

void convolve_by_fft(Lane& lane, Tables& tables, const AnyRing& ring, DeviceWords a, DeviceWords b,
                     uint32_t* out) {
  const Queue& queue = lane.queue();
  const size_t n = ring.degree();
  const bool is_cyclic = ring.wrap() == Wrap::kCyclic;
  const size_t size = is_cyclic ? n : n / 2;
  const auto twist = is_cyclic ? nullptr : tables.twist(lane, n);
  const Limbs limbs =
      Limbs::choose(static_cast<uint32_t>(std::countr_zero(n)), ring.modulus().value());
  const auto batch_of = [&](size_t count) {
    return LimbBatch{ring.modulus(), limbs, static_cast<uint32_t>(size), twist.get(), count};
  };
  const auto forward = [&](const uint32_t* words, size_t count, double2* points) {
    launch_split(queue, batch_of(count), words, points);
    lane.plans().transform(Direction::kForward, size, limbs.count * count, points);
  };

  const bool is_shared = b.count == 1;
  const size_t round = std::min(a.count, kFftRoundWords / n / (is_cyclic ? 2 : 1));
  const DeviceBuffer<double2> x(queue, limbs.products() * round * size);
  const DeviceBuffer<double2> y(queue, limbs.count * (is_shared ? 1 : round) * size);
  uint32_t is_inexact = 0;
  const auto flag = lane.upload(Words(&is_inexact, 1));
  for (size_t first = 0; first < a.count; first += round) {
    const size_t count = std::min(round, a.count - first);
    if (first < b.count) forward(b.data + first * n, is_shared ? 1 : count, y.data());
    forward(a.data + first * n, count, x.data());
    launch_multiply(queue, batch_of(count), x.data(), y.data(), is_shared);
    lane.plans().transform(Direction::kInverse, size, limbs.products() * count, x.data());
    launch_join(queue, batch_of(count), x.data(), out + first * n, flag.data());
  }
  lane.download_and_wait(flag.data(), std::span(&is_inexact, 1));
  if (is_inexact != 0) {
    throw DeviceFault("cuFFT on cuda:" + std::to_string(queue.ordinal) +
                      " gave a value outside its error bound");
  }
}

}  // namespace

void transform_words(Lane& lane, Tables& tables, const AnyRing& ring, Direction direction,
                     DeviceWords a, uint32_t* out) {
  launch_transform(lane.queue(), ntt_of(lane, tables, ring)->tables, direction, {a.count}, a.data,
                   out, Secrecy::kPublic);
}

void convolve_words(Lane& lane, Tables& tables, const AnyRing& ring, DeviceWords a, DeviceWords b,
                    uint32_t* out) {
  if (ring.has_ntt()) {
    launch_convolve(lane.queue(), ntt_of(lane, tables, ring)->tables, a.count, a.data, b.data,
                    b.count == 1, out);
  } else {
    convolve_by_fft(lane, tables, ring, a, b, out);
  }
}

void convolve_words(Lane& lane, Tables& tables, const LongRing& ring, DeviceLongs a, DeviceLongs b,
                    uint64_t* out) {
  const Queue& queue = lane.queue();
  const size_t n = ring.degree();
  const LongCrt& crt = ring.crt();
  std::vector<std::shared_ptr<const UploadedNtt>> ntts;
  ntts.reserve(crt.primes());
  for (size_t prime = 0; prime < crt.primes(); ++prime) {
    ntts.push_back(tables.ntt(lane, crt.ntt(prime)));
  }
  const bool is_shared = b.count == 1;
  const size_t round = std::min(a.count, kCrtRoundNumbers / n);
  const DeviceBuffer<uint32_t> x(queue, crt.primes() * round * n);
  const DeviceBuffer<uint32_t> y(queue, crt.primes() * (is_shared ? 1 : round) * n);
  for (size_t first = 0; first < a.count; first += round) {
    const size_t count = std::min(round, a.count - first);
    const size_t others = is_shared ? 1 : count;
    if (first < b.count) launch_residues(queue, crt, others * n, b.data + first * n, y.data());
    launch_residues(queue, crt, count * n, a.data + first * n, x.data());
    for (size_t prime = 0; prime < crt.primes(); ++prime) {
      NttTables scaled = ntts[prime]->tables;
      scaled.product_scale = crt.ntt(prime).modulus().mul(scaled.product_scale, crt.scale(prime));
      uint32_t* own = x.data() + prime * count * n;
      launch_convolve(queue, scaled, count, own, y.data() + prime * others * n, is_shared, own);
    }
    launch_combine(queue, crt, count * n, x.data(), out + first * n);
  }
}

}  // namespace latticework::cuda
