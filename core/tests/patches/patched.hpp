// Starting the runtime with patches, and reading what it says of them.
#pragma once

#include <nlohmann/json.hpp>

#include "core/tests/work.hpp"
#include "tests/support/paths.hpp"

namespace tenon::testing {

// With every plugin that these tests use. The log is off unless asked for.
inline tenon_status init_patched(const char* patches, const char* log = "off") {
  const std::string path = plugin_file("sim") + ":" + plugin_file("minimal") + ":" +
                           plugin_file("host") + ":" + plugin_file("trace") + ":" +
                           plugin_file("validate") + ":" +
                           (build_root() / "tests/hookable").string();
  return Rig::init({.flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS,
                    .plugin_path = path.c_str(),
                    .patches = patches,
                    .log = log});
}

inline void start_patched(Rig& rig, const char* patches, const char* log = "off") {
  ok(init_patched(patches, log));
  rig.device = device_named(rig.id.c_str());
  rig.stream = result_of(tenon_stream_default, rig.device);
  if (rig.id.starts_with("sim:")) rig.sim = Sim(rig.device);
}

inline nlohmann::json report_on(const std::string& name) {
  const nlohmann::json all = nlohmann::json::parse(report());
  for (const auto& plugin : all["plugins"]) {
    if (plugin["name"] == name) return plugin;
  }
  throw std::runtime_error("the report has no plugin " + name);
}

// What `body` writes to standard error.
inline std::string stderr_of(const std::function<void()>& body) {
  ::testing::internal::CaptureStderr();
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  return ::testing::internal::GetCapturedStderr();
}

}  // namespace tenon::testing
