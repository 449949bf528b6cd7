#include "plugins/cuda/device.hpp"

#include <array>

#include "plugins/common/devices.hpp"
#include "plugins/cuda/context.hpp"

namespace tenon::cuda {
namespace {

constexpr uint32_t kAlignment = 256;  // What cuMemAlloc promises, and cuBLASLt's workspace needs.

void find_devices(std::deque<Device>& all) {
  int count = 0;
  check(cu().cuDeviceGetCount(&count), "cuDeviceGetCount");
  for (int ordinal = 0; ordinal < count; ++ordinal) all.emplace_back(ordinal);
}

using Devices = plugin::Devices<Device, find_devices>;

void open(void* /*self*/, uint32_t index, void** opened) {
  Device& device = Devices::at(index);
  check(cu().cuDevicePrimaryCtxRetain(&device.context, device.id), "cuDevicePrimaryCtxRetain");
  const RelaxedScope scope(device);
  check(cu().cuStreamCreateWithPriority(&device.transfers, CU_STREAM_NON_BLOCKING, 0),
        "cuStreamCreateWithPriority");
  *opened = &device;
}

void allocate(Device& device, uint64_t bytes, void** address) {
  const RelaxedScope scope(device);
  CUdeviceptr memory = 0;
  check(cu().cuMemAlloc(&memory, bytes), "cuMemAlloc");
  *address = reinterpret_cast<void*>(memory);
}

void free(Device& device, void* address) {
  const RelaxedScope scope(device);
  check_release(cu().cuMemFree(device_pointer(address)), "cuMemFree");
}

// cuMemcpy would join the legacy stream, and may return while an upload is still being staged.
void copy(Device& device, void* to, const void* from, uint64_t bytes, tenon_copy_kind /*kind*/) {
  const RelaxedScope scope(device);
  check(cu().cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes, device.transfers),
        "cuMemcpyAsync");
  check(cu().cuStreamSynchronize(device.transfers), "cuStreamSynchronize");
}

}  // namespace

Device::Device(int ordinal) : driver("CUDA " + version_text(cu().version)) {
  check(cu().cuDeviceGet(&id, ordinal), "cuDeviceGet");
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    check(cu().cuDeviceGetAttribute(&value, which, id), "cuDeviceGetAttribute");
    return static_cast<uint32_t>(value);
  };
  std::array<char, 256> text{};
  check(cu().cuDeviceGetName(text.data(), text.size() - 1, id), "cuDeviceGetName");
  name = text.data();
  size_t memory_bytes = 0;
  check(cu().cuDeviceTotalMem(&memory_bytes, id), "cuDeviceTotalMem");
  capability = static_cast<int>(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  architecture = "sm_" + std::to_string(capability);
  // Graphs can hold such launches from CUDA 12.3.
  has_dependent_launch = capability >= 90 && cu().version >= 12030;
  info = {
      TENON_SIZED(tenon_device_info),
      .flags = TENON_DEVICE_THREAD_SAFE,
      .name = name.c_str(),
      .architecture = architecture.c_str(),
      .driver = driver.c_str(),
      .memory_bytes = memory_bytes,
      .alignment = kAlignment,
      .lane_width = attribute(CU_DEVICE_ATTRIBUTE_WARP_SIZE),
      .compute_units = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_block_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
      .max_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK),
  };
}

constexpr tenon_device_table kDeviceTable = {
    TENON_SIZED(tenon_device_table),
    .count = slot<Devices::count>,
    .describe = slot<Devices::describe>,
    .open = slot<open>,
    .allocate = slot<allocate>,
    .free = slot<free>,
    .copy = slot<copy>,
};

}  // namespace tenon::cuda
