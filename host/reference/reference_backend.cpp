#include "reference/reference_backend.h"

#include <NTL/version.h>

#include <algorithm>

#include "base/cache.h"
#include "base/ntl_turn.h"
#include "reference/ntl_convolution.h"
#include "reference/ntl_ring.h"
#include "ring/packing.h"

namespace latticework::reference {
namespace {

// One for each prime. Part i of a row or key, n residues long, belongs to field i mod their number.
using Fields = std::vector<std::shared_ptr<const NtlRing>>;

// It leaves the thread's modulus as it was, for a program that uses NTL itself.
struct Turn {
  NtlTurn turn;
  NTL::zz_pPush modulus;
};

struct CoefficientRows final : Loaded {
  using Loaded::Loaded;
  std::vector<uint32_t> coefficients;
};

struct TransformedKeys final : Keys {
  using Keys::Keys;
  ~TransformedKeys() override {
    for (NTL::fftRep& part : parts) {
      if (part.len > 0) wipe(part.tbl[0].get(), static_cast<size_t>(part.len) * sizeof(long));
    }
  }
  std::vector<NTL::fftRep> parts;
};

// Adds up full products, and reads m coefficients off the result.
class Multiplier {
 public:
  Multiplier(Fields fields, const Loaded& rows, const Keys& keys)
      : fields_(std::move(fields)),
        rows_(dynamic_cast<const CoefficientRows&>(rows)),
        keys_(dynamic_cast<const TransformedKeys&>(keys)),
        n_(rows.rows().ring->degree()),
        row_(rows.rows().width * fields_.size()),
        sums_(fields_.size()) {}

  void set_row(uint64_t row) {
    for (size_t part = 0; part < row_.size(); ++part) {
      const size_t at = (static_cast<size_t>(row) * row_.size() + part) * n_;
      field(part).from_coefficients(Words(rows_.coefficients).subspan(at, n_), scratch_,
                                    row_[part]);
    }
  }

  void add_product(size_t key) {
    for (size_t part = 0; part < row_.size(); ++part) {
      NTL::fftRep& sum = sums_[part % fields_.size()];
      const bool starts = is_empty_ && part < fields_.size();
      field(part).multiply(row_[part], keys_.parts[key * row_.size() + part], starts ? sum : term_);
      if (!starts) field(part).add(term_, sum);
    }
    is_empty_ = false;
  }

  // Writes the coefficients, and starts a new sum.
  void finish(MutableWords residues) {
    const size_t m = residues.size() / fields_.size();
    if (std::exchange(is_empty_, true)) {
      std::ranges::fill(residues, 0);
      return;
    }
    for (size_t prime = 0; prime < fields_.size(); ++prime) {
      field(prime).to_coefficients(sums_[prime], scratch_, residues.subspan(prime * m, m));
    }
  }

 private:
  const NtlRing& field(size_t part) const { return *fields_[part % fields_.size()]; }

  Fields fields_;
  const CoefficientRows& rows_;
  const TransformedKeys& keys_;
  size_t n_;
  std::vector<NTL::fftRep> row_;
  std::vector<NTL::fftRep> sums_;
  NTL::fftRep term_;
  NTL::zz_pX scratch_;
  bool is_empty_ = true;
};

void transform_parts(const Fields& fields, size_t n, Direction direction, MutableWords parts) {
  NTL::zz_pX scratch;
  NTL::fftRep values;
  for (size_t part = 0; part < parts.size() / n; ++part) {
    const NtlRing& field = *fields[part % fields.size()];
    const MutableWords residues = parts.subspan(part * n, n);
    if (direction == Direction::kForward) {
      field.from_coefficients(residues, scratch, values);
      field.to_slots(values, residues);
    } else {
      field.from_slots(residues, values);
      field.to_coefficients(values, scratch, residues);
    }
  }
}

class ReferenceBackend final : public Backend {
 public:
  std::string description() const override { return "NTL " NTL_VERSION ", a full product a test"; }
  size_t tile_rows(size_t /*row_bytes*/, size_t keys) const override {
    return std::bit_floor(std::max<size_t>(1, 256 / keys));
  }
  size_t tile_bytes() const override { return 1 << 20; }

  std::unique_ptr<Loaded> load(const Rows& rows) const override {
    auto loaded = std::make_unique<CoefficientRows>(rows);
    loaded->coefficients.resize(rows.count * rows.width * rows.ring->words());
    const size_t words = rows.ring->words();
    for (size_t i = 0; i < rows.count * rows.width; ++i) {
      unpack(*rows.ring, rows.part(i / rows.width, i % rows.width),
             MutableWords(loaded->coefficients).subspan(i * words, words));
    }
    do_transform(*rows.ring, Direction::kInverse, loaded->coefficients);
    return loaded;
  }

