// Patch hooks, from real libraries: "first" and "second" bring only hooks, and "chip" a device too.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <tenon/plugin/autocast.h>
#include <tenon/plugin/event.h>
#include <tenon/plugin/kernels.h>
#include <tenon/plugin/observer.h>
#include <tenon/plugin/patches.h>
#include <tenon/plugin/profiler.h>

#include <deque>

#include "core/tests/patches/patched.hpp"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;

// The names of the patches that calls have gone through, outermost first.
std::string passed;

// Where a fixture keeps the core's services.
const tenon_host* const* services = nullptr;

tenon_status hook_fails(tenon_status status, const char* message) {
  return (*services)->fail(status, message);
}

// What one of the fixtures does when it is asked for its hooks.
struct Hook {
  explicit Hook(std::string plugin) : name(std::move(plugin)) {
    const auto file = build_root() / "tests/hookable" / ("libtenon_" + name + ".so");
    void* library = dlopen(file.c_str(), RTLD_NOW);
    if (library == nullptr) throw std::runtime_error(dlerror());
    services = static_cast<const tenon_host**>(dlsym(library, "hookable_host"));
    *static_cast<void**>(dlsym(library, "hookable_self")) = this;
    *static_cast<decltype(&get_table)*>(dlsym(library, "hookable_get_table")) = get_table;
  }

  static tenon_status get_table(void* self, const char* table_name, const void** table) {
    const Hook& hook = *static_cast<Hook*>(self);
    if (std::string_view(table_name) == TENON_KERNELS_TABLE) *table = hook.kernels;
    if (std::string_view(table_name) != TENON_PATCHES_TABLE) return TENON_OK;
    if (hook.answer != TENON_OK) return hook_fails(hook.answer, "the hooks are out of order");
    *table = &hook.table;
    return TENON_OK;
  }

  // Wraps "stream.fill".
  tenon_status wrap_fill(tenon_draft& draft) {
    Fill& fill = fills.emplace_back(Fill{name});
    draft.original(&draft, "stream", reinterpret_cast<const void**>(&fill.original), &fill.self);
    const tenon_stream_table wrapper = {
        TENON_SIZED(tenon_stream_table),
        .fill = [](void* self, void* on, void* to, uint8_t value, uint64_t bytes) {
          const Fill& layer = *static_cast<Fill*>(self);
          passed += layer.name + " ";
          return layer.original->fill(layer.self, on, to, value + 1, bytes);
        }};
    return draft.replace(&draft, "stream", &wrapper, &fill);
  }

  const tenon_kernel* wrap(const tenon_kernel& original) {
    Wrapped& wrapped = wrapped_kernels.emplace_back(Wrapped{name, &original, original});
    wrapped.kernel.self = &wrapped;
    wrapped.kernel.prepare = [](void* self, const tenon_call* call, void** state) -> tenon_status {
      const tenon_kernel& inner = *static_cast<Wrapped*>(self)->original;
      return inner.prepare != nullptr ? inner.prepare(inner.self, call, state) : TENON_OK;
    };
    wrapped.kernel.run = [](void* self, void* state, const tenon_call* call) {
      const Wrapped& layer = *static_cast<Wrapped*>(self);
      passed += layer.name + " ";
      return layer.original->run(layer.original->self, state, call);
    };
    wrapped.kernel.release = [](void* self, void* state) {
      const tenon_kernel& inner = *static_cast<Wrapped*>(self)->original;
      if (inner.release != nullptr) inner.release(inner.self, state);
    };
    return &wrapped.kernel;
  }

  struct Fill {
    std::string name;
    const tenon_stream_table* original = nullptr;
    void* self = nullptr;
  };
  struct Wrapped {
    std::string name;
    const tenon_kernel* original;
    tenon_kernel kernel;
  };

