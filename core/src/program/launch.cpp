#include "core/src/program/launch.hpp"

#include <algorithm>
#include <cstring>

#include "core/src/stream/activity.hpp"
#include "core/src/stream/capture.hpp"
#include "loader/sized.hpp"

namespace tenon::core {
namespace {

constexpr uint32_t kMaxBlocksAlongX = (1U << 31) - 1;
constexpr uint32_t kMaxBlocksAlongYZ = 65535;

void check_config(const tenon_launch_config& config, const Function& function) {
  loader::check_flags(config.flags, 0, "`config`");
  if (config.grid[0] > kMaxBlocksAlongX || config.grid[1] > kMaxBlocksAlongYZ ||
      config.grid[2] > kMaxBlocksAlongYZ) {
    fail(TENON_INVALID_ARGUMENT, "`config.grid`: expected at most ", kMaxBlocksAlongX, " x ",
         kMaxBlocksAlongYZ, " x ", kMaxBlocksAlongYZ, ", given ", config.grid[0], " x ",
         config.grid[1], " x ", config.grid[2]);
  }
  const uint64_t area = uint64_t{config.block[0]} * config.block[1];
  const uint64_t threads = std::min<uint64_t>(area, UINT32_MAX) * config.block[2];
  if (threads == 0 || threads > function.max_block_threads) {
    fail(TENON_INVALID_ARGUMENT, "`config.block`: expected 1 to ", function.max_block_threads,
         " threads, given ", config.block[0], " x ", config.block[1], " x ", config.block[2]);
  }
}

Activity describe_launch(const Stream& stream, const Function& function, void* const* args) {
  Activity activity{
      .kind = TENON_ACTIVITY_LAUNCH, .stream = &stream, .name = function.name.c_str()};
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    if (function.kinds[i] != TENON_VALUE_ADDRESS) continue;
    tenon_access access{.device = stream.device().handle(),
                        .flags = TENON_ACCESS_READ | TENON_ACCESS_WRITE | TENON_ACCESS_GAPS};
    std::memcpy(&access.address, args[i], sizeof(access.address));
    if (access.address != nullptr) activity.accesses.push_back(access);
  }
  return activity;
}

[[noreturn, gnu::cold, gnu::noinline]] void throw_launch_failure(const Function& function,
                                                                 tenon_status status) {
  function.program.device().throw_failure(status, "failed to launch " + function.name);
}

// It takes the hint out of `config` if that is turned off.
void queue_launch(Stream& stream, const Function& function, tenon_launch_config& config,
                  void* const* args) {
  Device& device = stream.device();
  if (!device.dependent_launch.load(std::memory_order_relaxed)) {
    config.flags &= ~uint32_t{TENON_LAUNCH_DEPENDENT};
  }
  const tenon_status status =
      device.tables().compiler.launch(stream.native(), function.native, &config, args);
  if (status != TENON_OK) throw_launch_failure(function, status);
}

void record_launch(Capture& capture, const Function& function, const tenon_launch_config& config,
                   void* const* args) {
  struct Frozen {
    std::shared_ptr<Program> program;
    std::vector<std::vector<char>> values;
    std::vector<void*> args;
  };
  const auto frozen = std::make_shared<Frozen>(Frozen{function.program.shared_from_this()});
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    const auto* value = static_cast<const char*>(args[i]);
    const uint32_t bytes = bytes_of(function.kinds[i]);
    frozen->args.push_back(frozen->values.emplace_back(value, value + bytes).data());
    // A struct passed by value may hold addresses too. Keeping a block by mistake does no harm.
    for (uint32_t at = 0; at + sizeof(void*) <= bytes; at += sizeof(void*)) {
      void* address = nullptr;
      std::memcpy(&address, value + at, sizeof(address));
      capture.keep_alive(address);
    }
  }
  capture.add(true, [frozen, &function, config](Stream& stream) {
    tenon_launch_config now = config;
    queue_launch(stream, function, now, frozen->args.data());
  });
}

[[gnu::noinline]] void launch_slow_path(Stream& stream, const Function& function,
                                        tenon_launch_config& config, void* const* args) {
  observe(
      stream.device(), [&] { return describe_launch(stream, function, args); },
      [&] {
        if (const auto capture = stream.capture())
          return record_launch(*capture, function, config, args);
        if (stream.queue()->building_graph) stream.retain(function.program.shared_from_this());
        queue_launch(stream, function, config, args);
      });
}

}  // namespace

void launch(Stream& stream, const Function& function, const tenon_launch_config* config,
            void* const* args) {
  require_device(stream, function.program.device(), "the function's");
  tenon_launch_config given = loader::read_sized(config, "`config`");
  check_config(given, function);
  for (size_t i = 0; i < function.kinds.size(); ++i) {
    if (non_null(args, "args")[i] == nullptr) [[unlikely]] {
      fail(TENON_INVALID_ARGUMENT, "`args[", i, "]`: expected a pointer to the value, given null");
    }
  }
  if (given.grid[0] == 0 || given.grid[1] == 0 || given.grid[2] == 0) return;
  if (stream.is_plain()) [[likely]]
    return queue_launch(stream, function, given, args);
  launch_slow_path(stream, function, given, args);
}

}  // namespace tenon::core
