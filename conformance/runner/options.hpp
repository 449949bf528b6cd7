// What a run is asked to do.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::conform {

using Clock = std::chrono::steady_clock;

struct Options {
  std::string suite;              // The program of conformance/protocol.hpp.
  std::string command = "tenon";  // How the user called this one.
  std::string plugin;             // A library, a manifest or a name.
  std::string device;             // Empty: the plugin's first.
  std::vector<std::string> filters;
  std::string expected_failures;  // A file. Empty: none.
  uint64_t seed = 1;
  bool quick = false;
  double timeout = 0;  // In seconds, for every deadline. 0: the suite's own.
  size_t jobs = 1;

  Clock::duration deadline(Clock::duration suites_own) const {
    const std::chrono::duration<double> given(timeout);
    return timeout > 0 ? std::chrono::duration_cast<Clock::duration>(given) : suites_own;
  }
};

}  // namespace tenon::conform