  std::string name;
  tenon_status answer = TENON_OK;
  const tenon_kernels_table* kernels = nullptr;
  std::function<tenon_status(tenon_draft&)> on_device = [this](tenon_draft& draft) {
    return wrap_fill(draft);
  };
  std::function<tenon_status(const tenon_kernel&)> on_kernel = [](const tenon_kernel&) {
    return TENON_OK;
  };
  tenon_patches_table table = {
      TENON_SIZED(tenon_patches_table),
      .patch_device =
          [](void* self, const tenon_patch_target*, tenon_draft* draft) {
            return static_cast<Hook*>(self)->on_device(*draft);
          },
      .patch_kernel =
          [](void* self, const tenon_patch_target*, const tenon_kernel* original,
             const tenon_kernel** replacement) {
            Hook& hook = *static_cast<Hook*>(self);
            *replacement = hook.wrap(*original);
            return hook.on_kernel(*original);
          }};
  std::deque<Fill> fills;
  std::deque<Wrapped> wrapped_kernels;
};

// Hooks outlive the test, as the runtime does.
Hook& hook(const char* plugin) {
  static auto& all = *new std::deque<Hook>;
  return all.emplace_back(plugin);
}

// Fills with 1, and each patch on the way adds 1.
uint8_t fill_result(tenon_stream* stream) {
  uint32_t* word = allocate(stream, 4);
  passed.clear();
  ok(tenon_fill(stream, word, 1, 4));
  return download(stream, word, 1)[0];
}

std::string patches_passed_by_add(tenon_stream* stream) {
  const tenon_tensor x = upload_tensor(stream, {1, 2});
  const tenon_tensor out = upload_tensor(stream, {0, 0});
  passed.clear();
  ok(add(stream, out, x, x));
  EXPECT_EQ(download_tensor(stream, out), (Floats{2, 4}));
  return passed;
}

void expect_unpatched(Rig& rig) {
  EXPECT_EQ(fill_result(rig.stream), 1);
  EXPECT_EQ(patches_passed_by_add(rig.stream), "");
  EXPECT_NE(submodule(rig.device, "stream"), TENON_SUBMODULE_PATCHED);
}

void expect_rejected(const char* plugin, const std::string& reason) {
  const nlohmann::json entry = report_on(plugin);
  EXPECT_EQ(entry["state"], "rejected");
  EXPECT_THAT(entry["reason"], HasSubstr(reason));
  EXPECT_NE(entry["advice"], "");
}

#define PATCHED_KINDS "", "stream=off", "profile=npu", "minimal:0"

STARTUP_TEST(Patches, ASingleFilePluginWithNoHookLoadsNormally, "minimal:0", "chip:0") {
  start_patched(*this, "");
  expect_unpatched(*this);
  const nlohmann::json entry = report_on(id.substr(0, id.find(':')));
  EXPECT_EQ(entry["state"], "loaded");
  EXPECT_EQ(entry["submodules"]["patches"], "absent");
}

STARTUP_TEST(Patches, ABrokenHookIsNeverMistakenForAMissingOne,
             "fails:", "empty:", "unsized:", "flagged:") {
  for (Hook* broken : {&hook("first"), &hook("chip")}) {
    if (config == "fails:") broken->answer = TENON_NOT_FOUND;
    if (config == "empty:") broken->table = {TENON_SIZED(tenon_patches_table)};
    if (config == "unsized:") broken->table.size = 0;
    if (config == "flagged:") broken->table.flags = 0x100;
  }
  id = "sim:0";
  const std::string log = stderr_of([&] { start_patched(*this, "first", "warn"); });
  EXPECT_THAT(log, HasSubstr("\"first\" is rejected"));
  expect_rejected("first", "\"patches\" table");
  expect_rejected("chip", "\"patches\" table");
  fails(tenon_device_get("chip", &device), TENON_FAILED, {"rejected", "patches"});
  expect_unpatched(*this);
}

STARTUP_TEST(Patches, APatchCanCallTheOriginal, PATCHED_KINDS) {
  hook("first");
  start_patched(*this, "first");
  EXPECT_EQ(fill_result(stream), 2);
  EXPECT_EQ(patches_passed_by_add(stream), "first ");
  EXPECT_EQ(submodule(device, "stream"), TENON_SUBMODULE_PATCHED);
  EXPECT_NE(submodule(device, "event"), TENON_SUBMODULE_PATCHED);
  EXPECT_THAT(report_on("first")["patches"][0], HasSubstr(id + ": stream.fill"));
  finish();
}

