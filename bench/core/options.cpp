#include "options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>
#include <charconv>
#include <sstream>

#include "base/error.h"
#include "engine/thread_pool.h"
#include "ring/any_ring.h"
#include "schemes/cp_abe/parameters.h"

namespace latticework::bench {
namespace {

Sweep numbers(const std::string& flag, const std::string& text, size_t least, size_t most) {
  Sweep sweep;
  std::istringstream items(text + ",");
  for (std::string item; std::getline(items, item, ',');) {
    size_t number = 0;
    const auto [end, error] = std::from_chars(item.data(), item.data() + item.size(), number);
    if (error != std::errc() || end != item.data() + item.size() || number < least ||
        number > most) {
      throw InputError(std::string(flag).append(" takes whole numbers from ") +
                       std::to_string(least) + " to " + std::to_string(most) + ", not '" +
                       std::string(item).append("'"));
    }
    sweep.push_back(number);
  }
  std::ranges::sort(sweep);
  sweep.erase(std::unique(sweep.begin(), sweep.end()), sweep.end());
  return sweep;
}

// Such an option holds its last value if it is repeated.
template <typename Take>
CLI::Option* add_value(CLI::App& app, const std::string& flag, const std::string& help,
                       const Take& take) {
  return app.add_option_function<std::string>(flag, take, help)->take_last();
}

void add_number(CLI::App& app, const std::string& flag, size_t& number, size_t most,
                const std::string& help) {
  add_value(app, flag, help, [&number, flag, most](const std::string& text) {
    if (text.find(',') != std::string::npos) throw InputError(flag + " takes one number");
    number = numbers(flag, text, 1, most).front();
  })->type_name("N");
}

void add_sweep(CLI::App& app, const std::string& flag, Sweep& sweep, size_t least, size_t most,
               const std::string& help) {
  add_value(app, flag, help, [&sweep, flag, least, most](const std::string& text) {
    sweep = numbers(flag, text, least, most);
  })->type_name("N,N...");
}

void add_options(CLI::App& app, Options& options) {
  app.add_option("STUDY", options.studies,
                 "By default all: peks sizes pairs queries abe ntt threads ladder gpu lwe-peks "
                 "rhibe rank-abe");
  app.add_option("-o,--output", options.output, "A new file; by default, standard output")
      ->type_name("FILE")
      ->take_last();
  app.add_flag("--quick", options.is_quick, "Fewer sizes and samples");
  app.add_option("--device", options.devices,
                 "cpu, reference or cuda:N, and may be repeated; by default all there are")
      ->type_name("DEVICE")
      ->allow_extra_args(false);
  app.add_option("--name", options.name, "What a report calls this machine")->take_last();
  add_number(app, "--repeats", options.repeats, 100'000, "Samples for each measurement");
  add_number(app, "--memory-mb", options.memory_mb, 100'000'000,
             "For the largest batch; by default half of what is available");
  app.add_flag("--emulated", options.is_emulated,
               "This is a whole emulated machine, which cannot be seen from inside");
  add_sweep(app, "--pairs", options.pairs, 1, 1'000'000'000, "Ciphertexts in an index");
  add_sweep(app, "--queries", options.queries, 1, 1024, "Queries that share a pass");
  add_sweep(app, "--attributes", options.attributes, 1, cp_abe::kMaxAttributes,
            "Attributes of a CP-ABE authority");
  add_sweep(app, "--degrees", options.degrees, AnyRing::kMinDegree, AnyRing::kMaxDegree,
            "Degrees of the ring, which are powers of two");
  add_sweep(app, "--batches", options.batches, 1, 1'000'000'000, "Polynomials in a batch");
  add_sweep(app, "--threads", options.threads, 1, 1024, "Threads on the CPU");
}

void fill_defaults(Options& options) {
  const auto fill = [&](Sweep& sweep, const Sweep& quick, const Sweep& full) {
    if (sweep.empty()) sweep = options.is_quick ? quick : full;
  };
  fill(options.pairs, {1000, 10'000, 100'000}, {1000, 10'000, 50'000, 200'000, 1'000'000});
  fill(options.queries, {1, 8, 64}, {1, 2, 4, 8, 16, 32, 64, 256});
  fill(options.attributes, {10, 20, 32}, {6, 8, 10, 16, 20, 32, 128});
  fill(options.degrees, {256, 1024, 4096}, {16, 256, 1024, 4096, 16'384, 65'536});
  fill(options.batches, {1, 64, 4096}, {1, 8, 64, 512, 4096, 32'768});
  Sweep doubling;
  for (size_t threads = 1; threads < usable_cores(); threads *= 2) doubling.push_back(threads);
  doubling.push_back(usable_cores());
  fill(options.threads, doubling, doubling);
  if (options.repeats == 0) options.repeats = options.is_quick ? 3 : 11;
}

}  // namespace

std::optional<Options> parse_options(int count, const char* const* arguments) {
  Options options;
  CLI::App app("Measures this machine, and writes JSON for `latticework bench report`.",
               "latticework-bench");
  add_options(app, options);
  try {
    app.parse(count, arguments);
  } catch (const CLI::CallForHelp& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    throw InputError("there is no option " + app.remaining().front() + "; --help lists them");
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
  for (const size_t degree : options.degrees) {
    if (!std::has_single_bit(degree)) {
      throw InputError("--degrees takes powers of two, not '" + std::to_string(degree) + "'");
    }
  }
  fill_defaults(options);
  return options;
}

}  // namespace latticework::bench
