#include "ops/tests/contracts/devices.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <numeric>

#include "tests/support/paths.hpp"

namespace tenon::testing {
namespace {

std::string counter_file() { return build_root() / "tests/contracts/libtenon_counter.so"; }

// GoogleTest asks for this before any test runs, so it is what starts the runtime.
std::vector<std::string> start_and_list() {
  setenv("TENON_SIM", "lazy=on,1.profile=npu", 1);
  const std::string path =
      counter_file() + ":" + (build_root() / "examples/libtenon_minimal.so").string();
  const tenon_options options = {TENON_SIZED(tenon_options), .plugin_path = path.c_str(),
                                 .patches = "counter", .fallback = "allow"};
  check(tenon_init(&options));
  return tested_devices({"sim:0", "sim:1"});
}

}  // namespace

std::vector<std::string> every_device() {
  static const std::vector<std::string> ids = start_and_list();
  return ids;
}

std::vector<std::string> compiling_devices() {
  std::vector<std::string> ids = every_device();
  std::erase_if(ids, [](const std::string& id) {
    return id.starts_with("host:") || id.starts_with("minimal:") || id.starts_with("sim:");
  });
  return ids;
}

driver_counts counts_in(const std::function<void()>& body) {
  static const auto read = reinterpret_cast<decltype(&counter_read)>(
      dlsym(dlopen(counter_file().c_str(), RTLD_NOW), "counter_read"));
  const driver_counts before = read();
  body();
  const driver_counts after = read();
  return {after.copies - before.copies, after.builds - before.builds,
          after.launches - before.launches, after.dependent_launches - before.dependent_launches};
}

Tensor OnDevice::counting(Ints shape, double first, tenon_dtype dtype) const {
  Tensor tensor = Tensor::empty(s_, shape, dtype);
  std::vector<double> list(tensor.element_count());
  std::iota(list.begin(), list.end(), first);
  tensor.upload(s_, list);
  return tensor;
}

}  // namespace tenon::testing