STARTUP_TEST(Patches, HooksChainInTheOrderListedAndNoneAppliesTwice, PATCHED_KINDS) {
  hook("first");
  hook("second");
  start_patched(*this, "second, first,second");
  EXPECT_EQ(fill_result(stream), 3);
  EXPECT_EQ(passed, "first second ");
  EXPECT_EQ(patches_passed_by_add(stream), "first second ");
}

STARTUP_TEST(Patches, APluginsOwnHookNeedsNoListingAndComesFirst, "chip:0") {
  Hook& own = hook("chip");
  own.on_device = [](tenon_draft& draft) {
    // It comes before the emulations, so it can bring a whole table.
    const void* table = &draft;
    void* self = nullptr;
    draft.original(&draft, "profiler", &table, &self);
    EXPECT_EQ(table, nullptr);
    const tenon_profiler_table ranges = {TENON_SIZED(tenon_profiler_table),
                                         .push = [](void*, const char* name) -> tenon_status {
                                           passed += name;
                                           return TENON_OK;
                                         },
                                         .pop = [](void*) -> tenon_status { return TENON_OK; }};
    return draft.replace(&draft, "profiler", &ranges, nullptr);
  };
  hook("first");
  start_patched(*this, "first");
  ok(tenon_range_push(device, "range"));
  EXPECT_EQ(passed, "range");
  EXPECT_EQ(submodule(device, "profiler"), TENON_SUBMODULE_PATCHED);
  define_kernel({.op = "test::nothing"});
  passed.clear();
  ok(call(define_op("test::nothing", {}), stream, {}));
  EXPECT_EQ(passed, "first chip ");
  EXPECT_EQ(submodule(device_named("sim"), "profiler"), TENON_SUBMODULE_NATIVE);
}

STARTUP_TEST(Patches, AnotherPluginsHookNeedsListing) {
  hook("first");
  start_patched(*this, "");
  expect_unpatched(*this);
  EXPECT_THAT(report_on("first")["notes"][0], HasSubstr("TENON_PATCHES"));
}

STARTUP_TEST(Patches, AHookThatFailsHalfWayLeavesEverythingAsItWas,
             "fails:", "throws:", "kernel:", "no such table:", "half a table:", "no slot:") {
  Hook& failing = hook("first");
  failing.on_device = [&](tenon_draft& draft) -> tenon_status {
    EXPECT_EQ(failing.wrap_fill(draft), TENON_OK);
    if (config == "throws:") throw std::runtime_error("the hook threw");
    if (config == "fails:") return hook_fails(TENON_FAILED, "the hook gave up");
    // The hook ignores these failures, and fails all the same.
    const tenon_observer_table half = {TENON_SIZED(tenon_observer_table)};
    if (config == "no such table:") draft.replace(&draft, "steam", &half, nullptr);
    if (config == "half a table:") draft.replace(&draft, "observer", &half, nullptr);
    if (config == "no slot:") draft.replace(&draft, "event", &half, nullptr);
    return TENON_OK;
  };
  int kernels = 0;
  failing.on_kernel = [&](const tenon_kernel&) -> tenon_status {
    return ++kernels == 2 ? hook_fails(TENON_FAILED, "the hook gave up") : TENON_OK;
  };
  id = "sim:0";
  start_patched(*this, "first");
  expect_unpatched(*this);
  const std::map<std::string, std::string> reasons = {
      {"fails:", "gave up"},       {"throws:", "threw"},       {"kernel:", "gave up"},
      {"no such table:", "steam"}, {"half a table:", "lacks"}, {"no slot:", "no slot"}};
  expect_rejected("first", reasons.at(config));
  EXPECT_TRUE(report_on("sim")["patches"].empty());
  device_named("sim:1");
  EXPECT_EQ(failing.fills.size(), 1) << "a rejected plugin's hook was called again";
}

