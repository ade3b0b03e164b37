// The definition of every kernel, written to be read.
#include <algorithm>
#include <numeric>

#include "cpu/kernels.h"
#include "ring/packing.h"

namespace latticework::cpu {
namespace {

// The m running sums for each prime.
class Folder {
 public:
  Folder(const Ring& ring, size_t m) : ring_(ring), m_(m), sums_(ring.primes() * m, 0) {}

  void add(Words row, Words key) {
    const size_t n = ring_.degree();
    for (size_t part = 0; part < row.size() / n; ++part) {
      uint64_t* sums = &sums_[part % ring_.primes() * m_];
      for (size_t i = part * n; i < (part + 1) * n; i += m_) {
        for (size_t k = 0; k < m_; ++k) sums[k] += uint64_t{row[i + k]} * key[i + k];
      }
    }
  }

  // Writes the coefficients, and starts a new sum.
  void finish(MutableWords residues) {
    for (size_t prime = 0; prime < ring_.primes(); ++prime) {
      for (size_t k = prime * m_; k < (prime + 1) * m_; ++k) {
        residues[k] = ring_.modulus(prime).reduce(sums_[k]);
      }
      ring_.ntt(prime).unfold(residues.subspan(prime * m_, m_));
    }
    std::ranges::fill(sums_, 0);
  }

 private:
  const Ring& ring_;
  size_t m_;
  SecretVector<uint64_t> sums_;
};

std::vector<Pair> scan(const Rows& rows, Range range, const SieveKeys& forms, size_t m,
                       const Near& near) {
  const KeySlots& keys = forms.keys();
  const Ring& ring = *rows.ring;
  Folder folder(ring, m);
  Slots row(keys.key_words());
  SecretVector<uint32_t> residues(ring.primes() * m);
  SecretVector<uint32_t> values(m);
  std::vector<Pair> passed;
  for (size_t i = range.begin; i < range.end; ++i) {
    unpack(ring, rows.row(i), row);
    for (uint32_t key = 0; key < keys.count; ++key) {
      folder.add(row, keys.key(key));
      folder.finish(residues);
      for (size_t j = 0; j < m; ++j) values[j] = folded_value(ring, residues, m, j);
      if (near.passes(rows, keys, {i, key}, values)) passed.push_back({i, key});
    }
  }
  return passed;
}

void fold(const Rows& rows, const KeySlots& keys, Sums sums, size_t m, MutableWords residues) {
  const Ring& ring = *rows.ring;
  Folder folder(ring, m);
  Slots row(keys.key_words());
  for (size_t i = 0; i < sums.count(); ++i) {
    for (const Pair& term : sums[i]) {
      for (size_t w = 0; w < rows.width; ++w) {
        unpack(ring, rows.part(static_cast<size_t>(term.row), w),
               MutableWords(row).subspan(w * ring.words(), ring.words()));
      }
      folder.add(row, keys.key(term.key));
    }
    folder.finish(residues.subspan(i * ring.primes() * m, ring.primes() * m));
  }
}

void transform(const Ring& ring, Direction direction, MutableWords polynomials) {
  const size_t n = ring.degree();
  for (size_t part = 0; part < polynomials.size() / n; ++part) {
    ring.ntt(part % ring.primes()).transform(direction, polynomials.subspan(part * n, n));
  }
}

void multiply_add(const Ring& ring, Words a, Words b, MutableWords sum) {
  for (size_t at = 0; at < a.size(); at += ring.words()) {
    ring.multiply_add(a.subspan(at), b.subspan(at % b.size()), sum.subspan(at));
  }
}

void transform_any(const AnyRing& ring, Direction direction, Words a, MutableWords out) {
  const size_t n = ring.degree();
  for (size_t i = 0; i < a.size(); ++i) out[i] = ring.modulus().reduce(a[i]);
  for (size_t at = 0; at < out.size(); at += n) {
    ring.with_ntt([&](const auto& ntt) { ntt.transform(direction, out.subspan(at, n)); });
  }
}

// out = scale a b modulo the transform's prime, for one pair of polynomials.
template <typename Arithmetic>
void multiply(const BasicNtt<Arithmetic>& ntt, Words a, Words b, uint32_t scale, MutableWords out) {
  const Arithmetic& p = ntt.modulus();
  std::vector<uint32_t> other(out.size());
  for (size_t i = 0; i < out.size(); ++i) {
    other[i] = p.mul(b[i], scale);
    out[i] = p.reduce(a[i]);
  }
  ntt.transform(Direction::kForward, other);
  ntt.transform(Direction::kForward, out);
  for (size_t i = 0; i < out.size(); ++i) out[i] = p.mul(out[i], other[i]);
  ntt.transform(Direction::kInverse, out);
}

void convolve(const AnyRing& ring, Words a, Words b, MutableWords out) {
  const size_t n = ring.degree();
  std::vector<uint32_t> x(n);
  std::vector<uint32_t> y(n);
  std::vector<uint32_t> scaled(Crt::kMaxPrimes * n);
  for (size_t at = 0; at < a.size(); at += n) {
    for (size_t i = 0; i < n; ++i) {
      x[i] = ring.modulus().reduce(a[at + i]);
      y[i] = ring.modulus().reduce(b[at % b.size() + i]);
    }
    if (const Crt* crt = std::get_if<Crt>(&ring.method())) {
      for (size_t prime = 0; prime < crt->primes(); ++prime) {
        multiply(crt->ntt(prime), x, y, crt->scale(prime), {&scaled[prime * n], n});
      }
      crt->combine(scaled, out.subspan(at, n));
    } else {
      ring.with_ntt([&](const auto& ntt) { multiply(ntt, x, y, 1, out.subspan(at, n)); });
    }
  }
}

void convolve_long(const LongRing& ring, Longs a, Longs b, MutableLongs out) {
  const size_t n = ring.degree();
  const LongCrt& crt = ring.crt();
  std::vector<uint32_t> x(crt.primes() * n);
  std::vector<uint32_t> y(x.size());
  for (size_t at = 0; at < a.size(); at += n) {
    crt.split(a.subspan(at, n), x);
    if (at < b.size()) crt.split(b.subspan(at, n), y);
    for (size_t prime = 0; prime < crt.primes(); ++prime) {
      const MutableWords own(&x[prime * n], n);
      multiply(crt.ntt(prime), own, {&y[prime * n], n}, crt.scale(prime), own);
    }
    crt.combine(x, out.subspan(at, n));
  }
}

uint32_t plain_read(Words words, size_t /*streams*/, size_t /*ahead_bytes*/) {
  return std::accumulate(words.begin(), words.end(), uint32_t{0});
}

}  // namespace

const Kernels& scalar_kernels() {
  static constexpr Kernels kKernels{"scalar",      scan,     fold,          transform, multiply_add,
                                    transform_any, convolve, convolve_long, plain_read};
  return kKernels;
}

}  // namespace latticework::cpu
