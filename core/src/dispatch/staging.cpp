#include "core/src/dispatch/staging.hpp"

#include "core/src/base/settings.hpp"
#include "core/src/base/thread_state.hpp"
#include "core/src/dispatch/overlap.hpp"
#include "core/src/dispatch/stand_in.hpp"
#include "core/src/stream/stream_set.hpp"

namespace tenon::core {
namespace {

// Gives each operand room on the host. Those that keep their strides share it where they intersect.
void place_on_host(std::vector<StandIn>& stand_ins, Args args, Scratch& scratch) {
  std::vector<Operand> strided;
  std::vector<StandIn*> owners;
  for (StandIn& stand_in : stand_ins) {
    if (stand_in.squeezed()) {
      stand_in.place_in(scratch);
    } else {
      strided.push_back(stand_in.operand());
      owners.push_back(&stand_in);
    }
  }
  for_each_cluster(strided, args, [&](std::span<const size_t> cluster, uint64_t bytes) {
    const uintptr_t start = strided[cluster.front()].first_byte(args);
    const auto shift = static_cast<int64_t>(place(scratch, bytes, start) - start);
    for (const size_t index : cluster) owners[index]->place_shifted(shift);
  });
}

// A stream of the thread's own, which no capture and no other thread can be using.
Stream& fallback_stream() {
  struct Slot {
    std::shared_ptr<Stream> stream;
  };
  Device& host = host_device();
  auto& stream = PerThread<Slot>::get().stream;
  if (stream == nullptr) stream = host.part<StreamSet>().create(0, Stream::Role::kFallback);
  return *stream;
}

// The host's work has finished when its call returns.
uint32_t take_fault(Stream& host) {
  FaultBoard& board = host.faults().board();
  const uint64_t tick = board.seal();
  board.read(tick);
  return board.take(tick);
}

void count_fallback(const Plan& plan) {
  Op& op = plan.request.op;
  ++*plan.fallbacks;
  ++plan.request.device.fallbacks;
  if (settings().fallback == FallbackPolicy::kWarn && !op.warned_of_fallback.exchange(true)) {
    log(TENON_LOG_WARN, absl::StrCat(op.name(), " runs on the host: no kernel takes it on ",
                                     plan.request.device.id(), " (", list_reasons(plan.declined),
                                     "). TENON_FALLBACK=allow hides this"));
  }
}

}  // namespace

void run_on_copies(const Plan& plan, Stream& stream, Args args,
                   const std::vector<size_t>& endangered, CallDerived call_derived) {
  std::vector<bool> moves(plan.operands.size());
  for (const size_t index : endangered) moves[index] = true;
  Scratch scratch(&stream);
  OwnedArgs staged(args);
  std::vector<StandIn> stand_ins;
  for (size_t index = 0; index < moves.size(); ++index) {
    const Operand& operand = plan.operands[index];
    if (!moves[index] && !operand.misaligned) continue;
    StandIn& stand_in = stand_ins.emplace_back(stream, operand, args, staged);
    stand_in.place_in(scratch);
    stand_in.read_on_device();
  }
  call_derived(plan.request.op, stream, staged.get(), plan.request.flags);
  for (const StandIn& stand_in : stand_ins) stand_in.write_from_device();
}

void run_on_host(const Plan& plan, Stream& stream, Args args, CallDerived call_derived) {
  Stream& host = fallback_stream();
  Scratch scratch(&host);
  OwnedArgs staged(args);
  staged.move_to(stream.device(), host.device());
  std::vector<StandIn> stand_ins;
  stand_ins.reserve(plan.operands.size());
  for (const Operand& operand : plan.operands)
    stand_ins.emplace_back(stream, operand, args, staged);
  place_on_host(stand_ins, args, scratch);

  count_fallback(plan);
  wait_for(stream.queue());
  for (const StandIn& stand_in : stand_ins) stand_in.read_to_host();
  try {
    call_derived(plan.request.op, host, staged.get(), plan.request.flags | TENON_CALL_FALLBACK);
  } catch (const Error&) {
    take_fault(host);  // It is this call's, and must not reach the next stream.
    throw;
  }
  if (const uint32_t code = take_fault(host)) stream.faults().note_fault(code);
  for (const StandIn& stand_in : stand_ins) stand_in.write_from_host(scratch);
}

}  // namespace tenon::core
