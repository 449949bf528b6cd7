#include "loader/tests/sandbox.hpp"

#include <cstdlib>
#include <fstream>

#include "loader/failure.hpp"
#include "tests/support/process.hpp"

namespace tenon::loader {

fs::path write_text(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

fs::path fixture(const std::string& file) {
  return tenon::testing::build_root() / "tests/loader" / file;
}

ScopedVariable::ScopedVariable(const char* name, const char* value) : name_(name) {
  if (const char* before = std::getenv(name)) before_ = before;
  value != nullptr ? setenv(name, value, 1) : unsetenv(name);
}

ScopedVariable::~ScopedVariable() {
  before_ ? setenv(name_, before_->c_str(), 1) : unsetenv(name_);
}

thread_local std::vector<std::string> Sandbox::warnings_;

Sandbox::Sandbox() {
  static const tenon_host host = {
      TENON_SIZED(tenon_host),
      .abi_major = TENON_ABI_MAJOR,
      .abi_minor = TENON_ABI_MINOR,
      .fail = fail,
      .log =
          [](tenon_log_level level, const char* message) {
            if (level <= TENON_LOG_WARN) warnings_.emplace_back(message);
          },
  };
  warnings_.clear();
  fs::create_directory(folder_);
  options_ = {.plugin_path = {folder_},
              .default_folders = false,
              .library_dir = tenon::testing::build_root() / "lib",
              .cache_dir = root_ / "cache",
              .host = &host};
}

fs::path Sandbox::write_plugin(const fs::path& path, const std::string& script,
                               const std::string& from) {
  std::string words = "log=" + (root_ / "events").string();
  if (!script.empty()) words.append(" ").append(script);
  words += '\0';
  std::string bytes = read_text(fixture(from));
  return write_text(path, bytes.replace(bytes.find("SCRIPT GOES HERE"), words.size(), words));
}

fs::path Sandbox::add(const std::string& name, const std::string& script) {
  return write_plugin(folder_ / ("libtenon_" + name + ".so"), "name=" + name + " " + script);
}

fs::path Sandbox::write_driver(const fs::path& path, const std::string& from) {
  return write_text(path, read_text(fixture(from)));
}

void Sandbox::search() { loader_ = std::make_unique<Loader>(options_); }

void Sandbox::search_and_start() {
  search();
  loader().start(loader().plugins());
}

void Sandbox::start(const std::string& name) { loader().start(std::vector{&plugin(name)}); }

Plugin& Sandbox::plugin(const std::string& name) {
  Plugin* found = loader().find(name);
  if (found == nullptr) throw std::runtime_error("no plugin is called " + name);
  return *found;
}

std::vector<std::string> Sandbox::states() {
  std::vector<std::string> lines;
  for (const Plugin* plugin : loader().plugins()) {
    const std::string name = plugin->name.empty() ? plugin->path.filename().string() : plugin->name;
    lines.push_back(name + " " + std::string(state_name(plugin->state)));
    const bool loaded = plugin->state == State::kLoaded;
    EXPECT_EQ(plugin->reason.empty(), loaded) << lines.back();
    EXPECT_EQ(plugin->advice.empty(), loaded) << lines.back();
    EXPECT_TRUE(loaded || plugin->devices.empty()) << lines.back();
  }
  return lines;
}

std::string Sandbox::take_events() {
  std::string events = read_text(root_ / "events");
  fs::remove(root_ / "events");
  return events;
}

bool Sandbox::probes() {
  take_events();
  search_and_start();
  return take_events().find("probe ") != std::string::npos;
}

std::string Sandbox::run_client(const std::string& before, const std::string& after) {
  const tenon::testing::Ended client = tenon::testing::run_program(
      {"sh", "-c", before + " \"$@\" " + after, "sh", fixture("client"), options_.library_dir,
       options_.cache_dir, folder_, root_ / "report"});
  EXPECT_EQ(client.code, 0) << client.err;
  return read_text(root_ / "report");
}

}  // namespace tenon::loader
