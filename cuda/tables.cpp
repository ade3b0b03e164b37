#include "tables.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>

#include "base/error.h"
#include "ring/packing.h"

namespace latticework::cuda {
namespace {

template <typename T>
Allocation upload_and_wait(Lane& lane, const std::vector<T>& values) {
  Allocation memory = make_allocation(values.size() * sizeof(T) / sizeof(uint32_t));
  lane.upload(std::span(values), reinterpret_cast<T*>(memory.get()));
  lane.synchronise();
  return memory;
}

template <typename T>
std::shared_ptr<const T> shared_upload(Lane& lane, const std::vector<T>& values) {
  const std::shared_ptr<uint32_t> memory = upload_and_wait(lane, values);
  return {memory, reinterpret_cast<const T*>(memory.get())};
}

}  // namespace

FoldTables::FoldTables(const Ring& ring, size_t prime)
    : modulus(ring.modulus(prime)),
      inverse_size(ring.ntt(prime).inverse_size()),
      crt_factor(ring.crt_factor(prime)),
      rounds{},
      inverse_points{} {
  const Twiddles& points = ring.ntt(prime).inverse_points();
  for (size_t k = 1; k < std::min(ring.degree(), kMaxFolded); ++k) inverse_points[k] = points[k];
  const uint32_t scale = modulus.mul(modulus.mul(inverse_size.value, crt_factor), modulus.radix());
  for (size_t round = 0; round < kRounds; ++round) {
    const size_t half = kPackedLanes / 2 >> round;
    for (size_t lane = 0; lane < kPackedLanes; ++lane) {
      const uint32_t w = (lane & half) == 0 ? 1 : points.values[half + lane % half];
      rounds[round][lane] = modulus.factor(half == 1 ? modulus.mul(w, scale) : w);
    }
  }
}

std::shared_ptr<const FoldTables> Tables::fold(Lane& lane, const Ring& ring) {
  const size_t last = ring.primes() - 1;
  return folds_.get({ring.degree(), ring.modulus(0).value(), ring.modulus(last).value()}, [&] {
    std::vector<FoldTables> tables;
    tables.reserve(ring.primes());
    for (size_t prime = 0; prime <= last; ++prime) tables.emplace_back(ring, prime);
    return shared_upload(lane, tables);
  });
}

template <typename Arithmetic>
std::shared_ptr<const UploadedNtt> Tables::ntt(Lane& lane, const BasicNtt<Arithmetic>& ntt) {
  const size_t n = ntt.size();
  if (n > AnyRing::kMaxDegree) throw InputError("on a GPU a ring's degree is at most 65,536");
  const Arithmetic& q = ntt.modulus();
  return ntts_.get({n, q.value(), static_cast<size_t>(ntt.wrap())}, [&] {
    const uint32_t one = q.reduce(uint64_t{1} << 32);
    std::vector<uint32_t> trees;
    std::vector<uint32_t> tree(n);
    for (const Direction direction : {Direction::kForward, Direction::kInverse}) {
      for (size_t i = 0; i < n; ++i) tree[i] = q.mul(one, ntt.tree(direction)[i]);
      std::ranges::copy(arrange_twiddles(tree), std::back_inserter(trees));
    }
    Allocation memory = upload_and_wait(lane, trees);
    const uint32_t inverse_size = q.mul(one, ntt.inverse_size());
    const NttTables tables{.q = q.value(),
                           .log_n = static_cast<uint32_t>(std::countr_zero(n)),
                           .one = one,
                           .inverse_size = inverse_size,
                           .product_scale = q.mul(one, inverse_size),
                           .forward = memory.get(),
                           .inverse = memory.get() + trees.size() / 2};
    return std::make_shared<UploadedNtt>(UploadedNtt{std::move(memory), tables});
  });
}

template std::shared_ptr<const UploadedNtt> Tables::ntt(Lane&, const Ntt&);
template std::shared_ptr<const UploadedNtt> Tables::ntt(Lane&, const WideNtt&);

std::shared_ptr<const double2> Tables::twist(Lane& lane, size_t n) {
  return twists_.get(n, [&] {
    std::vector<double2> twist(n / 2);
    for (size_t j = 0; j < twist.size(); ++j) {
      const long double angle = std::numbers::pi_v<long double> * j / n;
      twist[j] = {static_cast<double>(std::cos(angle)), static_cast<double>(std::sin(angle))};
    }
    return shared_upload(lane, twist);
  });
}

}  // namespace latticework::cuda
