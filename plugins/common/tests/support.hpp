// What the tests of the driver plugins share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::testing {

// A driver is chosen once per process. So this runs the current test again in a new process, with
// `variables` set, and expects that to exit with 0. It is true there, and false in the parent:
//
//   if (!in_child({{"NAME", "value"}})) return;
//
// LD_LIBRARY_PATH is put before the one in force.
bool in_child(std::map<std::string, std::string> variables = {});

// Where tools/scripts/conda-env.sh installs the packages that it is given under `name`.
std::filesystem::path sdk_folder(const std::string& name);

// Whether `holds` becomes true, for what other threads or processes bear on.
bool eventually(const std::function<bool()>& holds);

// Matches a callable that throws an Error with this status, whose message matches `message`.
inline auto Fails(tenon_status status, const ::testing::Matcher<std::string>& message) {
  return ::testing::Throws<Error>(::testing::AllOf(::testing::Property(&Error::status, status),
                                                   ::testing::Property(&Error::what, message)));
}

}  // namespace tenon::testing
