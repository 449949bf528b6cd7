#include "core/src/dispatch/stand_in.hpp"

#include <absl/cleanup/cleanup.h>

#include <cstring>
#include <tenon/helpers/dtype.hpp>

#include "core/src/memory/allocator.hpp"
#include "core/src/stream/transfer.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

// Fewer copies are not worth a wait for the whole device.
constexpr uint64_t kCopiesPerWait = 16;
// Fewer runs, or longer ones, are not worth a kernel.
constexpr uint64_t kRunsPerLaunch = 64;
constexpr uint64_t kMaxMovedRunBytes = uint64_t{1} << 16;
// The most that a signature says of an address.
constexpr uint64_t kAlignment = 16;

Extent extent_of_copy(const tenon_tensor& copy) { return extent_of(copy).value_or(Extent{}); }

// A tensor laid out like `layout`, in new memory.
tenon_tensor allocate_like(const tenon_tensor& layout, Scratch& scratch) {
  const Extent extent = extent_of_copy(layout);
  tenon_tensor tensor = layout;
  tensor.address =
      reinterpret_cast<void*>(place(scratch, extent.bytes(), extent.begin) - extent.begin);
  return tensor;
}

// Under the device's lock: whether nothing but this thread writes to the device. That takes a
// device which lets one thread in at a time, and which no peer and no other framework can reach.
bool is_alone_on(Device& device) {
  if (device.tables().peer.native() || device.tables().interop.native()) return false;
  if (device.plugin_lock() == nullptr) return false;
  Marks marks = device.part<Allocator>().marks_of_all_streams();
  return all_settled(marks, true);
}

}  // namespace

uintptr_t place(Scratch& scratch, uint64_t bytes, uintptr_t like) {
  const uintptr_t start = number_of(scratch.allocate(bytes + kAlignment));
  return start + (like - start) % kAlignment;
}

StandIn::StandIn(Stream& stream, const Operand& operand, Args args, OwnedArgs& staged)
    : stream_(stream),
      operand_(operand),
      original_(operand.in(args)),
      copy_(staged.tensor(operand)) {
  const Runs exact = runs_of(original_);
  const uint64_t loose = exact.count == 1 ? 1 : runs_of(original_, ByteRuns::kCheapGap).count;
  if ((operand.writes() ? exact.count : loose) >= kRunsPerLaunch &&
      exact.bytes <= kMaxMovedRunBytes) {
    mover_ = RunMover::of(stream.device());
  }
  max_gap_ = mover_ != nullptr ? 0 : ByteRuns::kCheapGap;
  squeezed_ = mover_ != nullptr || loose > 1;
  if (squeezed_) {
    std::ranges::copy(ByteRuns(original_, max_gap_).packed(original_).strides, copy_.strides);
  }
}

void StandIn::place_in(Scratch& scratch) { copy_.address = allocate_like(copy_, scratch).address; }

bool StandIn::is_read() const {
  // The last byte of packed elements may hold another tensor's.
  return operand_.reads() || element_bytes(original_.dtype) == 0;
}

void StandIn::queue_runs(const RunLoops& runs, bool to_copy, tenon_copy_kind kind) const {
  runs.for_each([&](void* in_tensor, void* in_copy) {
    queue_copy(stream_, to_copy ? in_copy : in_tensor, to_copy ? in_tensor : in_copy, runs.bytes,
               kind);
  });
}

void StandIn::read_on_device() const {
  if (!is_read()) return;
  if (mover_ != nullptr) return mover_->gather(stream_, copy_, original_);
  queue_runs(run_loops(original_, copy_, max_gap_), true, TENON_DEVICE_TO_DEVICE);
}

void StandIn::write_from_device() const {
  if (!operand_.writes()) return;
  if (mover_ != nullptr) return mover_->scatter(stream_, copy_, original_);
  queue_runs(run_loops(original_, copy_, 0), false, TENON_DEVICE_TO_DEVICE);
}

void StandIn::transfer_runs(const RunLoops& runs, bool to_host) const {
  const tenon_copy_kind kind = to_host ? TENON_DEVICE_TO_HOST : TENON_HOST_TO_DEVICE;
  // Also after a failure, as the host's memory is about to be freed.
  absl::Cleanup drain = [&] {
    stream_.device().check_or_log(guard(loader::fail, [&] { stream_.queue()->synchronize(); }),
                                  "finish a fallback's copies");
  };
  queue_runs(runs, to_host, kind);
  std::move(drain).Cancel();
  stream_.queue()->synchronize();
}

bool StandIn::transfer_by_kernel(bool to_host) const {
  if (mover_ == nullptr) return false;
  Scratch scratch(&stream_);
  tenon_tensor packed;
  try {
    packed = allocate_like(copy_, scratch);
  } catch (const Error& error) {
    if (error.status() != TENON_OUT_OF_MEMORY) throw;
    return false;
  }
  if (to_host) mover_->gather(stream_, packed, original_);
  transfer_runs(run_loops(packed, copy_, 0), to_host);
  if (!to_host) mover_->scatter(stream_, packed, original_);
  return true;
}

void StandIn::read_to_host() const {
  if (!is_read() || transfer_by_kernel(true)) return;
  const RunLoops runs = run_loops(original_, copy_, max_gap_);
  if (runs.loops.rank > 0) return transfer_runs(runs, true);
  copy_now(stream_.device(), runs.first[1], runs.first[0], runs.bytes, TENON_DEVICE_TO_HOST);
}

// Another thread or stream may be filling an output's gaps. So they make the trip with it, which
// saves a copy for each run, only while that can be ruled out.
bool StandIn::write_with_gaps(Scratch& host_scratch) const {
  const uint64_t loose = runs_of(original_, max_gap_).count;
  if (runs_of(original_).count <= 2 * loose + kCopiesPerWait) return false;
  Device& device = stream_.device();
  const auto lock = device.serialize();
  if (!is_alone_on(device)) return false;
  const tenon_tensor merged = allocate_like(copy_, host_scratch);
  const RunLoops runs = run_loops(original_, merged, max_gap_);
  runs.for_each([&](void* on_device, void* on_host) {
    copy_now(device, on_host, on_device, runs.bytes, TENON_DEVICE_TO_HOST);
  });
  const RunLoops elements = run_loops(merged, copy_, 0);
  elements.for_each([&](void* to, void* from) { std::memcpy(to, from, elements.bytes); });
  runs.for_each([&](void* on_device, void* on_host) {
    copy_now(device, on_device, on_host, runs.bytes, TENON_HOST_TO_DEVICE);
  });
  return true;
}

void StandIn::write_from_host(Scratch& host_scratch) const {
  if (!operand_.writes() || transfer_by_kernel(false) || write_with_gaps(host_scratch)) return;
  const RunLoops runs = run_loops(original_, copy_, 0);
  if (runs.loops.rank > 0) return transfer_runs(runs, false);
  copy_now(stream_.device(), runs.first[0], runs.first[1], runs.bytes, TENON_HOST_TO_DEVICE);
}

}  // namespace tenon::core
