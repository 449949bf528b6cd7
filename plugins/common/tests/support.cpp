#include "plugins/common/tests/support.hpp"

#include <cstdlib>

#include "testing/process.hpp"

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

std::filesystem::path sdk_folder(const std::string& name) {
  return std::filesystem::path(TENON_SDK_DIR) / name;
}

}  // namespace tenon::testing
