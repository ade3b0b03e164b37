// What a device must do. A back end knows no scheme and never hashes.
//
// The fold gives the m coefficients 0, n/m, 2n/m, ... of a sum of products. With both sides as
// slots it is one pass of multiply-adds, where slot i goes to sum i mod m, and an inverse transform
// of size m.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/batch.h"
#include "engine/near.h"
#include "ring/any_ring.h"
#include "ring/long_ring.h"

namespace latticework {

// Rows in a back end's own memory and form. The host's view must outlive them.
class Loaded {
 public:
  explicit Loaded(const Rows& rows) : rows_(rows) {}
  Loaded(const Loaded&) = delete;
  Loaded& operator=(const Loaded&) = delete;
  virtual ~Loaded() = default;

  const Rows& rows() const { return rows_; }

 private:
  Rows rows_;
};

// Keys in a back end's own form, wiped on release. The host's view must outlive them.
class Keys {
 public:
  explicit Keys(const KeySlots& slots) : slots_(slots) {}
  Keys(const Keys&) = delete;
  Keys& operator=(const Keys&) = delete;
  virtual ~Keys() = default;

  const KeySlots& slots() const { return slots_; }

 private:
  KeySlots slots_;
};

// Some loaded rows to scan.
struct Stretch {
  const Loaded* loaded = nullptr;
  Range range;
};

inline constexpr size_t kMaxFolded = 2048;

// Thread-safe. A call returns when its work is done. The public functions check their arguments,
// once for all back ends, and throw InputError. `Loaded` and `Keys` are good only for the back end
// that made them. Residues in and out are in [0, q), and polynomials are laid out as `Slots` are.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  // The hardware and the code that runs on it, to be printed with every measurement.
  virtual std::string description() const = 0;

  // How many rows make a tile of a scan: enough to hide a call's cost, few enough to stop promptly.
  // A power of two, which does not grow with the number of keys.
  virtual size_t tile_rows(size_t row_bytes, size_t keys) const = 0;
  // The same for a batch of polynomials.
  virtual size_t tile_bytes() const = 0;

  // Each borrows, uploads or converts.
  virtual std::unique_ptr<Loaded> load(const Rows& rows) const = 0;
  virtual std::unique_ptr<Keys> prepare(const KeySlots& keys) const = 0;

  // Gives the system back the memory of rows that have been released.
  virtual void trim() const noexcept {}

  // Tests each row of each stretch against each key, and gives the pairs that pass, in any order.
  // Needs: m a power of two from 32 to n and at most kMaxFolded, and n at least 128.
  std::vector<Hit> scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                        const Near& near) const;

  // Writes each sum's m coefficients for one prime, then for the other. Needs what `scan` does.
  // No branch or address depends on a residue, except on the reference back end.
  void fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m, MutableWords residues) const;

  // Loads, prepares and folds each row alone: row i with key i, or all with the only key.
  void fold_each(const Rows& rows, const KeySlots& keys, size_t m, MutableWords residues) const;

  // Between coefficients and slots, in place, for any number of polynomials.
  void transform(const Ring& ring, Direction direction, MutableWords polynomials) const;

  // sum[i] += a[i] b[i], on slots. `b` may instead be one polynomial for all.
  void multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const;

  // These three are for public data. They take any words, and `out` may be the same memory as `a`.
  // `b` has as many polynomials as `a`, or one for all.
  void transform(const AnyRing& ring, Direction direction, Words a, MutableWords out) const;
  void convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const;
  void convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const;

 private:
  virtual std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                                   const Near& near) const = 0;
  virtual void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
                       MutableWords residues) const = 0;
  virtual void do_transform(const Ring& ring, Direction direction,
                            MutableWords polynomials) const = 0;
  virtual void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const = 0;
  virtual void do_transform(const AnyRing& ring, Direction direction, Words a,
                            MutableWords out) const = 0;
  virtual void do_convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const = 0;
  virtual void do_convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const = 0;
};

}  // namespace latticework
