// The simulated accelerator's entry point, its devices, and the tables that each offers.
#include <array>

#include "tables.hpp"

namespace tenon::sim {
namespace {

// The NPU has all but the last two.
constexpr std::array<tenon_dtype, 10> kDtypes = {TENON_BOOL, TENON_U8,  TENON_I8,  TENON_I16,
                                                 TENON_I32,  TENON_I64, TENON_F32, TENON_F16,
                                                 TENON_BF16, TENON_F64};
constexpr std::array<tenon_dtype, 2> kHalves = {TENON_F16, TENON_BF16};

// Both differ from the core's default, so that a mix-up shows.
constexpr tenon_autocast_table kGpuAutocast = {TENON_SIZED(tenon_autocast_table),
                                               .dtypes = kHalves.data(), .dtype_count = 2,
                                               .default_dtype = TENON_F16};
constexpr tenon_autocast_table kNpuAutocast = {
    TENON_SIZED(tenon_autocast_table), .flags = TENON_AUTOCAST_TABLE_COMPUTE_IN_HALF,
    .dtypes = kHalves.data(), .dtype_count = 1, .default_dtype = TENON_F16};

void fill_in(Device& device) {
  const DeviceOptions& options = device.options;
  const auto bit = [](bool set, uint32_t flag) { return set ? flag : 0; };
  device.info = {
      TENON_SIZED(tenon_device_info),
      .flags = TENON_DEVICE_LAST_RESORT | bit(options.npu, TENON_DEVICE_NO_SPLIT) |
               bit(options.thread_safe, TENON_DEVICE_THREAD_SAFE),
      .name = options.npu ? "Simulated NPU" : "Simulated GPU",
      .architecture = options.npu ? "npu" : "gpu",
      .memory_bytes = options.capacity,
      .max_allocation_bytes = options.max_allocation,
      .dtypes = kDtypes.data(),
      .dtype_count = options.npu ? 8U : 10U,
      .alignment = options.npu ? 4096U : 256U,
      .max_queues = static_cast<uint32_t>(options.queues),
      .max_block_threads = 256,
  };
  device.event_table = kEventTable;
  device.event_table.flags = bit(options.rerecord, TENON_EVENT_TABLE_RERECORD) |
                             bit(options.cross_device, TENON_EVENT_TABLE_CROSS_DEVICE);
  if (!options.timing) device.event_table.elapsed = nullptr;
  device.compiler_identity = "sim " + std::to_string(options.compiler_version);
  device.compiler_table = kCompilerTable;
  device.compiler_table.identity = device.compiler_identity.c_str();
}

Device& device_at(uint32_t index) {
  Machine& machine = Machine::get();
  if (index < machine.devices.size()) return machine.devices[index];
  const std::lock_guard lock(machine.mutex);
  machine.note_breach("device: unknown index");
  throw Error(TENON_FAILED, "there is no device " + std::to_string(index));
}

tenon_status count_devices(void*, uint32_t* count) {
  return guard(host->fail, [&] {
    Machine& machine = Machine::get();
    const std::lock_guard lock(machine.mutex);
    for (Device& device : machine.devices) {
      if (device.info.size != 0) machine.note_breach("device.count: called twice");
      fill_in(device);
    }
    *count = static_cast<uint32_t>(machine.devices.size());
  });
}

tenon_status describe_device(void*, uint32_t index, const tenon_device_info** info) {
  return guard(host->fail, [&] { *info = &device_at(index).info; });
}

tenon_status open_device(void*, uint32_t index, void** device) {
  return guard(host->fail, [&] {
    return enter(&device_at(index), "device.open", [&](Call& call) {
      call.require(call.device.calls["device.open"] == 1, "called twice");
      call.device.opened = true;
      *device = &call.device;
    });
  });
}

// A copy of a table with one required field left out.
template <auto Missing, class Table>
const void* offered(Offer offer, const Table& whole) {
  if (offer != Offer::kHalf) return &whole;
  static const Table half = [&] {
    Table table = whole;
    table.*Missing = {};
    return table;
  }();
  return &half;
}

const void* table_of(const Device& device, std::string_view name) {
  if (name == TENON_SIM_CONTROL_TABLE) return &kControlTable;
  const auto member = switch_of(name);
  const Offer offer = member == nullptr ? Offer::kOff : device.options.*member;
  if (offer == Offer::kOff) return nullptr;
  if (name == "stream") return offered<&tenon_stream_table::fill>(offer, kStreamTable);
  if (name == "event") return offered<&tenon_event_table::query>(offer, device.event_table);
  if (name == "pinned") return offered<&tenon_pinned_table::free>(offer, kPinnedTable);
  if (name == "peer") return offered<&tenon_peer_table::copy>(offer, kPeerTable);
  if (name == "graph") return offered<&tenon_graph_table::destroy>(offer, kGraphTable);
  if (name == "kernels") return offered<&tenon_kernels_table::list>(offer, kKernelsTable);
  if (name == "profiler") return offered<&tenon_profiler_table::pop>(offer, kProfilerTable);
  if (name == "interop") return offered<&tenon_interop_table::unwrap>(offer, kInteropTable);
  if (name == "compiler") {
    return offered<&tenon_compiler_table::unload>(offer, device.compiler_table);
  }
  return offered<&tenon_autocast_table::dtypes>(offer,
                                                device.options.npu ? kNpuAutocast : kGpuAutocast);
}

tenon_status get_table(void*, void* device, const char* name, uint32_t version,
                       const void** table) {
  return guard(host->fail, [&] {
    Call call(device, "plugin.get_table");
    if (std::string_view(name) != TENON_SIM_CONTROL_TABLE) call.admit();
    if (version == 1) *table = table_of(call.device, name);
  });
}

}  // namespace

const tenon_device_table kDeviceTable = {
    TENON_SIZED(tenon_device_table),
    .count = count_devices,
    .describe = describe_device,
    .open = open_device,
    .allocate = allocate_memory,
    .free = free_memory,
    .copy = copy_memory,
    .available = available_memory,
};

}  // namespace tenon::sim

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  static const tenon_plugin sim = {
      TENON_PLUGIN_HEADER, .flags = TENON_PLUGIN_OPT_IN,        .priority = -1000,
      .name = "sim",       .device = &tenon::sim::kDeviceTable, .get_table = tenon::sim::get_table,
  };
  tenon::sim::host = host;
  *plugin = &sim;
  return TENON_OK;
}
