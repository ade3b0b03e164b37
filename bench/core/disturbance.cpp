#include "disturbance.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "lab.h"

namespace latticework::bench {
namespace {

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

long sleeps() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

long other_ready_tasks() {
  double load = 0;
  long ready = 1;
  std::ifstream("/proc/loadavg") >> load >> load >> load >> ready;
  return ready - 1;
}

}  // namespace

double Witness::time(const std::function<void()>& action) {
  const long slept = sleeps();
  const double started = thread_seconds();
  const double seconds = time_of(action);
  // A thread that waits for its helpers or for a GPU is off its core for reasons of its own.
  if (thread_seconds() - started < 0.9 * seconds && sleeps() == slept) ++held_up_;
  others_.push_back(other_ready_tasks());
  return seconds;
}

bool Witness::is_disturbed(size_t threads) const {
  const long spare = std::max(0L, sysconf(_SC_NPROCESSORS_ONLN) - static_cast<long>(threads));
  const auto crowded = std::ranges::count_if(others_, [&](long others) { return others > spare; });
  return 2 * held_up_ > others_.size() || 4 * static_cast<size_t>(crowded) > 3 * others_.size();
}

}  // namespace latticework::bench
