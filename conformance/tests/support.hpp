// What the tests of `tenon conform` share.
#pragma once

#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "conformance/reports/quoting.hpp"
#include "tests/support/process.hpp"

namespace tenon::conform {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::Ended;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using testing::read_text;
using testing::run_bash;

// The built `tenon conform`, on one of the plugins in conformance/faults unless `fault` is empty.
inline std::string conform_command(const std::string& fault) {
  const auto word = [](const std::string& file) {
    return shell_word((testing::build_root() / file).string());
  };
  return word("bin/tenon") + " conform" +
         (fault.empty() ? "" : " " + word("tests/faults/libtenon_" + fault + ".so"));
}

}  // namespace tenon::conform
