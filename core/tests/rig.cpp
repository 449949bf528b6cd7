#include "rig.hpp"

#include <memory>
#include <tenon/helpers/guard.hpp>

#include "tests/support/paths.hpp"

namespace tenon::testing {
namespace {

std::string outcome(tenon_status status) {
  std::string name = tenon_status_name(status);
  return status <= TENON_NOT_READY ? name : name + ": " + tenon_last_error();
}

tenon_device* device_of(tenon_stream* stream) { return result_of(tenon_stream_device, stream); }

class CaseTest : public ::testing::Test {
 public:
  CaseTest(const Case& test, Configs configs) : test_(test), configs_(std::move(configs)) {}

  void TestBody() override {
    if (child_config() != nullptr) return test_.run(child_config());
    for (const std::string& config : configs_) run_again(config);
  }

 private:
  Case test_;
  Configs configs_;
};

}  // namespace

void ok(tenon_status status, Where where) {
  if (status == TENON_OK) return;
  throw Error(status, std::string(where.file_name()) + ":" + std::to_string(where.line()) + ": " +
                          outcome(status));
}

void fails(tenon_status status, tenon_status expected, Texts words, Where where) {
  const std::string message = outcome(status);
  std::string missing = status == expected ? "" : tenon_status_name(expected);
  for (const std::string_view word : words) {
    if (!contains(tenon_last_error(), word)) missing += " \"" + std::string(word) + "\"";
  }
  if (missing.empty()) return;
  ADD_FAILURE_AT(where.file_name(), where.line()) << "Wanted " << missing << ", got " << message;
}

void refused(tenon_status status, Texts words, Where where) {
  fails(status, TENON_INVALID_ARGUMENT, words, where);
  if (status == TENON_INVALID_ARGUMENT) fails(status, status, {"expected", "given"}, where);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

Words pattern(size_t count, uint32_t seed) {
  Words words(count);
  uint32_t* data = words.data();
  for (uint32_t i = 0; i < count; ++i) data[i] = (i + 1) * 2654435761U + seed * 40503U;
  return words;
}

tenon_device* device_named(const char* id) { return result_of(tenon_device_get, id); }

tenon_stream* new_stream(tenon_device* device, int32_t priority) {
  tenon_stream* stream = nullptr;
  ok(tenon_stream_create(device, priority, 0, &stream));
  return stream;
}

tenon_event* new_event(tenon_device* device, uint32_t flags) {
  tenon_event* event = nullptr;
  ok(tenon_event_create(device, flags, &event));
  return event;
}

tenon_event* mark(tenon_stream* stream) {
  tenon_event* event = new_event(device_of(stream));
  ok(tenon_event_record(event, stream));
  return event;
}

void order(tenon_stream* earlier, tenon_stream* later) {
  tenon_event* event = mark(earlier);
  ok(tenon_stream_wait_event(later, event));
  ok(tenon_event_release(event));
}

void sync(tenon_stream* stream, Where where) { ok(tenon_stream_synchronize(stream), where); }

uint32_t* allocate(tenon_stream* stream, uint64_t bytes) {
  void* address = nullptr;
  ok(tenon_memory_allocate(stream, bytes, 0, &address));
  return static_cast<uint32_t*>(address);
}

uint32_t* allocate_pinned(tenon_device* device, uint64_t bytes) {
  void* address = nullptr;
  ok(tenon_memory_allocate_pinned(device, bytes, 0, &address));
  return static_cast<uint32_t*>(address);
}

void write(tenon_stream* stream, void* to, const Words& words) {
  ok(tenon_copy(stream, device_of(stream), to, nullptr, words.data(), 4 * words.size()));
}

uint32_t* upload(tenon_stream* stream, const Words& words) {
  uint32_t* address = allocate(stream, 4 * words.size());
  write(stream, address, words);
  return address;
}

Words download(tenon_stream* stream, const void* from, size_t count) {
  Words words(count);
  ok(tenon_copy(stream, nullptr, words.data(), device_of(stream), from, 4 * count));
  sync(stream);
  return words;
}

tenon_status copy(tenon_stream* stream, void* to, const void* from, uint64_t bytes) {
  return tenon_copy(stream, device_of(stream), to, device_of(stream), from, bytes);
}

Words filled(size_t count, uint8_t value) {
  Words words(count, value * 0x01010101U);
  return words;
}

tenon_memory_info pointer_info(const void* address) {
  tenon_memory_info info = {TENON_SIZED(tenon_memory_info)};
  ok(tenon_memory_query(address, &info));
  return info;
}

tenon_memory_stats stats(tenon_device* device) {
  tenon_memory_stats result = {TENON_SIZED(tenon_memory_stats)};
  ok(tenon_memory_get_stats(device, &result));
  return result;
}

tenon_submodule_state submodule(tenon_device* device, const char* name) {
  tenon_submodule_state state = 0;
  ok(tenon_device_submodule(device, name, &state));
  return state;
}

std::string report(uint32_t flags) {
  std::string text;
  ok(tenon_report(flags, append_to_string, &text));
  return text;
}

tenon_graph* capture(tenon_stream* stream, const std::function<void()>& body) {
  ok(tenon_capture_begin(stream, 0));
  body();
  return result_of(tenon_capture_end, stream);
}

std::string plugin_file(std::string_view name) {
  const char* folder = name == "minimal"  ? "examples"
                       : name == "quirky" ? "tests/core"
                                          : "lib/tenon/plugins";
  return build_root() / folder / ("libtenon_" + std::string(name) + ".so");
}

Sim::Sim(tenon_device* device) {
  const void* table = nullptr;
  ok(tenon_device_vendor_table(device, TENON_SIM_CONTROL_TABLE, 1, &table, &self));
  control = static_cast<const tenon_sim_control*>(table);
}

void Sim::hold(tenon_stream* stream, tenon_sim_stall stall) const {
  ok(control->stall(self, result_of(tenon_stream_export, stream), stall));
  ok(tenon_fill(stream, allocate(stream, 4), 0, 4));
}

void Sim::resume(tenon_stream* stream) const {
  ok(control->stall(self, result_of(tenon_stream_export, stream), TENON_SIM_RUNNING));
}

void Sim::fail(const char* slot, tenon_status status, uint64_t nth) const {
  ok(control->fail(self, slot, nth, status));
}

uint64_t Sim::calls(const char* slot) const {
  uint64_t count = 0;
  ok(control->calls(self, slot, &count));
  return count;
}

tenon_sim_counters Sim::counters() const {
  tenon_sim_counters result = {TENON_SIZED(tenon_sim_counters)};
  ok(control->counters(self, &result));
  return result;
}

std::string Sim::breaches() const {
  std::string text;
  ok(control->breaches(self, append_to_string, &text));
  return text;
}

Rig::Rig(std::string text) : config(std::move(text)), id(contains(config, ":") ? config : "sim:0") {
  if (kInstalledPlugins) return;
  setenv("TENON_SIM", id == config ? "" : config.c_str(), 1);
  for (const char* name : {"TENON_DISABLE", "TENON_PATCHES", "TENON_DEVICE", "TENON_FALLBACK",
                           "TENON_LOG", "TENON_PLUGIN_PATH"}) {
    unsetenv(name);
  }
}

tenon_status Rig::init(tenon_options options) {
  const std::string path =
      plugin_file("sim") + ":" + plugin_file("minimal") + ":" + plugin_file("host");
  options.size = sizeof(options);
  if (options.fallback == nullptr && std::getenv("TENON_FALLBACK") == nullptr) {
    options.fallback = "allow";
  }
  if (!kInstalledPlugins && options.plugin_path == nullptr) {
    options.flags |= TENON_OPTIONS_NO_DEFAULT_FOLDERS;
    options.plugin_path = path.c_str();
  }
  return tenon_init(&options);
}

void Rig::start(const tenon_options& options) {
  if (child_config() != nullptr) ok(init(options));  // Or else the devices have been listed.
  device = device_named(id.c_str());
  stream = result_of(tenon_stream_default, device);
  if (id.starts_with("sim:")) sim = Sim(device);
}

void Rig::finish() const {
  const tenon_status status = tenon_device_synchronize(device);
  if (status != TENON_DEVICE_LOST) ok(status);
  if (sim.control == nullptr) return;
  EXPECT_EQ(sim.breaches(), "");
}

void Case::run(const std::string& config) const {
  const std::unique_ptr<Rig> rig(make(config));
  if (started) rig->start();
  rig->body();
  if (started) rig->finish();  // For the rest, a breach shows on stderr.
}

bool add_case(const Case& test, const Configs& configs) {
  ::testing::RegisterTest(test.suite, test.name, nullptr, nullptr, test.where.file_name(),
                          static_cast<int>(test.where.line()),
                          [=] { return new CaseTest(test, configs); });
  return true;
}

}  // namespace tenon::testing
