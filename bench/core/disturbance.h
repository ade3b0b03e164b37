// Notices when other work on the machine has spoilt a measurement. disturbance.py does the same.
#pragma once

#include <functional>
#include <vector>

namespace latticework::bench {

// Takes the samples of one action, and watches what else goes on meanwhile.
class Witness {
 public:
  // Gives the seconds that the call takes.
  double time(const std::function<void()>& action);

  // Whether most samples lost over a tenth of their time to other tasks, or over three in four
  // ended with so many other tasks ready to run that `threads` had no cores to themselves.
  bool is_disturbed(size_t threads) const;

 private:
  size_t held_up_ = 0;
  std::vector<long> others_;
};

}  // namespace latticework::bench
