// What the core's tests stand on: a device, short forms of the C API, and the simulator's controls.
#pragma once

#include <gtest/gtest.h>
#include <tenon/sim.h>
#include <tenon/tenon.h>

#include <source_location>

#include "process.hpp"

namespace tenon::testing {

using Where = std::source_location;
using Words = std::vector<uint32_t>;
using Texts = std::initializer_list<std::string_view>;

inline constexpr uint64_t kKiB = 1024;
inline constexpr uint64_t kMiB = 1024 * kKiB;

// Ends the test unless the call succeeded.
void ok(tenon_status status, Where where = Where::current());

// Expects a failure whose message holds each of `words`.
void fails(tenon_status status, tenon_status expected, Texts words = {},
           Where where = Where::current());

// Expects TENON_INVALID_ARGUMENT, and a message that names the argument, what was expected and what
// was given.
void refused(tenon_status status, Texts words, Where where = Where::current());

bool contains(std::string_view text, std::string_view part);

// Different for each seed and at each place.
Words pattern(size_t count, uint32_t seed);

// The last result of a C function: `result_of(tenon_stream_default, device)`.
template <class Result, class First>
Result result_of(tenon_status (*function)(First, Result*), std::type_identity_t<First> first,
                 Where where = Where::current()) {
  Result result{};
  ok(function(first, &result), where);
  return result;
}

tenon_device* device_named(const char* id);
tenon_stream* new_stream(tenon_device* device, int32_t priority = 0);
tenon_event* new_event(tenon_device* device, uint32_t flags = 0);
// A new event that holds what is queued now.
tenon_event* mark(tenon_stream* stream);
// Makes `later` wait for what is queued on `earlier`.
void order(tenon_stream* earlier, tenon_stream* later);
void sync(tenon_stream* stream, Where where = Where::current());

uint32_t* allocate(tenon_stream* stream, uint64_t bytes);
uint32_t* allocate_pinned(tenon_device* device, uint64_t bytes);
void write(tenon_stream* stream, void* to, const Words& words);
uint32_t* upload(tenon_stream* stream, const Words& words);
// Synchronizes the stream.
Words download(tenon_stream* stream, const void* from, size_t count);
// Within the stream's device.
tenon_status copy(tenon_stream* stream, void* to, const void* from, uint64_t bytes);
// What tenon_fill() makes of `count` words.
Words filled(size_t count, uint8_t value);

tenon_memory_info pointer_info(const void* address);
tenon_memory_stats stats(tenon_device* device);
tenon_submodule_state submodule(tenon_device* device, const char* name);
std::string report(uint32_t flags = 0);

// Ends the capture of what `body` queues.
tenon_graph* capture(tenon_stream* stream, const std::function<void()>& body);

std::string plugin_file(std::string_view name);

// The controls of one simulated device.
class Sim {
 public:
  Sim() = default;
  explicit Sim(tenon_device* device);

  // Stalls the stream with a piece of work queued, until it is resumed or someone blocks on it.
  void hold(tenon_stream* stream, tenon_sim_stall stall = TENON_SIM_STALL_UNTIL_WAITED) const;
  void resume(tenon_stream* stream) const;
  // How many holds have ended because a call blocked.
  uint64_t blocks() const { return counters().stalls_broken; }

  void fail(const char* slot, tenon_status status = TENON_FAILED, uint64_t nth = 1) const;
  uint64_t calls(const char* slot = nullptr) const;
  tenon_sim_counters counters() const;
  std::string breaches() const;

  const tenon_sim_control* control = nullptr;
  void* self = nullptr;
};

// A test's body is a method of this. Its `config` is a value of TENON_SIM, for a test on "sim:0",
// or the id of another device.
class Rig {
 public:
  explicit Rig(std::string text);
  virtual ~Rig() = default;
  virtual void body() = 0;

  // Starts the runtime. Unless `options` says otherwise it has just the sim, minimal and host
  // plugins, and falls back quietly.
  static tenon_status init(tenon_options options = {});

  // Starts the runtime, and then sets the members below.
  void start(const tenon_options& options = {});

  // Waits for the device, and expects that the core has kept the plugin contract.
  void finish() const;

  std::string config;
  std::string id;
  tenon_device* device = nullptr;
  tenon_stream* stream = nullptr;  // The default one.
  Sim sim;                         // Unset on another device.
};

struct Case {
  const char* suite;
  const char* name;
  bool started;  // Or else the body calls init() or start(), in a process of its own.
  Rig* (*make)(const std::string& config);
  Where where;

  void run(const std::string& config) const;
};

using Configs = std::vector<std::string>;

// Registers a test that runs in a new process for each config, or once on the default simulator.
bool add_case(const Case& test, const Configs& configs = {""});

// Each of the two test programs says where these run.
bool add_device_case(const Case& test);

// Whether this program runs on the plugins that are installed, and leaves the options alone.
extern const bool kInstalledPlugins;

#define NATIVE_EVENTS "", "rerecord=off"
#define ANY_EVENTS NATIVE_EVENTS, "event=off"
// With lazy=on no work runs until the host asks for it, so a missing wait always shows.
#define ASYNC_SIMS "lazy=on", "lazy=on,rerecord=off", "lazy=on,event=off", "lazy=on,profile=npu"
#define ALL_KINDS                                                                                \
  ASYNC_SIMS, "lazy=on,pinned=off,peer=off,graph=off", "delay_us=50", "stream=off", "minimal:0", \
      "host:0"

#define TENON_CASE(suite, name, started, add, ...)                                            \
  struct suite##name final : Rig {                                                            \
    using Rig::Rig;                                                                           \
    void body() override;                                                                     \
    static Rig* make(const std::string& text) { return new suite##name(text); }               \
  };                                                                                          \
  const bool added##suite##name = add({#suite, #name, started, suite##name::make,             \
                                       Where::current()} __VA_OPT__(, Configs{__VA_ARGS__})); \
  void suite##name::body()

// The configs follow the name.
#define SIM_TEST(suite, name, ...) TENON_CASE(suite, name, true, add_case, __VA_ARGS__)
#define STARTUP_TEST(suite, name, ...) TENON_CASE(suite, name, false, add_case, __VA_ARGS__)
// What holds on every device.
#define DEVICE_TEST(suite, name) TENON_CASE(suite, name, true, add_device_case, )
#define DEVICE_STARTUP_TEST(suite, name) TENON_CASE(suite, name, false, add_device_case, )

}  // namespace tenon::testing
