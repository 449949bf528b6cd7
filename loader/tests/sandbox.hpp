// A test's own plugin folder and cache, and copies of fixtures/scripted.c to put there.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "loader/loader.hpp"
#include "tests/support/paths.hpp"

namespace tenon::loader {

namespace fs = std::filesystem;
using tenon::testing::read_text;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Makes the folders, and a new file in place of any that is there.
fs::path write_text(const fs::path& path, const std::string& text);
fs::path fixture(const std::string& file);

// Sets a variable, or unsets it for null, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value);
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> before_;
};

class Sandbox : public ::testing::Test {
 protected:
  Sandbox();

  // Writes a plugin that runs `script` and logs where it has been.
  fs::path write_plugin(const fs::path& path, const std::string& script,
                        const std::string& from = "scripted.so");
  // The same as libtenon_NAME.so in `folder_`, calling itself `name`.
  fs::path add(const std::string& name, const std::string& script = "");
  // A copy of fixtures/driver.c.
  fs::path write_driver(const fs::path& path, const std::string& from = "libfixture_driver.so");

  // Each makes a new loader, as a new process would. The second starts every driver too.
  void search();
  void search_and_start();
  void start(const std::string& name);

  Loader& loader() { return *loader_; }
  Plugin& plugin(const std::string& name);
  // "NAME STATE" for each file, in order. It checks that a bad state has a reason and advice.
  std::vector<std::string> states();
  // The phases that plugins have reached since the last call: "probe NAME count", "here NAME load".
  std::string take_events();
  // Whether search_and_start() runs a plugin in a helper.
  bool probes();
  // What fixtures/client.cpp reports when a shell runs it between `before` and `after`.
  std::string run_client(const std::string& before, const std::string& after = "");

  tenon::testing::TempDir temporary_;
  fs::path root_ = fs::canonical(temporary_.path());
  fs::path folder_ = root_ / "plugins";
  Options options_;
  std::unique_ptr<Loader> loader_;
  static thread_local std::vector<std::string> warnings_;
};

}  // namespace tenon::loader
