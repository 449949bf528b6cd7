// Shell commands and files, for the tests of `tenon conform`.
#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "conformance/reports/quoting.hpp"
#include "testing/paths.hpp"

namespace tenon::conform {

using Json = nlohmann::json;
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
  setenv("SCRIPT", script.c_str(), 1);
  FILE* pipe = popen(R"(exec bash -c "$SCRIPT")", "r");
  Printed printed;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) printed.text += static_cast<char>(c);
  const int status = pclose(pipe);
  printed.code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return printed;
}

// The built `tenon conform`, on one of the plugins in conformance/faults unless `fault` is empty.
inline std::string conform_command(const std::string& fault) {
  const auto word = [](const std::string& file) {
    return shell_word((testing::build_root() / file).string());
  };
  return word("bin/tenon") + " conform" +
         (fault.empty() ? "" : " " + word("tests/faults/libtenon_" + fault + ".so"));
}

}  // namespace tenon::conform
