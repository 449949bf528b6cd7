#include "core/src/staging.hpp"

#include <cstring>
#include <tenon/helpers/dtype.hpp>

#include "core/src/allocator.hpp"
#include "core/src/dispatch.hpp"
#include "core/src/frame.hpp"
#include "core/src/runtime.hpp"
#include "core/src/stream_set.hpp"
#include "core/src/thread_state.hpp"
#include "core/src/transfer.hpp"

namespace tenon::core {
namespace {

// One more copy costs about as much as this many more bytes in a copy.
constexpr int64_t kBytesPerCopy = 4096;
// Fewer copies are not worth a wait for the whole device.
constexpr uint64_t kCopiesPerWait = 16;
// The most that a signature says of an address.
constexpr uint64_t kAlignment = 16;

// Calls `copy(to, from, bytes)` for each run of two tensors that are laid out like `layout`.
template <class Copy>
void copy_runs(const tenon_tensor& layout, int64_t max_gap, const void* to, const void* from,
               const Copy& copy) {
  for_each_run(layout, max_gap, [&](Extent run) {
    copy(offset_by(to, run.begin), offset_by(from, run.begin), run.bytes());
  });
}

// Fills `staged`, if the operand's old contents matter.
template <class Copy>
void read_operand(const Operand& operand, const tenon_tensor& original, const void* staged,
                  const Copy& copy) {
  // The last byte of packed elements may hold another tensor's.
  if (!operand.reads() && element_bytes(original.dtype) != 0) return;
  copy_runs(original, kBytesPerCopy, staged, original.address, copy);
}

auto blocking_copy(Device& device, tenon_copy_kind kind) {
  return [&device, kind](const void* to, const void* from, uint64_t bytes) {
    copy_now(device, to, from, bytes, kind);
  };
}

// Room for `bytes`, starting at an address that is `remainder` modulo kAlignment.
uintptr_t place(Scratch& scratch, uint64_t bytes, uint64_t remainder) {
  const uintptr_t start = number_of(scratch.allocate(bytes + kAlignment));
  return start + (remainder - start) % kAlignment;
}

// Gives each operand room on the host. Those whose extents intersect share it.
void place_on_host(const Plan& plan, Args args, Scratch& scratch, OwnedArgs& staged) {
  for_each_cluster(plan.operands, args, [&](std::span<const size_t> cluster, uint64_t bytes) {
    const uintptr_t start = plan.operands[cluster.front()].first_byte(args);
    const auto shift = static_cast<int64_t>(place(scratch, bytes, start) - start);
    for (const size_t index : cluster) {
      void*& address = staged.tensor(plan.operands[index]).address;
      address = offset_by(address, shift);
    }
  });
}

// Under the device's lock: whether nothing but this thread writes to the device. That takes a
// device which lets one thread in at a time, and which no peer and no other framework can reach.
bool try_to_be_alone(Device& device) {
  if (device.tables().peer.native() || device.tables().interop.native()) return false;
  if (device.plugin_lock() == nullptr) return false;
  Marks marks = device.allocator().marks_of_all_streams();
  return all_settled(marks, true);
}

// Another thread or stream may be filling an output's gaps. So they make the trip with it, which
// saves a copy for each run, only while that can be ruled out.
void write_back(Device& device, const Operand& operand, const tenon_tensor& original,
                const void* staged, Scratch& scratch) {
  const auto upload = blocking_copy(device, TENON_HOST_TO_DEVICE);
  if (runs_of(original).count > 2 * runs_of(original, kBytesPerCopy).count + kCopiesPerWait) {
    if (const auto lock = device.serialize(); try_to_be_alone(device)) {
      void* merged = offset_by(scratch.allocate(operand.extent.bytes()), -operand.extent.begin);
      copy_runs(original, kBytesPerCopy, merged, original.address,
                blocking_copy(device, TENON_DEVICE_TO_HOST));
      copy_runs(original, 0, merged, staged, std::memcpy);
      return copy_runs(original, kBytesPerCopy, original.address, merged, upload);
    }
  }
  copy_runs(original, 0, original.address, staged, upload);
}

// A stream of the thread's own, which no capture and no other thread can be using.
Stream& fallback_stream() {
  struct Slot {
    std::shared_ptr<Stream> stream;
  };
  Device& host = Runtime::get().host_device();
  auto& stream = PerThread<Slot>::get().stream;
  if (stream == nullptr) stream = host.streams().create(0, Stream::Role::kFallback);
  return *stream;
}

void count_fallback(const Plan& plan) {
  Op& op = plan.request.op;
  ++*plan.fallbacks;
  ++plan.request.device.fallbacks;
  if (Runtime::get().settings().fallback == FallbackPolicy::kWarn &&
      !op.warned_of_fallback.exchange(true)) {
    log(TENON_LOG_WARN, absl::StrCat(op.name(), " runs on the host: no kernel takes it on ",
                                     plan.request.device.id(), " (", list_reasons(plan.declined),
                                     "). TENON_FALLBACK=allow hides this"));
  }
}

}  // namespace

void run_on_copies(const Plan& plan, Stream& stream, Args args,
                   const std::vector<size_t>& endangered) {
  const auto copy = [&](const void* to, const void* from, uint64_t bytes) {
    queue_copy(stream, to, from, bytes, TENON_DEVICE_TO_DEVICE);
  };
  std::vector<bool> moves(plan.operands.size());
  for (const size_t index : endangered) moves[index] = true;
  Scratch scratch(&stream);
  OwnedArgs staged(args);
  std::vector<Operand> moved;
  for (size_t index = 0; index < moves.size(); ++index) {
    const Operand& operand = plan.operands[index];
    if (!moves[index] && !operand.misaligned) continue;
    const uintptr_t start = place(scratch, operand.extent.bytes(), operand.extent.begin);
    void*& address = staged.tensor(operand).address;
    address = reinterpret_cast<void*>(start - operand.extent.begin);
    read_operand(operand, operand.in(args), address, copy);
    moved.push_back(operand);
  }
  call_derived(plan.request.op, stream, staged.get(), plan.request.flags);
  for (const Operand& operand : moved) {
    const tenon_tensor& original = operand.in(args);
    if (operand.writes()) {
      copy_runs(original, 0, original.address, staged.tensor(operand).address, copy);
    }
  }
}

void run_on_host(const Plan& plan, Stream& stream, Args args) {
  Device& device = stream.device();
  Stream& host = fallback_stream();
  Scratch scratch(&host);
  OwnedArgs staged(args);
  staged.move_to(device, host.device());
  place_on_host(plan, args, scratch, staged);

  count_fallback(plan);
  stream.queue()->synchronize();
  for (const Operand& operand : plan.operands) {
    read_operand(operand, operand.in(args), staged.tensor(operand).address,
                 blocking_copy(device, TENON_DEVICE_TO_HOST));
  }
  try {
    call_derived(plan.request.op, host, staged.get(), plan.request.flags | TENON_CALL_FALLBACK);
  } catch (const Error&) {
    host.faults().take();  // It is this call's, and must not reach the next stream.
    throw;
  }
  stream.faults().add(host.faults().take());
  for (const Operand& operand : plan.operands) {
    if (!operand.writes()) continue;
    write_back(device, operand, operand.in(args), staged.tensor(operand).address, scratch);
  }
}

}  // namespace tenon::core
