#include "process.hpp"

#include <gtest/gtest.h>
#include <tenon/base.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "tests/support/process.hpp"

namespace tenon::testing {
namespace {

// Turns a deadlock into a failure. No test comes near it, even under a sanitizer.
constexpr unsigned kDeadlineSeconds = 240;

[[maybe_unused]] const unsigned deadline = child_config() ? alarm(kDeadlineSeconds) : 0;

void run_caught(const std::function<void()>& body) {
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

}  // namespace

const char* child_config() { return std::getenv("TENON_TEST_CONFIG"); }

int child_role() {
  const char* role = std::getenv("TENON_TEST_ROLE");
  return role == nullptr ? 0 : std::stoi(role);
}

void run_again(const std::string& config, int role, int copies) {
  // The thread sanitizer would sleep for a second in each process that exits with a thread alive.
  const char* tsan = std::getenv("TSAN_OPTIONS");
  const ChildOptions options = {
      .variables = {{"TENON_TEST_CONFIG", config},
                    {"TENON_TEST_ROLE", std::to_string(role)},
                    {"TSAN_OPTIONS", "atexit_sleep_ms=0 " + std::string(tsan ? tsan : "")}},
      .withheld = "TENON_TEST_"};
  std::deque<Child> children;
  for (int copy = 0; copy < copies; ++copy) children.emplace_back(this_test_alone(), options);
  for (Child& child : children) {
    const Ended ended = child.wait();
    EXPECT_TRUE(passed_alone(ended) && ended.err.empty())
        << "The process for \"" << config.substr(0, 200) << "\" exited with " << ended.code << ":\n"
        << ended.out << ended.err;
  }
}

void run_forked(const std::function<void()>& body) {
  const int code = code_of_fork([&] {
    alarm(kDeadlineSeconds / 2);
    run_caught(body);
    return ::testing::Test::HasFailure() ? 1 : 0;
  });
  EXPECT_EQ(code, 0) << "the forked child";
}

void run_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&body, i] { run_caught([&] { body(i); }); });
  }
}

void await(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(100));
}

}  // namespace tenon::testing

#ifdef __SANITIZE_ADDRESS__
// The minimal plugin disguises its addresses, so the leak checker cannot see the core's cache. The
// patch tests' chip is made of the same code.
// NOLINTBEGIN(bugprone-reserved-identifier)
TENON_API const char* __lsan_default_suppressions() {
  return "leak:libtenon_minimal.so\nleak:libtenon_chip.so";
}
TENON_API const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(bugprone-reserved-identifier)
#endif
