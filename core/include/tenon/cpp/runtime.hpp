// Starting the runtime, and the load report.
#pragma once

#include <string>
#include <tenon/cpp/check.hpp>

namespace tenon::inline TENON_CPP_NAMESPACE {

// Optional: init({.device = "cuda:1", .fallback = "error"}). The size is stamped here.
inline void init(tenon_options options) {
  options.size = sizeof(options);
  check(tenon_init(&options));
}

inline void load_plugin(const std::string& path) { check(tenon_plugin_load(path.c_str())); }

// As JSON. `flags` are TENON_REPORT_*.
inline std::string load_report(uint32_t flags = 0) {
  std::string json;
  check(tenon_report(flags, append_to_string, &json));
  return json;
}

}  // namespace tenon::inline TENON_CPP_NAMESPACE