STARTUP_TEST(Patches, AFailedHookCostsOnlyItsOwnPluginWhoseKernelsGoWithIt) {
  static constexpr tenon_kernels_table kKernels = {
      TENON_SIZED(tenon_kernels_table), .list = [](void*, tenon_registrar* registrar) {
        const tenon_kernel kernel = {TENON_SIZED(tenon_kernel), .op = "add", .op_version = 1,
                                     .priority = 9, .run = [](void*, void*, const tenon_call*) {
                                       return hook_fails(TENON_FAILED, "a rejected plugin ran");
                                     }};
        return registrar->add_kernel(registrar, &kernel);
      }};
  Hook& failing = hook("first");
  failing.kernels = &kKernels;
  failing.on_device = [](tenon_draft&) { return TENON_FAILED; };
  hook("second");
  start_patched(*this, "first,second");
  EXPECT_EQ(fill_result(stream), 2);
  EXPECT_EQ(patches_passed_by_add(stream), "second ");
}

STARTUP_TEST(Patches, ADeviceWhoseOwnHookFailsGivesThatCauseEachTime) {
  hook("chip").on_device = [](tenon_draft&) { return hook_fails(TENON_FAILED, "no firmware"); };
  start_patched(*this, "");
  tenon_device* chip = nullptr;
  fails(tenon_device_get("chip", &chip), TENON_FAILED, {"rejected", "no firmware"});
  fails(tenon_device_get("chip", &chip), TENON_FAILED, {"rejected", "no firmware"});
  expect_rejected("chip", "no firmware");
  expect_unpatched(*this);
}

STARTUP_TEST(Patches, NoReferenceTakenEarlyEscapesAPatch) {
  // An operator and a kernel from before the runtime, and a device from before it opens.
  define_kernel({.op = "test::early"});
  tenon_op* early = define_op("test::early", {});
  hook("first");
  ok(init_patched("first"));
  uint32_t count = 0;
  ok(tenon_device_list(&device, 1, &count));
  stream = result_of(tenon_stream_default, device);
  EXPECT_EQ(fill_result(stream), 2);
  passed.clear();
  ok(call(early, stream, {}));
  EXPECT_EQ(passed, "first ");

  // A kernel that comes after the operator has been called, in a graph and on a new thread.
  define_kernel({.op = "test::early", .priority = 1, .run = [](const tenon_call&) {
                   passed += "late ";
                   return TENON_OK;
                 }});
  passed.clear();
  ok(call(early, stream, {}));
  ok(tenon_graph_launch(capture(stream, [&] { ok(call(early, stream, {})); }), stream));
  run_threads(1, [&](int) { ok(call(early, stream, {})); });
  EXPECT_EQ(passed, "first late first late first late ");

  // The plugin's own table would be a way around.
  const void* table = nullptr;
  void* self = nullptr;
  refused(tenon_device_vendor_table(device, "stream", 1, &table, &self), {"`name`"});
}

STARTUP_TEST(Patches, AskingWhetherADeviceTakesACallGivesThePatchedKernel) {
  hook("first");
  start_patched(*this, "first");
  define_kernel({.op = "test::late", .flags = TENON_KERNEL_NONDETERMINISTIC});
  const tenon_kernel* kernel = nullptr;
  ok(tenon_op_accepts(define_op("test::late", {}), device, nullptr, 0, &kernel));
  EXPECT_STREQ(kernel->source, "application, patched by first");
  EXPECT_EQ(kernel->flags, TENON_KERNEL_NONDETERMINISTIC);
  EXPECT_EQ(passed, "");
}

STARTUP_TEST(Patches, AHookThatFailsOnALateKernelIsRejectedAndTheKernelRuns) {
  hook("first").on_kernel = [](const tenon_kernel& kernel) -> tenon_status {
    return std::string_view(kernel.op) == "test::late" ? TENON_FAILED : TENON_OK;
  };
  start_patched(*this, "first");
  define_kernel({.op = "test::late"});
  ok(call(define_op("test::late", {}), stream, {}));
  EXPECT_EQ(passed, "");
  expect_rejected("first", "test::late");
}

