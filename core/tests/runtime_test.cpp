// Starting the runtime, finding devices, and taking a plugin's tables.
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/paths.hpp"
#include "work.hpp"

namespace tenon::testing {
namespace {

constexpr const char* kTables[] = {"stream",   "event",   "pinned",   "peer",     "graph",
                                   "compiler", "kernels", "autocast", "profiler", "interop"};

bool reached(const std::string& step) { return std::getenv(("QUIRKY_" + step).c_str()) != nullptr; }

void init_with_quirk(const std::string& quirk, const char* device = nullptr) {
  setenv("QUIRK", quirk.c_str(), 1);
  const std::string path = plugin_file("sim") + ":" + plugin_file("minimal") + ":" +
                           plugin_file("host") + ":" + plugin_file("quirky");
  ok(Rig::init(
      {.flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS, .plugin_path = path.c_str(), .device = device}));
}

// For tests whose config is a quirk, and not a simulator.
tenon_device* open_quirky(const std::string& quirk) {
  unsetenv("TENON_SIM");
  init_with_quirk(quirk);
  return device_named("quirky");
}

std::string listed() {
  tenon_device* devices[8] = {};
  uint32_t count = 0;
  ok(tenon_device_list(devices, 8, &count));
  std::string ids;
  for (uint32_t i = 0; i < count; ++i) ids += std::string(tenon_device_id(devices[i])) + " ";
  return ids;
}

std::string current_id() {
  tenon_device* device = nullptr;
  ok(tenon_device_current(&device));
  return tenon_device_id(device);
}

STARTUP_TEST(Runtime, EachThreadHasItsOwnMessageAndEachStatusItsName) {
  EXPECT_STREQ(tenon_last_error(), "");
  std::string message = "mine";
  EXPECT_EQ(tenon_fail(TENON_UNSUPPORTED, message.c_str()), TENON_UNSUPPORTED);
  message[0] = '?';
  run_threads(1, [](int) { tenon_fail(TENON_FAILED, "another's"); });
  EXPECT_STREQ(tenon_last_error(), "mine");
  tenon_fail(TENON_FAILED, tenon_last_error() + 1);
  EXPECT_STREQ(tenon_last_error(), "ine");
  tenon_fail(TENON_FAILED, nullptr);
  EXPECT_NE(tenon_last_error(), nullptr);

  std::set<std::string> names;
  for (tenon_status status = -1; status <= TENON_FAILED; ++status)
    names.insert(tenon_status_name(status));
  EXPECT_EQ(names.size(), TENON_FAILED + 2);
  EXPECT_STREQ(tenon_status_name(TENON_OUT_OF_MEMORY), "out of memory");
  EXPECT_EQ(tenon_version(), std::to_string(TENON_VERSION_MAJOR) + "." +
                                 std::to_string(TENON_VERSION_MINOR) + "." +
                                 std::to_string(TENON_VERSION_PATCH))
      << "tenon/base.h and CMakeLists.txt name different releases";
  EXPECT_EQ(tenon_abi_version(), TENON_ABI(TENON_ABI_MAJOR, TENON_ABI_MINOR));
}

STARTUP_TEST(Runtime, TheFirstCallStartsItFromTheEnvironmentOnAnyThreadAndOnlyOnce) {
  setenv("TENON_PLUGIN_PATH", plugin_file("minimal").c_str(), 1);
  setenv("TENON_DEVICE", "minimal", 1);
  setenv("TENON_DISABLE", "cuda,opencl", 1);
  run_threads(4, [](int) { EXPECT_EQ(current_id(), "minimal:0"); });
  ok(tenon_init(nullptr));
  fails(init(), TENON_INVALID_STATE, {"started"});
}

STARTUP_TEST(Runtime, ABadValueIsNamedAndStartsNothing) {
  refused(init({.fallback = "maybe"}), {"fallback", "maybe"});
  refused(init({.log = "loud"}), {"log", "loud"});
  refused(init({.device = "sim:x"}), {"device", "sim:x"});
  refused(init({.plugin_path = "$UNSET/plugins"}), {"plugin_path", "$UNSET/plugins"});
  fails(init({.flags = 1U << 15}), TENON_UNSUPPORTED, {"flags"});
  const tenon_options unstamped = {};
  refused(tenon_init(&unstamped), {"size"});
  for (const auto& [name, value] : {std::pair("TENON_FALLBACK", "maybe"),
                                    {"TENON_LOG", "loud"},
                                    {"TENON_PROBE_TIMEOUT_MS", "soon"},
                                    {"TENON_PROBE_TIMEOUT_MS", "-1"},
                                    {"TENON_DEVICE", "sim:-1"},
                                    {"TENON_DEVICE", "sim:0,sim:1"},
                                    {"TENON_LOG", "on"},
                                    {"TENON_PROBE_TIMEOUT_MS", "30,000"},
                                    {"TENON_PROBE_TIMEOUT_MS", "1.5"},
                                    {"TENON_PROBE_TIMEOUT_MS", "2000h"},
                                    {"TENON_CACHE_DIR", "~no such user/c"},
                                    {"TENON_DISABLE", "sim:0"}}) {
    setenv(name, value, 1);
    refused(init(), {name, value});
    unsetenv(name);
  }
  setenv("TENON_DEVICE", "minimal", 1);
  setenv("TENON_LOG", "loud", 1);
  ok(init({.device = "sim:1", .log = "off"}));
  EXPECT_EQ(current_id(), "sim:1") << "an option wins over its variable";
}

nlohmann::json settings_in_force() { return nlohmann::json::parse(report()).at("settings"); }

STARTUP_TEST(Settings, AreReadAsPeopleTypeThem) {
  const TempDir home;
  std::filesystem::create_symlink(plugin_file("sim"), home.path() / "libtenon_sim.so");
  std::filesystem::create_symlink(plugin_file("host"), home.path() / "host.so");
  for (const auto& [name, value] :
       {std::pair("HOME", home.path().c_str()),
        {"TENON_PLUGIN_PATH", "\"~/libtenon_sim.so: ${HOME}/none:\"\r"},
        {"TENON_DEVICE", " Sim : 2\r"},
        {"TENON_FALLBACK", "'Error'"},
        {"TENON_DISABLE", "CUDA; Level-Zero hip,\r"},
        {"TENON_PATCHES", "\"\""},
        {"TENON_PROBE_TIMEOUT_MS", "1.5 min"},
        {"TENON_LOG", "WARNING;"},
        {"TENON_DEPENDENT_LAUNCH", "False "},
        {"TENON_SIM", "\"Lazy = yes, capacity=1.5 MB devices=3; delay-us=0ms,\"\r"}}) {
    setenv(name, value, 1);
  }
  const tenon_options options = {TENON_SIZED(tenon_options),
                                 .flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS, .cache_dir = "~/c"};
  ok(tenon_init(&options));
  EXPECT_EQ(settings_in_force(), nlohmann::json({{"device", "sim:2"},
                                                 {"fallback", "error"},
                                                 {"disable", {"cuda", "level_zero", "hip"}},
                                                 {"patches", nlohmann::json::array()},
                                                 {"probe_timeout_ms", 90000},
                                                 {"cache_dir", (home.path() / "c").string()},
                                                 {"log", "warn"},
                                                 {"dependent_launch", false}}));
  EXPECT_TRUE(std::filesystem::exists(home.path() / "c/probes"));
  EXPECT_EQ(current_id(), "sim:2");
  EXPECT_EQ(result_of(tenon_device_describe, device_named("\"SIM\"\n"))->memory_bytes, 1536 * kKiB);
  std::ofstream(home.path() / "host.json") << R"({"library": "~/host.so"})";
  ok(tenon_plugin_load(" ~/host.json\r"));
  EXPECT_STREQ(tenon_device_id(device_named("Host")), "host:0");
}

STARTUP_TEST(Settings, ARelativeFolderStaysWhereItWasAtTheStart) {
  const TempDir folder;
  std::filesystem::current_path(folder.path());
  ok(init({.cache_dir = "cache\r"}));
  std::filesystem::remove_all("cache");
  std::filesystem::current_path("/");
  device_named("sim");
  EXPECT_TRUE(std::filesystem::exists(folder.path() / "cache/probes"));
}

// Each call probes, as the cache is empty. The check ends the first wait of the first attempt.
STARTUP_TEST(Runtime, ACallThatIsInterruptedInAProbeWorksWhenMadeAgain, "device", "current", "list",
             "report") {
  unsetenv("TENON_SIM");
  const TempDir cache;
  const auto twice = [](const std::function<tenon_status()>& attempt, bool started = true) {
    const std::string before = started ? report() : "";
    ok(tenon_interrupt_set_check([](void*) { return 1U; }, nullptr));
    fails(attempt(), TENON_INTERRUPTED, {"probe"});
    ok(tenon_interrupt_set_check([](void*) { return 0U; }, nullptr));
    EXPECT_EQ(started ? report() : "", before);
    ok(attempt());
  };
  twice([&] { return init({.cache_dir = cache.path().c_str()}); }, false);
  twice([] { return tenon_plugin_load(plugin_file("quirky").c_str()); });
  twice([&] {
    uint32_t count = 0;
    if (config == "device") return tenon_device_get("minimal", &device);
    if (config == "current") return tenon_device_current(&device);
    if (config == "list") return tenon_device_list(nullptr, 0, &count);
    return tenon_report(TENON_REPORT_OPEN_DEVICES, [](void*, const void*, uint64_t) {}, nullptr);
  });
  EXPECT_EQ(listed(), "quirky:0 minimal:0 host:0 sim:0 sim:1 ");
}

STARTUP_TEST(Runtime, ADriverStartsAndADeviceOpensOnlyWhenWanted) {
  init_with_quirk("");
  EXPECT_TRUE(contains(report(), "quirky"));
  tenon_device* second = device_named("sim:1");
  tenon_stream* own = new_stream(second);
  const tenon_tensor x = upload_tensor(own, {1});
  ok(add(own, x, x, x));
  ok(tenon_device_synchronize(second));
  EXPECT_TRUE(reached("entry") && !reached("count"));
  tenon_device* best = nullptr;
  uint32_t count = 0;
  ok(tenon_device_list(&best, 1, &count));
  EXPECT_EQ(count, 5);
  EXPECT_STREQ(result_of(tenon_device_describe, best)->name, "");
  EXPECT_TRUE(reached("count") && !reached("open"));
  EXPECT_EQ(Sim(second).counters().opened_devices, 1);
  report(TENON_REPORT_OPEN_DEVICES);
  EXPECT_TRUE(reached("open"));
  EXPECT_EQ(Sim(second).counters().opened_devices, 2);
}

STARTUP_TEST(Runtime, APluginCanBeLoadedLaterAndTwice) {
  start();
  tenon_device* absent = nullptr;
  fails(tenon_device_get("quirky", &absent), TENON_NOT_FOUND, {"quirky"});
  EXPECT_NE(tenon_plugin_load("/nowhere/libtenon_x.so"), TENON_OK);
  EXPECT_TRUE(contains(tenon_last_error(), "libtenon_x.so"));
  for (int i = 0; i < 2; ++i) ok(tenon_plugin_load(plugin_file("quirky").c_str()));
  EXPECT_EQ(listed(), "quirky:0 minimal:0 host:0 sim:0 sim:1 ");
  tenon_op* op = nullptr;
  ok(tenon_op_find("quirky::seven", 1, &op));
  fails(call(op, stream, {arg(upload_tensor(stream, {0}))}), TENON_FAILED, {"seven on sim:0"});
}

STARTUP_TEST(Runtime, APluginThatCallsBackDuringStartUpGetsAnError, "reenter entry",
             "reenter list_for_others", "reenter count", "reenter open", "reenter get_table",
             "reenter list") {
  tenon_stream* own = new_stream(open_quirky(config));
  EXPECT_EQ(download(own, upload(own, {1}), 1), Words({1}));
  EXPECT_STREQ(std::getenv("QUIRKY_ANSWER"), std::to_string(TENON_INVALID_STATE).c_str());
}

SIM_TEST(Runtime, AChildForkedWhileAnotherThreadAsksForADeviceNeverHangs) {
  std::atomic<bool> done = false;
  run_threads(3, [&](int thread) {
    while (thread != 0 && !done) device_named("sim");
    for (int i = 0; thread == 0 && i < 100 && !::testing::Test::HasFailure(); ++i) {
      run_forked([&] { fails(tenon_device_get("sim", &device), TENON_INVALID_STATE, {"fork"}); });
    }
    done = true;
  });
}

STARTUP_TEST(Device, TheDefaultIsTheBestUsableAndEachThreadCanChooseItsOwn) {
  init_with_quirk("open fails");
  EXPECT_EQ(current_id(), "minimal:0");
  EXPECT_EQ(listed(), "minimal:0 host:0 sim:0 sim:1 ");
  ok(tenon_device_set_current(device_named("sim:1")));
  EXPECT_EQ(current_id(), "sim:1");
  run_threads(1, [](int) { EXPECT_EQ(current_id(), "minimal:0"); });
}

STARTUP_TEST(Device, ALastResortIsTheDefaultWhenThereIsNoOther) {
  ok(init({.disable = "host,minimal"}));
  EXPECT_EQ(current_id(), "sim:0");
  tenon_device* absent = nullptr;
  fails(tenon_device_get("host", &absent), TENON_NOT_FOUND, {"host", "TENON_DISABLE"});
}

STARTUP_TEST(Device, AnOptInPluginInAFolderStartsOnlyWhenNamed) {
  const TempDir folder;
  std::filesystem::create_symlink(plugin_file("sim"), folder.path() / "libtenon_sim.so");
  ok(init({.flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS, .plugin_path = folder.path().c_str()}));
  EXPECT_EQ(listed(), "");
  fails(tenon_device_current(&device), TENON_NOT_FOUND);
  device_named("sim:1");
  EXPECT_EQ(listed(), "sim:0 sim:1 ");
}

STARTUP_TEST(Fallback, ANamedDeviceThatIsUnusableGivesItsFirstCauseEachTime, "no driver",
             "open fails") {
  init_with_quirk(config, "quirky");
  const tenon_status expected = config == "no driver" ? TENON_NOT_FOUND : TENON_FAILED;
  for (int i = 0; i < 2; ++i) {
    fails(tenon_device_get("quirky:0", &device), expected, {"quirky attempt 1"});
    fails(tenon_device_current(&device), expected, {"quirky attempt 1"});
  }
  EXPECT_EQ(device, nullptr);
  EXPECT_TRUE(contains(report(), "quirky attempt 1"));
}

SIM_TEST(Device, IsFoundByItsIdAlone) {
  EXPECT_EQ(device_named("sim"), device);
  tenon_device* found = nullptr;
  fails(tenon_device_get("sim:2", &found), TENON_NOT_FOUND, {"sim:2"});
  fails(tenon_device_get("acme:0", &found), TENON_NOT_FOUND, {"acme"});
  for (const char* bad : {"", "sim:", ":0", "sim:-1", "sim:0:0", "sim:1x", "sim:4294967296"}) {
    refused(tenon_device_get(bad, &found), {"id", bad});
  }
  EXPECT_EQ(found, nullptr);
  EXPECT_STREQ(tenon_device_id(nullptr), "host memory");
  EXPECT_STREQ(tenon_device_id(reinterpret_cast<tenon_device*>(stream)), "an unknown device");
  EXPECT_STREQ(tenon_device_id(reinterpret_cast<tenon_device*>(this)), "an unknown device");
}

SIM_TEST(Device, ItsDescriptionHasTheDefaultsFilledIn, "minimal:0") {
  const tenon_device_info& info = *result_of(tenon_device_describe, device);
  EXPECT_STREQ(info.architecture, "");
  EXPECT_STREQ(info.driver, "");
  EXPECT_EQ(Words({info.dtype_count, info.alignment, info.lane_width, info.compute_units,
                   info.max_block_threads, info.max_shared_bytes}),
            Words({10, 16, 1, 1, 256, 16384}));
}

SIM_TEST(Device, AVendorsTableIsFoundByNameAndVersion) {
  const void* table = nullptr;
  void* self = nullptr;
  fails(tenon_device_vendor_table(device, "sim.control", 2, &table, &self), TENON_NOT_FOUND,
        {"sim.control"});
  fails(tenon_device_vendor_table(device, "sim.other", 1, &table, &self), TENON_NOT_FOUND);
  refused(tenon_device_vendor_table(device, "collective", 1, &table, &self), {"`name`", "dot"});
  fails(tenon_device_vendor_table(device_named("minimal"), "sim.control", 1, &table, &self),
        TENON_NOT_FOUND);
  EXPECT_TRUE(table == nullptr && self == nullptr);
  tenon_submodule_state state = 0;
  refused(tenon_device_submodule(device, "streams", &state), {"name", "streams"});
}

// Device i + 1 has table i switched off, and device i + 11 has half of it.
std::string one_table_at_a_time() {
  std::string config = "devices=21";
  for (int i = 0; i < 10; ++i) {
    config += "," + std::to_string(i + 1) + "." + kTables[i] + "=off";
    config += "," + std::to_string(i + 11) + "." + kTables[i] + "=half";
  }
  return config;
}

STARTUP_TEST(Tables, OneThatIsMissingOrHalfIsEmulatedAndTheRestStayNative, one_table_at_a_time()) {
  start({.log = "error"});
  for (int index = 0; index <= 20; ++index) {
    tenon_device* each = device_named(("sim:" + std::to_string(index)).c_str());
    const std::string_view gone = index == 0 ? "" : kTables[(index - 1) % 10];
    for (const char* table : kTables) {
      const std::string_view name = table;
      const bool native =
          name != gone && !(gone == "stream" && (name == "event" || name == "graph"));
      const bool emulable = name != "compiler" && name != "kernels" && name != "interop";
      const tenon_submodule_state state = submodule(each, table);
      if (gone == "stream" && name == "peer") continue;  // Either is right.
      if (native) {
        EXPECT_EQ(state, TENON_SUBMODULE_NATIVE) << index << " " << name;
      } else {
        EXPECT_EQ(state, emulable ? TENON_SUBMODULE_EMULATED : TENON_SUBMODULE_ABSENT)
            << index << " " << name;
      }
    }
    tenon_stream* own = new_stream(each);
    const tenon_tensor x = upload_tensor(own, {1});
    ok(tenon_graph_launch(capture(own, [&] { ok(add(own, x, x, x)); }), own));
    order(own, new_stream(each));
    EXPECT_EQ(download_tensor(own, x), Floats({2}));
  }
  const std::string text = report();
  for (const char* slot : {"fill", "query", "unload", "unwrap", "dtypes"}) {
    EXPECT_TRUE(contains(text, slot)) << "the report does not say that `" << slot << "` is missing";
  }
}

STARTUP_TEST(Log, AHandlerTakesTheLinesThatTheLevelAsksForInPlaceOfStandardError, "warn", "off",
             "handler removed") {
  static std::vector<std::string> lines;
  const auto keep = [](void* context, tenon_log_level level, const char* message) {
    EXPECT_EQ(level, TENON_LOG_WARN);
    static_cast<std::vector<std::string>*>(context)->emplace_back(message);
  };
  unsetenv("TENON_SIM");
  ok(tenon_log_set_handler(keep, &lines));
  start({.fallback = "warn", .log = config == "off" ? "off" : "warn"});
  if (config == "handler removed") ok(tenon_log_set_handler(nullptr, nullptr));
  tenon_op* op = define_op("test::two\nlines", {kOut});
  define_kernel({.op = "test::two\nlines", .device_type = "host"});
  ::testing::internal::CaptureStderr();
  ok(call(op, stream, {arg(upload_tensor(stream, {0}))}));
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(contains(printed, "test::two\\nlines"), config == "handler removed") << printed;
  ASSERT_EQ(lines.size(), config == "warn" ? 1 : 0);
  if (config == "warn") {
    EXPECT_TRUE(contains(lines[0], "test::two\\nlines")) << lines[0];
  }
}

STARTUP_TEST(Log, KeepsTextInAnyScriptAndSpellsOutTheRest) {
  static std::string line;
  ok(tenon_log_set_handler([](void*, tenon_log_level, const char* text) { line = text; }, nullptr));
  start({.fallback = "warn"});
  const char* name =
      "caf\u00e91 \x1b"
      "1 \xff";
  tenon_op* op = define_op(name, {kOut});
  define_kernel({.op = name, .device_type = "host"});
  ok(call(op, stream, {arg(upload_tensor(stream, {0}))}));
  EXPECT_TRUE(line.starts_with("caf\u00e91 \\x1b1 \\xff runs on the host")) << line;
}

STARTUP_TEST(Tables, OnesOfOtherVersionsAreReadUpToTheirSize, "longer table", "unknown hint",
             "shorter table", "unknown requirement") {
  setenv("TENON_LOG", "error", 1);
  device = open_quirky(config);
  const bool usable = config == "longer table" || config == "unknown hint";
  EXPECT_EQ(submodule(device, "profiler"),
            usable ? TENON_SUBMODULE_NATIVE : TENON_SUBMODULE_EMULATED);
  EXPECT_EQ(submodule(device, "pinned"), TENON_SUBMODULE_EMULATED);
  EXPECT_TRUE(contains(report(), "the firmware is too old"));
}

STARTUP_TEST(Tables, KernelsAreForTheirOwnDeviceAndAListThatFailsKeepsNone, "", "list fails") {
  setenv("TENON_LOG", "error", 1);
  device = open_quirky(config);
  tenon_op* op = nullptr;
  ok(tenon_op_find("quirky::seven", 1, &op));
  const auto run_on = [&](const char* name) {
    tenon_stream* own = new_stream(device_named(name));
    return call(op, own, {arg(upload_tensor(own, {0}))});
  };
  fails(run_on("quirky"), config.empty() ? TENON_FAILED : TENON_UNSUPPORTED, {"quirky:0"});
  fails(run_on("sim:1"), TENON_FAILED, {"seven on sim:1"});
  fails(run_on("minimal"), TENON_UNSUPPORTED);
}

STARTUP_TEST(Tables, APluginCannotTakeAnOperatorNameThatIsKeptForTenon) {
  device = open_quirky("no prefix");
  tenon_op* op = nullptr;
  fails(tenon_op_find("scan", 1, &op), TENON_NOT_FOUND, {"scan"});
  ok(tenon_op_find("quirky::seven", 1, &op));
}

STARTUP_TEST(Tables, ThePreludeGoesBeforePortableSourceOfItsDialect) {
  device = open_quirky("");
  uint32_t version = 0;
  ok(tenon_device_dialect(device, &version));
  EXPECT_EQ(version, 2U);
  fails(tenon_device_dialect(device, nullptr), TENON_INVALID_ARGUMENT, {"version"});
  fails(tenon_device_dialect(device_named("sim"), &version), TENON_UNSUPPORTED, {"no prelude"});
  fails(tenon_device_dialect(device_named("minimal"), &version), TENON_UNSUPPORTED,
        {"no compiler"});
  tenon_program* program = nullptr;
  auto source = source_of("BODY", TENON_PROGRAM_PORTABLE);
  source.dialect_version = 2;
  fails(tenon_program_create(device, &source, &program), TENON_INVALID_ARGUMENT,
        {"PRELUDE\n", "\nBODY"});
  source.dialect_version = 3;
  fails(tenon_program_create(device, &source, &program), TENON_UNSUPPORTED, {"2", "3"});
  source = source_of("BODY");
  fails(tenon_program_create(device, &source, &program), TENON_INVALID_ARGUMENT, {"BODY"});
  EXPECT_FALSE(contains(tenon_last_error(), "PRELUDE"));
}

STARTUP_TEST(Errors, APluginsOddAnswerIsAFailureWithNoStaleCause, "silent failure",
             "unknown status", "null address") {
  stream = new_stream(open_quirky(config));
  tenon_fail(TENON_FAILED, "stale");
  void* address = this;
  fails(tenon_memory_allocate(stream, 4, 0, &address), TENON_FAILED, {"quirky:0"});
  EXPECT_FALSE(contains(tenon_last_error(), "stale"));
  EXPECT_EQ(address, this);
}

SIM_TEST(Errors, ALostDeviceRepeatsItsFirstCauseAndReleasesStillWork, ANY_EVENTS, "profile=npu") {
  tenon_stream* other = new_stream(device);
  const Program program(device);
  const tenon_tensor x = upload_tensor(stream, {1});
  ok(add(stream, x, x, x));
  tenon_graph* graph = capture(stream, [&] { ok(add(stream, x, x, x)); });
  tenon_event* event = mark(stream);
  ok(tenon_memory_free(allocate(stream, 64)));
  sim.fail("stream.fill", TENON_DEVICE_LOST);
  const auto expect_lost = [](tenon_status status, Where where = Where::current()) {
    fails(status, TENON_DEVICE_LOST, {"sim:0", "injected fault in stream.fill"}, where);
  };
  void* address = nullptr;
  expect_lost(tenon_fill(stream, x.address, 0, 4));
  expect_lost(tenon_memory_allocate(stream, 64, 0, &address));
  expect_lost(tenon_memory_allocate_pinned(device, 64, 0, &address));
  expect_lost(add(other, x, x, x));
  expect_lost(program.iota(stream, x.address, 0, kBlock));
  expect_lost(tenon_graph_launch(graph, stream));
  expect_lost(tenon_stream_query(other));
  expect_lost(tenon_event_query(event));
  expect_lost(tenon_stream_create(device, 0, 0, &other));
  run_threads(1, [&](int) { expect_lost(tenon_stream_synchronize(other)); });
  ok(tenon_memory_free(x.address));
  ok(tenon_event_release(event));
  ok(tenon_graph_release(graph));
  ok(tenon_program_release(program.handle));
  ok(tenon_stream_release(other));
  tenon_stream* healthy = new_stream(device_named("sim:1"));
  EXPECT_EQ(download(healthy, upload(healthy, {1}), 1), Words({1}));
}

SIM_TEST(Errors, LosingTheDeviceWakesAThreadThatWaitsForIt) {
  sim.hold(stream, TENON_SIM_STALL_UNTIL_RESUMED);
  run_threads(2, [&](int thread) {
    if (thread == 0) return fails(tenon_stream_synchronize(stream), TENON_DEVICE_LOST);
    await([&] { return sim.counters().blocked_threads == 1; });
    ok(sim.control->lose(sim.self));
  });
}

}  // namespace
}  // namespace tenon::testing
