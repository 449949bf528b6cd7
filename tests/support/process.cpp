#include "tests/support/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>

namespace tenon::testing {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = texts[i].data();
  return pointers;
}

std::vector<std::string> environment_of(const ChildOptions& options) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const bool withheld = !options.withheld.empty() && text.starts_with(options.withheld);
    const bool replaced = options.variables.contains(text.substr(0, text.find('=')));
    if (!withheld && !replaced && !text.starts_with("GTEST_")) entries.push_back(text);
  }
  for (const auto& [name, value] : options.variables) entries.emplace_back(name) += "=" + value;
  return entries;
}

// -1 if the child was lost.
int reap(pid_t child) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child) return -1;
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// No exception may carry a forked child back into the test.
// NOLINTNEXTLINE(bugprone-exception-escape)
[[noreturn]] void exit_with(const std::function<int()>& body) noexcept {
  const int code = body();
  std::fflush(nullptr);
  _exit(code);
}

}  // namespace

Child::Child(std::vector<std::string> words, const ChildOptions& options) {
  std::vector<std::string> environment = environment_of(options);
  const std::filesystem::path out = output_.path() / "out";
  const std::filesystem::path err = output_.path() / "err";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY | O_CREAT, 0600);
  if (!options.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
  }
  const int error = posix_spawnp(&id_, words.at(0).c_str(), &actions, nullptr,
                                 pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), words[0]);
}

Child::~Child() {
  if (id_ != 0 && kill(id_, SIGKILL) == 0) reap(id_);
}

Ended Child::wait() {
  const int code = id_ != 0 ? reap(std::exchange(id_, 0)) : -1;
  return {code, read_text(output_.path() / "out"), read_text(output_.path() / "err")};
}

std::vector<std::string> this_test_alone() {
  const auto& test = *::testing::UnitTest::GetInstance()->current_test_info();
  return {std::filesystem::read_symlink("/proc/self/exe"), "--gtest_brief=1",
          std::string("--gtest_filter=") + test.test_suite_name() + "." + test.name()};
}

bool passed_alone(const Ended& ended) {
  return ended.code == 0 && ended.out.find("[  PASSED  ] 1 test.") != std::string::npos;
}

int code_of_fork(const std::function<int()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) exit_with(body);
  return reap(child);
}

}  // namespace tenon::testing