STARTUP_TEST(Patches, AMissingTargetIsWarnedOfAndOthersAreLeftAlone) {
  hook("first").table.target = "acme";
  hook("second").table.target = "minimal";
  const std::string log = stderr_of([&] { start_patched(*this, "first,second", "warn"); });
  EXPECT_THAT(log, HasSubstr("\"first\" are not applied: its target \"acme\""));
  EXPECT_THAT(report_on("first")["notes"][0], HasSubstr("acme"));
  expect_unpatched(*this);
  EXPECT_EQ(fill_result(result_of(tenon_stream_default, device_named("minimal"))), 2);
}

STARTUP_TEST(Patches, ANameThatIsNoPatchIsAnErrorAndTheReportSaysSo, "validat:", "minimal:") {
  const std::string name = config.substr(0, config.size() - 1);
  refused(init_patched(name.c_str()), {"TENON_PATCHES", name});
  refused(tenon_device_get("host", &device), {"TENON_PATCHES", name});
  EXPECT_THAT(nlohmann::json::parse(report(TENON_REPORT_OPEN_DEVICES))["errors"][0],
              HasSubstr(name));
}

STARTUP_TEST(Patches, AHookThatCallsBackIntoTheCoreGetsAnErrorAndNoDeadlock) {
  Hook& caller = hook("first");
  caller.on_device = [&](tenon_draft& draft) {
    tenon_device* other = nullptr;
    fails(tenon_device_get("host", &other), TENON_INVALID_STATE, {"called back"});
    return caller.wrap_fill(draft);
  };
  tenon_op* late = define_op("test::late", {});
  caller.on_kernel = [&](const tenon_kernel&) {
    if (stream != nullptr) fails(call(late, stream, {}), TENON_INVALID_STATE, {"hook"});
    return TENON_OK;
  };
  start_patched(*this, "first");
  define_kernel({.op = "test::late"});
  ok(call(late, stream, {}));
  EXPECT_EQ(passed, "first ");
}

tenon_status find_caller(void* caller, void* /*state*/, const tenon_call* /*call*/) {
  dladdr(__builtin_return_address(0), static_cast<Dl_info*>(caller));
  return TENON_OK;
}

STARTUP_TEST(Patches, AnUnpatchedCallReachesThePluginWithNothingInBetween) {
  hook("first").table.target = "minimal";
  start_patched(*this, "first");
  // The caller of a kernel is the core itself, whatever is patched elsewhere.

  Dl_info caller{};
  const tenon_kernel kernel = {TENON_SIZED(tenon_kernel), .op = "test::direct", .op_version = 1,
                               .self = &caller, .run = find_caller};
  ok(tenon_kernel_register(&kernel));
  ok(call(define_op("test::direct", {}), stream, {}));
  EXPECT_THAT(caller.dli_fname, HasSubstr("libtenon.so"));
  for (const auto& state : report_on("sim").value("submodules", nlohmann::json())) {
    EXPECT_NE(state, "patched");
  }
}

STARTUP_TEST(Patches, APatchCanChangeTheAutocastDtypes) {
  hook("first").on_device = [](tenon_draft& draft) {
    static constexpr tenon_dtype kOnly = TENON_BF16;
    const tenon_autocast_table table = {TENON_SIZED(tenon_autocast_table), .dtypes = &kOnly,
                                        .dtype_count = 1, .default_dtype = kOnly};
    return draft.replace(&draft, "autocast", &table, nullptr);
  };
  start_patched(*this, "first");
  uint32_t enabled = 0;
  tenon_dtype dtype = TENON_NO_DTYPE;
  ok(tenon_autocast_get(device, &enabled, &dtype));
  EXPECT_EQ(dtype, TENON_BF16);
}

}  // namespace
}  // namespace tenon::testing
