#include "plugins/common/tests/support.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <vector>

#include "testing/paths.hpp"

namespace tenon::testing {
namespace {

constexpr const char* kInChild = "TENON_TEST_IN_CHILD";

std::vector<std::string> environment_with(std::map<std::string, std::string> variables) {
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  if (library_path != nullptr && variables.contains("LD_LIBRARY_PATH")) {
    variables["LD_LIBRARY_PATH"].append(":").append(library_path);
  }
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const size_t equals = text.find('=');
    // GoogleTest's own could send the test to another shard.
    if (!text.starts_with("GTEST_")) variables.emplace(text.substr(0, equals), &text[equals + 1]);
  }
  std::vector<std::string> entries = {std::string(kInChild) + "=1"};
  for (const auto& [name, value] : variables) entries.emplace_back(name).append("=").append(value);
  return entries;
}

}  // namespace

bool in_child(const std::map<std::string, std::string>& variables) {
  if (std::getenv(kInChild) != nullptr) return true;

  const auto& test = *::testing::UnitTest::GetInstance()->current_test_info();
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string filter = std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name();
  const std::array<char*, 3> arguments = {program.data(), filter.data(), nullptr};
  std::vector<std::string> entries = environment_with(variables);
  std::vector<char*> environment(entries.size() + 1);
  for (size_t i = 0; i < entries.size(); ++i) environment[i] = entries[i].data();

  const TempDir folder;
  const std::filesystem::path log = folder.path() / "log";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  int status =
      posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (status == 0 && waitpid(child, &status, 0) != child) status = -1;

  std::ostringstream output;
  output << std::ifstream(log).rdbuf();
  EXPECT_EQ(status, 0) << output.str();
  EXPECT_THAT(output.str(), ::testing::EndsWith("[  PASSED  ] 1 test.\n"));
  return false;
}

std::filesystem::path sdk_folder(const std::string& name) {
  const auto setting = [](const char* variable, const std::filesystem::path& otherwise) {
    const char* value = std::getenv(variable);
    return value != nullptr && *value != '\0' ? std::filesystem::path(value) : otherwise;
  };
  const std::filesystem::path cache = setting("XDG_CACHE_HOME", setting("HOME", "/") / ".cache");
  return setting("TENON_SDKS", cache / "tenon-sdks") / name;
}

}  // namespace tenon::testing
