// Patch hooks. Those on the plugin's own device are part of every direct case.
#include "conformance/suite/checks.hpp"
#include "conformance/suite/core.hpp"
#include "conformance/suite/invocation.hpp"
#include "conformance/suite/operator_runner.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

// The message of what is wrong with the table, if anything is.
std::string table_failure() {
  try {
    if (!loader::Hooks::of(loaded_plugin())) skip("the plugin has no hooks");
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

const Opened& device_under_own_hooks() {
  if (const std::string failure = table_failure(); !failure.empty()) skip(failure);
  const Opened& opened = try_open(settings().device_index);
  if (opened.device.borrowed) skip("the plugin has no device of its own");
  if (!opened.open_failure.empty()) skip("the device does not open: " + opened.open_failure);
  return opened;
}

TENON_CASE(Patch, TableIsWellFormed, .rule = "PAT-1") {
  const std::string failure = table_failure();
  expect(failure.empty(), "the \"patches\" table", "a table that the core can use, or none",
         failure);
}

TENON_CASE(Patch, TheDeviceHookSucceeds, .rule = "PAT-2") {
  const std::string& failure = device_under_own_hooks().hook_failure;
  expect(failure.empty(), "patches.patch_device", "ok, with well-formed replacements", failure);
}

TENON_CASE(Patch, TheKernelHookSucceeds, .rule = "PAT-3") {
  const Opened& opened = device_under_own_hooks();
  std::string failure = listed_kernels().hook_failure;
  // The hook meets everybody's kernels, with all that is optional left out.
  static constexpr tenon_kernel kStranger = {
      TENON_SIZED(tenon_kernel), .op = "somebody::else", .op_version = 1, .name = "stranger",
      .run = [](void*, void*, const tenon_call*) -> tenon_status { return TENON_DECLINED; }};
  try {
    if (opened.hooks) opened.hooks->patch_kernel(*opened.target, kStranger);
  } catch (const Error& error) {
    failure = error.what();
  }
  expect(failure.empty(), "patches.patch_kernel", "ok, with a well-formed replacement or none",
         failure);
}

TENON_CASE(Patch, AnotherPluginsDeviceStillWorks, .rule = "PAT-4", .route = kAlone) {
  if (!identity().has_hooks) skip("the plugin has no hooks");
  const bool named = !identity().has_device && !settings().device_plugin.empty();
  const std::string lender = named ? settings().device_plugin : "host";
  if (lender == identity().name) skip("there is no other plugin to patch");
  take_core_route();
  start_core(lender);
  const std::string id = core_device_id(named ? settings().device_index : 0);
  tenon_device* handle = nullptr;
  const std::string cause =
      tenon_device_get(id.c_str(), &handle) == TENON_OK ? "" : tenon_last_error();
  const auto expect_accepted = [&] {
    const LoadReport report = load_report();
    expect(report.state == "loaded", "the plugin, once its hooks have met " + id, "loaded",
           report.state + ": " + report.reason);
  };
  expect_accepted();
  if (!cause.empty()) skip(cause);
  Device device = tables_over_core(handle);
  use_the_tables(device, "work on " + id + " under the plugin's hooks");
  OperatorRunner runner(device);
  for (const Recipe& recipe : all_recipes()) {
    if (!recipe.leads) continue;
    const optest::Call call(runner.rig(), recipe.op, recipe.plain(optest::kF32, recipe.round_size));
    call.load();
    call.issue();
    note_differences(recipe.op + " under the plugin's hooks", call, call.inspect());
  }
  expect_accepted();
}

}  // namespace
}  // namespace tenon::conform
