// The child processes of tests.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/paths.hpp"

namespace tenon::testing {

struct ChildOptions {
  std::map<std::string, std::string> variables;  // Beside those that it inherits.
  std::string withheld;                          // It inherits no variable that begins with this.
  std::filesystem::path folder;                  // Empty: this process's.
};

struct Ended {
  int code = -1;  // As a shell gives it: 128 plus the number of a signal that killed it.
  std::string out;
  std::string err;
};

// A program that runs beside the test. It inherits none of GoogleTest's variables, which could send
// a test of its own to another shard.
class Child {
 public:
  // A first word with no slash is looked for on the PATH. Throws if the program cannot be started.
  explicit Child(std::vector<std::string> words, const ChildOptions& options = {});
  ~Child();  // Kills one that nobody waited for.
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  Ended wait();

 private:
  TempDir output_;
  pid_t id_ = 0;
};

inline Ended run_program(std::vector<std::string> words, const ChildOptions& options = {}) {
  return Child(std::move(words), options).wait();
}

inline Ended run_bash(const std::string& script, const ChildOptions& options = {}) {
  return run_program({"bash", "-c", script}, options);
}

// The words that run the current test, and no other.
std::vector<std::string> this_test_alone();

// Whether a run of those words passed. One that ran no test, or skipped it, did not.
bool passed_alone(const Ended& ended);

// Runs `body` in a fork of this process, which exits with its result and runs no exit handlers.
// Gives the code, as in Ended.
int code_of_fork(const std::function<int()>& body);

}  // namespace tenon::testing
