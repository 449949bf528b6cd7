// The devices that these tests run on. See primitives.c.
#pragma once

#include <cstdlib>
#include <string>
#include <tenon/ops.hpp>

#include "tests/support/paths.hpp"

namespace tenon::testing {

inline std::string primitives_file() {
  return build_root() / "tests/decompositions/libtenon_primitives.so";
}

// sim:0 has graphs of its own, and sim:1 is an NPU that lets one thread in at a time.
inline Device started_device(const std::string& id) {
  [[maybe_unused]] static const bool started = [] {
    setenv("TENON_SIM", "lazy=on,1.profile=npu,1.capacity=8M", 1);
    const std::string path = primitives_file();
    const tenon_options options = {TENON_SIZED(tenon_options), .plugin_path = path.c_str(),
                                   .fallback = "allow"};
    check(tenon_init(&options));
    check(tenon_ops_register());
    return true;
  }();
  return Device(id);
}

}  // namespace tenon::testing
