// How a process that ran a plugin came to its end.
#pragma once

#include <csignal>
#include <cstring>
#include <string>

namespace tenon::loader {

// What the plugin did, from the answer of waitid: "was killed by SIGILL (Illegal instruction)".
inline std::string describe_end(const siginfo_t& end) {
  if (end.si_code == CLD_EXITED) {
    return "ended the process with exit code " + std::to_string(end.si_status);
  }
  const char* name = sigabbrev_np(end.si_status);
  return std::string("was killed by ") + (name != nullptr ? "SIG" : "a signal") +
         (name != nullptr ? name : "") + " (" + strsignal(end.si_status) + ")";
}

}  // namespace tenon::loader