  std::unique_ptr<Keys> prepare(const KeySlots& keys) const override {
    const Turn turn;
    const Fields fields = fields_of(*keys.ring);
    const size_t n = keys.ring->degree();
    auto prepared = std::make_unique<TransformedKeys>(keys);
    prepared->parts.resize(keys.count * keys.width * fields.size());
    for (size_t part = 0; part < prepared->parts.size(); ++part) {
      fields[part % fields.size()]->from_slots({keys.slots + part * n, n}, prepared->parts[part]);
    }
    return prepared;
  }

 private:
  std::vector<Hit> do_scan(std::span<const Stretch> stretches, const Keys& keys, size_t m,
                           const Near& near) const override {
    const Turn turn;
    const Ring& ring = *keys.slots().ring;
    std::vector<uint32_t> residues(ring.primes() * m);
    std::vector<uint32_t> values(m);
    std::vector<Hit> hits;
    for (size_t i = 0; i < stretches.size(); ++i) {
      const auto& [loaded, range] = stretches[i];
      Multiplier multiplier(fields_of(ring), *loaded, keys);
      for (size_t row = range.begin; row < range.end; ++row) {
        multiplier.set_row(row);
        for (uint32_t key = 0; key < keys.slots().count; ++key) {
          multiplier.add_product(key);
          multiplier.finish(residues);
          for (size_t j = 0; j < m; ++j) values[j] = folded_value(ring, residues, m, j);
          if (near.passes(loaded->rows(), keys.slots(), {row, key}, values)) {
            hits.push_back({i, {row, key}});
          }
        }
      }
    }
    return hits;
  }

  void do_fold(const Loaded& rows, const Keys& keys, Sums sums, size_t m,
               MutableWords residues) const override {
    const Turn turn;
    const Ring& ring = *rows.rows().ring;
    Multiplier multiplier(fields_of(ring), rows, keys);
    for (size_t i = 0; i < sums.count(); ++i) {
      for (const Pair& term : sums[i]) {
        multiplier.set_row(term.row);
        multiplier.add_product(term.key);
      }
      multiplier.finish(residues.subspan(i * ring.primes() * m, ring.primes() * m));
    }
  }

  void do_transform(const Ring& ring, Direction direction,
                    MutableWords polynomials) const override {
    const Turn turn;
    transform_parts(fields_of(ring), ring.degree(), direction, polynomials);
  }

  void do_transform(const AnyRing& ring, Direction direction, Words a,
                    MutableWords out) const override {
    const Turn turn;
    const uint32_t q = ring.modulus().value();
    std::ranges::transform(a, out.begin(), [q](uint32_t x) { return x % q; });
    transform_parts({field_of(ring.degree(), q)}, ring.degree(), direction, out);
  }

  void do_convolve(const AnyRing& ring, Words a, Words b, MutableWords out) const override {
    const Turn turn;
    const uint32_t q = ring.modulus().value();
    if (ring.has_ntt() && is_small(q) && ring.wrap() == Wrap::kNegacyclic) {
      convolve_twisted(*field_of(ring.degree(), q), ring.degree(), q, a, b, out);
    } else {
      convolve_in_full(ring, a, b, out);
    }
  }

  void do_convolve(const LongRing& ring, Longs a, Longs b, MutableLongs out) const override {
    const Turn turn;
    convolve_in_full(ring, a, b, out);
  }

  void do_multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) const override {
    const size_t n = ring.degree();
    for (size_t at = 0; at < a.size(); at += n) {
      const long q = static_cast<long>(ring.modulus(at / n % ring.primes()).value());
      const NTL::mulmod_t inverse = NTL::PrepMulMod(q);
      const Words other = b.subspan(at % b.size(), n);
      for (size_t i = 0; i < n; ++i) {
        const long product =
            NTL::MulMod(static_cast<long>(a[at + i]), static_cast<long>(other[i]), q, inverse);
        sum[at + i] =
            static_cast<uint32_t>(NTL::AddMod(static_cast<long>(sum[at + i]), product, q));
      }
    }
  }

  std::shared_ptr<const NtlRing> field_of(size_t n, uint32_t q) const {
    require_small_modulus(q);
    return fields_.get({n, q}, [&] { return std::make_shared<NtlRing>(n, q); });
  }

  Fields fields_of(const Ring& ring) const {
    Fields fields;
    for (size_t prime = 0; prime < ring.primes(); ++prime) {
      fields.push_back(field_of(ring.degree(), ring.modulus(prime).value()));
    }
    return fields;
  }

  mutable Cache<std::pair<size_t, uint32_t>, NtlRing> fields_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend() { return std::make_shared<ReferenceBackend>(); }

}  // namespace latticework::reference
