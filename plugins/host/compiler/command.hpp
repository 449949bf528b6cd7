// The machine's C compiler, as a program to run.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tenon::host {

class CompilerCommand {
 public:
  // The one that TENON_HOST_COMPILER names, or else the first on PATH. It runs nothing. Throws
  // TENON_UNSUPPORTED, and says what to do, if there is none.
  CompilerCommand();

  // Changes when the program is replaced.
  const std::string& identity() const { return identity_; }

  // Runs it with more arguments, without a shell, and waits. Both of its outputs go to `log`. False
  // if it reports a failure.
  bool run(const std::vector<std::string>& arguments, const std::filesystem::path& input,
           const std::filesystem::path& log) const;

 private:
  std::vector<std::string> words_;  // The first is an absolute path.
  std::string identity_;
};

}  // namespace tenon::host
