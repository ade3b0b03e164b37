#include <pybind11/stl.h>

#include <map>
#include <optional>

#include "base/error.h"
#include "buffers.h"
#include "gil.h"
#include "schemes/ntru_peks/peks.h"

namespace latticework::bindings::for_ntru_peks {
namespace {

using ntru_peks::Ciphertexts;
using ntru_peks::Encryptor;
using ntru_peks::Matches;
using ntru_peks::Parameters;
using ntru_peks::PublicKey;
using ntru_peks::SecretKey;
using ntru_peks::Trapdoor;

// Ciphertexts, with the Python buffers that they borrow.
struct HeldCiphertexts {
  HeldCiphertexts(const Parameters& parameters, const py::buffer& a, const py::buffer& b,
                  const py::buffer& c, std::string name)
      : slots(a),
        targets(b),
        rest(c),
        view(parameters, {slots.bytes(), targets.bytes(), rest.bytes()}, std::move(name)) {}

  Borrowed slots, targets, rest;
  Ciphertexts view;
};

// Views of a list of bytes, which the caller must not change until it is done with them.
std::vector<std::string_view> views_of(const py::list& keywords) {
  std::vector<std::string_view> views;
  views.reserve(keywords.size());
  for (const py::handle keyword : keywords) {
    char* data = nullptr;
    Py_ssize_t size = 0;
    if (PyBytes_AsStringAndSize(keyword.ptr(), &data, &size) != 0) throw py::error_already_set();
    views.emplace_back(data, size);
  }
  return views;
}

template <typename Class>
py::class_<Class> bind_stored(py::module_& module, const char* name) {
  return py::class_<Class>(module, name)
      .def_static("from_bytes",
                  [](const Parameters& parameters, const py::buffer& data) {
                    return Class::from_bytes(parameters, Borrowed(data).bytes());
                  })
      .def("to_bytes", [](const Class& self) { return to_python(self.to_bytes()); });
}

std::vector<Trapdoor> trapdoors(const SecretKey& key, const Scheduler& scheduler,
                                const std::vector<std::string_view>& keywords) {
  return scheduler.map(keywords.size(), [&](size_t i) { return key.trapdoor(keywords[i]); });
}

void encrypt(Encryptor& self, const Scheduler& scheduler, const py::list& words,
             const std::vector<size_t>& sizes, std::optional<std::string_view> seed,
             const py::buffer& slots, const py::buffer& targets, const py::buffer& rest) {
  const std::vector<std::string_view> keywords = views_of(words);
  const Borrowed a(slots, true);
  const Borrowed b(targets, true);
  const Borrowed c(rest, true);
  const WithoutGil released;
  self.encrypt(scheduler, keywords, sizes, seed_from(seed),
               {a.writable(), b.writable(), c.writable()});
}

Matches find(const Scheduler& scheduler, const std::vector<const Trapdoor*>& keys,
             const std::vector<const HeldCiphertexts*>& held) {
  std::vector<const Ciphertexts*> batches;
  batches.reserve(held.size());
  for (const HeldCiphertexts* batch : held) batches.push_back(&batch->view);
  return {scheduler, keys, batches};
}

// For each trapdoor that has hits in one batch, their rows.
py::dict rows_in(const Matches& matches, size_t batch) {
  std::map<uint32_t, std::vector<uint64_t>> rows;
  const Range range = matches.in_batch(batch);
  for (const Hit& hit : matches.hits().subspan(range.begin, range.size())) {
    rows[hit.pair.key].push_back(hit.pair.row);
  }
  py::dict result;
  for (const auto& [key, found] : rows) result[py::int_(key)] = numbers_to_python(found);
  return result;
}

void bind_parameters(py::module_& module) {
  py::class_<Parameters>(module, "Parameters")
      .def_readonly("id", &Parameters::id)
      .def_readonly("name", &Parameters::name)
      .def_readonly("security_bits", &Parameters::security_bits)
      .def_readonly("is_for_studies", &Parameters::is_for_studies)
      .def_property_readonly("entry_bytes",
                             [](const Parameters& self) {
                               return std::tuple(self.slot_bytes(), self.target_bytes(),
                                                 self.rest_bytes());
                             })
      .def_property_readonly("degree", [](const Parameters& self) { return self.ring().degree(); })
      .def_property_readonly("primes",
                             [](const Parameters& self) {
                               std::vector<uint32_t> primes(self.ring().primes());
                               for (size_t i = 0; i < primes.size(); ++i) {
                                 primes[i] = self.ring().modulus(i).value();
                               }
                               return primes;
                             })
      .def_property_readonly("is_packed", &Parameters::is_packed)
      .def("extent",
           [](const Parameters& self, const std::vector<size_t>& messages) {
             const auto [rows, targets] = self.extent(messages);
             return std::pair(rows, targets);
           })
      .def("checksum_bytes", &Ciphertexts::checksum_bytes);
  module.attr("MOST_MARKS") = ntru_peks::kMostMarks;
  module.def("parameters", ntru_peks::parameters, py::return_value_policy::reference);
  module.def("parameter_sets", [] {
    py::list sets;
    for (const Parameters& set : ntru_peks::parameter_sets()) {
      sets.append(py::cast(set, py::return_value_policy::reference));
    }
    return sets;
  });
}

void bind_ciphertexts(py::module_& module) {
  using Held = HeldCiphertexts;
  py::class_<Held>(module, "Ciphertexts")
      .def(py::init<const Parameters&, py::buffer, py::buffer, py::buffer, std::string>())
      .def("targets_of",
           [](const Held& self, size_t start, size_t stop) {
             if (start > stop || stop > self.view.size()) throw InputError("no such rows");
             const Range targets = self.view.targets_of({start, stop});
             return std::pair(targets.begin, targets.end);
           })
      .def("checksums",
           [](const Held& self, const Scheduler& scheduler) {
             std::vector<uint8_t> sums;
             {
               const WithoutGil released;
               sums = self.view.checksums(scheduler);
             }
             return to_python(sums);
           })
      .def("expect",
           [](Held& self, const py::buffer& checksums) {
             self.view.expect(Borrowed(checksums).bytes());
           })
      .def(
          "verify", [](const Held& self, const Scheduler& on) { self.view.verify(on); }, Released())
      .def(
          "make_resident",
          [](const Held& self, const Scheduler& on) { self.view.make_resident(on); }, Released());
}

}  // namespace

void bind(py::module_& module) {
  bind_parameters(module);
  bind_ciphertexts(module);
  bind_stored<Trapdoor>(module, "Trapdoor");
  bind_stored<PublicKey>(module, "PublicKey");
  py::class_<Encryptor>(module, "Encryptor")
      .def(py::init<const PublicKey&>(), py::keep_alive<1, 2>())
      .def("encrypt", encrypt);
  bind_stored<SecretKey>(module, "SecretKey")
      .def_static(
          "generate",
          [](const Parameters& parameters, std::optional<std::string_view> seed) {
            return SecretKey::generate(parameters, seed_from(seed));
          },
          Released())
      .def("public_key", [](const SecretKey& self) { return self.public_key(); })
      .def("trapdoors", trapdoors, Released());
  py::class_<Matches>(module, "Matches").def("rows_in", rows_in);
  module.def("find", find, Released());
}

}  // namespace latticework::bindings::for_ntru_peks
