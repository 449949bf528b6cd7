// Shell commands and files, for the tests of `tenon conform`.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <sstream>

#include "conformance/reports/quoting.hpp"
#include "testing/paths.hpp"

namespace tenon::conform {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

inline std::string contents(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

struct Printed {
  int code = -1;
  std::string text;  // The standard output.
};

inline Printed bash(const std::string& script) {
  FILE* pipe = popen(("exec bash -c " + shell_word(script)).c_str(), "r");
  Printed printed;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) printed.text += static_cast<char>(c);
  const int status = pclose(pipe);
  printed.code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return printed;
}

}  // namespace tenon::conform
