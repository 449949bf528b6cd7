// A plugin on the heap that misbehaves as the variable QUIRK says. It tells the test what it saw by
// setting variables too.
#include <dlfcn.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/kernels.h>
#include <tenon/plugin/pinned.h>
#include <tenon/plugin/profiler.h>
#include <tenon/plugin/stream.h>
#include <tenon/tenon.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>

namespace {

const tenon_host* host;
std::atomic<bool> compiling = false;

bool quirk(const std::string& name) {
  const char* asked = std::getenv("QUIRK");
  return asked != nullptr && name == asked;
}

// With QUIRK="reenter STEP", asks the core for this plugin's own device during that step.
void reach(const std::string& step) {
  setenv(("QUIRKY_" + step).c_str(), "reached", 1);
  // There is no core in the loader's helper.
  const auto get =
      reinterpret_cast<decltype(&tenon_device_get)>(dlsym(RTLD_DEFAULT, "tenon_device_get"));
  if (get == nullptr || !quirk("reenter " + step)) return;
  tenon_device* device = nullptr;
  setenv("QUIRKY_ANSWER", std::to_string(get("quirky:0", &device)).c_str(), 1);
}

// Another cause each time.
tenon_status fail_again(tenon_status status) {
  static int attempts = 0;
  return host->fail(status, ("quirky attempt " + std::to_string(++attempts)).c_str());
}

tenon_status count_devices(void*, uint32_t* count) {
  reach("count");
  if (quirk("no driver")) return fail_again(TENON_NOT_FOUND);
  *count = 1;
  return TENON_OK;
}

tenon_status describe(void*, uint32_t, const tenon_device_info** info) {
  static const tenon_device_info only = {
      TENON_SIZED(tenon_device_info),
      .memory_bytes = quirk("overcommits") ? uint64_t{26} << 20 : 0};
  *info = &only;
  return TENON_OK;
}

tenon_status open_device(void*, uint32_t, void**) {
  reach("open");
  return quirk("open fails") ? fail_again(TENON_FAILED) : TENON_OK;
}

tenon_status allocate(void*, uint64_t bytes, void** address) {
  if (compiling) return host->fail(TENON_FAILED, "two threads are inside");
  if (quirk("silent failure")) return TENON_FAILED;
  if (quirk("unknown status")) return host->fail(77, "a new kind of trouble");
  *address = quirk("null address") ? nullptr : std::malloc(bytes);
  return TENON_OK;
}

tenon_status free_memory(void*, void* address) {
  std::free(address);
  return TENON_OK;
}

tenon_status copy(void*, void* to, const void* from, uint64_t bytes, tenon_copy_kind) {
  std::memcpy(to, from, bytes);
  return TENON_OK;
}

// quirky::seven(out) on this plugin's device, or from the plugin's table on the simulator's.
tenon_status list_kernels(void* self, tenon_registrar* registrar) {
  const bool for_others = self != nullptr;
  reach(for_others ? "list_for_others" : "list");
  const tenon_param out = {"out", TENON_ARG_TENSOR, TENON_PARAM_OUT};
  const tenon_schema schema = {TENON_SIZED(tenon_schema), .name = "quirky::seven", .version = 1,
                               .params = &out, .param_count = 1};
  tenon_kernel kernel = {TENON_SIZED(tenon_kernel), .op = "quirky::seven", .op_version = 1,
                         .device_type = for_others ? "sim" : nullptr};
  kernel.run = [](void*, void*, const tenon_call* call) {
    return host->fail(TENON_FAILED,
                      (std::string("seven on ") + host->device_id(call->device)).c_str());
  };
  const tenon_schema reserved = {TENON_SIZED(tenon_schema), .name = "scan", .version = 1};
  if (quirk("no prefix")) registrar->add_schema(registrar, &reserved);
  tenon_status status = registrar->add_schema(registrar, &schema);
  if (status == TENON_OK) status = registrar->add_kernel(registrar, &kernel);
  return quirk("list fails") && !for_others ? fail_again(TENON_FAILED) : status;
}

constexpr tenon_kernels_table kKernels = {TENON_SIZED(tenon_kernels_table), .list = list_kernels};

// Fails with the source that it was given, so that the test can read it.
tenon_compiler_table echoing_compiler() {
  tenon_compiler_table table = {TENON_SIZED(tenon_compiler_table), .language = "echo",
                                .identity = "1", .prelude = "PRELUDE", .dialect_version = 2};
  table.compile = [](void*, const char* source, auto...) {
    if (quirk("slow compiler")) {
      compiling = true;
      std::this_thread::sleep_for(std::chrono::seconds(2));
      compiling = false;
    }
    return host->fail(TENON_INVALID_ARGUMENT, source);
  };
  table.load = [](auto...) -> tenon_status { return TENON_FAILED; };
  table.unload = [](auto...) -> tenon_status { return TENON_FAILED; };
  table.get_function = [](auto...) -> tenon_status { return TENON_FAILED; };
  table.launch = [](auto...) -> tenon_status { return TENON_FAILED; };
  return table;
}

// Its streams are always idle.
tenon_stream_table idle_streams() {
  tenon_stream_table table = {TENON_SIZED(tenon_stream_table)};
  table.create = [](void*, int32_t, uint32_t, void** stream) -> tenon_status {
    *stream = &compiling;
    return TENON_OK;
  };
  table.destroy = [](auto...) -> tenon_status {
    reach("destroy");
    return TENON_OK;
  };
  table.copy = [](auto...) -> tenon_status { return TENON_FAILED; };
  table.fill = [](auto...) -> tenon_status { return TENON_FAILED; };
  table.query = table.synchronize = [](auto...) -> tenon_status { return TENON_OK; };
  return table;
}

const tenon_profiler_table* profiler() {
  static struct {
    tenon_profiler_table table = {TENON_SIZED(tenon_profiler_table)};
    uint64_t newer_slot = UINT64_MAX;
  } grown;
  grown.table.push = [](auto...) -> tenon_status { return TENON_OK; };
  grown.table.pop = [](auto...) -> tenon_status { return TENON_OK; };
  if (quirk("longer table")) grown.table.size = sizeof(grown);
  if (quirk("shorter table")) grown.table.size = offsetof(tenon_profiler_table, pop);
  if (quirk("unknown hint")) grown.table.flags = 1U << 31;
  if (quirk("unknown requirement")) grown.table.flags = 1U << 15;
  return &grown.table;
}

tenon_status get_table(void*, void*, const char* name, uint32_t, const void** table) {
  static const tenon_stream_table streams = idle_streams();
  static const tenon_compiler_table compiler = echoing_compiler();
  reach("get_table");
  const std::string asked = name;
  if (asked == TENON_PINNED_TABLE) return host->fail(TENON_UNSUPPORTED, "the firmware is too old");
  if (asked == TENON_KERNELS_TABLE) *table = &kKernels;
  if (asked == TENON_COMPILER_TABLE) *table = &compiler;
  if (asked == TENON_STREAM_TABLE && quirk("slow compiler")) *table = &streams;
  if (asked == TENON_PROFILER_TABLE) *table = profiler();
  return TENON_OK;
}

tenon_status get_plugin_table(void*, const char* name, uint32_t, const void** table) {
  if (std::strcmp(name, TENON_KERNELS_TABLE) == 0) *table = &kKernels;
  return TENON_OK;
}

}  // namespace

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_device_table device = {TENON_SIZED(tenon_device_table),
                                            .count = count_devices,
                                            .describe = describe,
                                            .open = open_device,
                                            .allocate = allocate,
                                            .free = free_memory,
                                            .copy = copy};
  static const tenon_plugin quirky = {TENON_PLUGIN_HEADER,
                                      .priority = 10,
                                      .name = "quirky",
                                      .self = &host,
                                      .device = &device,
                                      .get_table = get_table,
                                      .get_plugin_table = get_plugin_table};
  host = core;
  reach("entry");
  *plugin = &quirky;
  return TENON_OK;
}
