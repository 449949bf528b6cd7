#include "plugins/common/tests/support.hpp"

#include <chrono>
#include <cstdlib>
#include <thread>

#include "tests/support/process.hpp"

namespace tenon::testing {

bool in_child(std::map<std::string, std::string> variables) {
  constexpr const char* kInChild = "TENON_TEST_IN_CHILD";
  if (std::getenv(kInChild) != nullptr) return true;

  variables[kInChild] = "1";
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  if (library_path != nullptr && variables.contains("LD_LIBRARY_PATH")) {
    variables["LD_LIBRARY_PATH"].append(":").append(library_path);
  }
  const Ended child = run_program(this_test_alone(), {variables});
  EXPECT_TRUE(passed_alone(child)) << "exit code " << child.code << "\n" << child.out << child.err;
  return false;
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

std::filesystem::path sdk_folder(const std::string& name) {
  return std::filesystem::path(TENON_SDK_DIR) / name;
}

}  // namespace tenon::testing
