#include "core/src/dispatch/run_mover.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>

#include "core/src/memory/footprint.hpp"
#include "core/src/program/launch.hpp"

namespace tenon::core {
namespace {

constexpr std::string_view kMoveRunsSource =
#include "move_runs.tn.inc"
    ;

// The kernel's `Runs`.
struct RunsArgument {
  std::array<int64_t, TENON_MAX_RANK> size{};
  std::array<int64_t, TENON_MAX_RANK> stride{};
  int64_t rank = 0;
  int64_t run_bytes = 0;
  int64_t pieces = 0;
  int64_t gathers = 0;
};
constexpr int64_t kPieceBytes = 16;
constexpr uint32_t kMoverThreads = 64;
constexpr int64_t kMoverBlocks = 65535;

}  // namespace

RunMover::RunMover(Device& device) {
  const tenon_program_source source = {
      TENON_SIZED(tenon_program_source), .format = TENON_PROGRAM_PORTABLE,
      .data = kMoveRunsSource.data(), .bytes = kMoveRunsSource.size()};
  static constexpr std::array<tenon_value_kind, 3> kKinds = {
      TENON_VALUE_ADDRESS, TENON_VALUE_ADDRESS, TENON_VALUE_BYTES(sizeof(RunsArgument))};
  program_ = std::make_shared<Program>(device, &source);
  function_ = &object_of(program_->function("move_runs", kKinds.data(), kKinds.size()), "function");
}

const RunMover* RunMover::of(Device& device) {
  if (device.is_host() || device.tables().compiler.abi.prelude == nullptr) return nullptr;
  static auto& movers = *new std::map<const Device*, std::unique_ptr<const RunMover>>;
  if (const std::lock_guard lock(table_mutex()); movers.contains(&device)) {
    return movers[&device].get();
  }
  std::unique_ptr<const RunMover> built;
  try {
    built = std::make_unique<const RunMover>(device);
  } catch (const Error& error) {
    if (error.status() == TENON_INTERRUPTED || error.status() == TENON_DEVICE_LOST) throw;
    log(TENON_LOG_INFO, absl::StrCat("tensors with gaps are copied run by run: ", error.what()));
  }
  std::unique_lock lock(table_mutex());
  const RunMover* known = movers.try_emplace(&device, std::move(built)).first->second.get();
  lock.unlock();
  if (built != nullptr) built->program_->close();  // Another thread was quicker.
  return known;
}

void RunMover::move(Stream& stream, const tenon_tensor& packed, const tenon_tensor& tensor,
                    bool gathers) const {
  RunLoops runs = run_loops(tensor, packed, 0);
  RunsArgument argument{.run_bytes = runs.bytes,
                        .pieces = runs.loops.count() * ((runs.bytes - 1) / kPieceBytes + 1),
                        .gathers = gathers ? 1 : 0};
  for (; runs.loops.rank > 0; ++argument.rank) {
    const auto axis = runs.loops.pop();
    argument.size[argument.rank] = axis.size;
    argument.stride[argument.rank] = axis.strides[0];
  }
  const uint32_t threads = std::min(kMoverThreads, function_->max_block_threads);
  const auto blocks = static_cast<uint32_t>(std::min(argument.pieces / threads + 1, kMoverBlocks));
  const tenon_launch_config config = {TENON_SIZED(tenon_launch_config), .grid = {blocks, 1, 1},
                                      .block = {threads, 1, 1}};
  const std::array<void*, 3> args = {static_cast<void*>(&runs.first[1]),
                                     static_cast<void*>(&runs.first[0]), &argument};
  launch(stream, *function_, &config, args.data());
}

}  // namespace tenon::core
