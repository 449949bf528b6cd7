// Checking why a C++ call is refused.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::testing {

// The message of the error that `body` throws, which must have `status`.
inline std::string refusal(const std::function<void()>& body,
                           tenon_status status = TENON_INVALID_ARGUMENT) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  return "accepted";
}

#define EXPECT_REFUSED(statement, message) \
  EXPECT_THAT(::tenon::testing::refusal([&] { statement; }), ::testing::HasSubstr(message))

}  // namespace tenon::testing
