#include "plugins/opencl/stream.hpp"

#include <CL/cl_ext.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "plugins/opencl/exit_drain.hpp"
#include "plugins/opencl/tables.hpp"

namespace tenon::opencl {
namespace {

// How long a marker may take to pass through a queue that is idle.
constexpr std::chrono::milliseconds kMarkerTime{1};

void create_stream(Device& device, int32_t priority, uint32_t flags, void** stream) {
  refuse_unknown_flags(flags, 0, "the stream");
  // Any stream may be given a timed event.
  std::vector<cl_queue_properties> properties = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE};
  const std::string extensions = get_text(cl().clGetDeviceInfo, device.id, CL_DEVICE_EXTENSIONS);
  if (priority != 0 && extensions.find("cl_khr_priority_hints") != std::string::npos) {
    properties.push_back(CL_QUEUE_PRIORITY_KHR);
    properties.push_back(priority > 0 ? CL_QUEUE_PRIORITY_HIGH_KHR : CL_QUEUE_PRIORITY_LOW_KHR);
  }
  properties.push_back(0);
  *stream = new Stream(
      device, create("clCreateCommandQueueWithProperties", cl().clCreateCommandQueueWithProperties,
                     device.context.get(), device.id, properties.data()));
}

void destroy_stream(Device& /*device*/, Stream* stream) { delete stream; }

void copy_on_stream(Device& /*device*/, Stream& stream, void* to, const void* from, uint64_t bytes,
                    tenon_copy_kind /*kind*/) {
  stream.enqueue("clEnqueueSVMMemcpy", [&](cl_command_queue queue, cl_event* event) {
    return cl().clEnqueueSVMMemcpy(queue, CL_FALSE, to, from, bytes, 0, nullptr, event);
  });
}

// Copies a run of the value, and then doubles it. clEnqueueSVMMemFill will not do: NVIDIA's leaks
// about 900 bytes a call, and leaves most of a fill of over 4 GiB undone.
void fill(Device& device, Stream& stream, char* to, uint8_t value, uint64_t bytes) {
  const char* run = static_cast<const char*>(device.runs) + value * Device::kRunBytes;
  copy_on_stream(device, stream, to, run, std::min(bytes, Device::kRunBytes),
                 TENON_DEVICE_TO_DEVICE);
  for (uint64_t done = Device::kRunBytes; done < bytes; done *= 2) {
    copy_on_stream(device, stream, to + done, to, std::min(bytes - done, done),
                   TENON_DEVICE_TO_DEVICE);
  }
}

tenon_status query_stream(Device& /*device*/, Stream& stream) {
  return stream.is_idle() ? TENON_OK : TENON_NOT_READY;
}

void synchronize_stream(Device& /*device*/, Stream& stream) { stream.synchronize(); }

}  // namespace

Stream::Stream(const Device& device, Owned<cl_command_queue> queue) : queue_(std::move(queue)) {
  if (device.is_pocl()) drain_at_exit(*this);
}

Stream::~Stream() { forget_at_exit(*this); }

Owned<cl_event> Stream::mark() {
  Owned<cl_event> marker;
  enqueue("clEnqueueMarkerWithWaitList", [&](cl_command_queue queue, cl_event* event) {
    const cl_int code = cl().clEnqueueMarkerWithWaitList(queue, 0, nullptr, event);
    if (code == CL_SUCCESS && cl().clRetainEvent(*event) == CL_SUCCESS) marker.reset(*event);
    return code;
  });
  check(cl().clFlush(queue_.get()), "clFlush");
  return marker;
}

cl_command_queue Stream::share() {
  const std::lock_guard lock(mutex_);
  shared_ = true;
  return queue_.get();
}

bool Stream::is_idle() {
  check_completion(cl().clFlush(queue_.get()), "clFlush");
  {
    const std::lock_guard lock(mutex_);
    if (latest_ && !is_complete(latest_.get())) return false;
    if (!shared_) return true;
  }
  // Only a new marker can tell whether the other framework's commands have finished.
  const Owned<cl_event> marker = mark();
  const auto deadline = std::chrono::steady_clock::now() + kMarkerTime;
  while (!is_complete(marker.get())) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  return true;
}

void Stream::synchronize() { check_completion(cl().clFinish(queue_.get()), "clFinish"); }

constexpr tenon_stream_table kStreamTable = {
    TENON_SIZED(tenon_stream_table),
    .create = slot<create_stream>,
    .destroy = slot<destroy_stream>,
    .copy = slot<copy_on_stream>,
    .fill = slot<fill>,
    .query = slot<query_stream>,
    .synchronize = slot<synchronize_stream>,
};

}  // namespace tenon::opencl
