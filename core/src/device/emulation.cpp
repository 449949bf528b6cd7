#include "core/src/device/emulation.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "core/src/base/checks.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

using loader::Provider;
using loader::Tables;

const Tables& tables_of(void* self) { return *static_cast<const Tables*>(self); }

// Converts to a slot of any signature that has nothing to do.
constexpr auto kNothingToDo = [](auto...) -> tenon_status { return TENON_OK; };

// The one stream is null, and its work is done before each call returns.
constexpr tenon_stream_table kStream = {
    TENON_SIZED(tenon_stream_table),
    .create = [](void*, int32_t, uint32_t, void** stream) -> tenon_status {
      *stream = nullptr;
      return TENON_OK;
    },
    .destroy = kNothingToDo,
    .copy = [](void* self, void*, void* to, const void* from, uint64_t bytes,
               tenon_copy_kind kind) { return tables_of(self).device.copy(to, from, bytes, kind); },
    .fill =
        [](void* self, void*, void* to, uint8_t value, uint64_t bytes) {
          return guard(loader::fail, [&] {
            const std::vector<uint8_t> pattern(std::min<uint64_t>(bytes, 1 << 20), value);
            tenon_status status = TENON_OK;
            for (uint64_t done = 0; done < bytes && status == TENON_OK; done += pattern.size()) {
              status = tables_of(self).device.copy(
                  offset_by(to, static_cast<int64_t>(done)), pattern.data(),
                  std::min<uint64_t>(pattern.size(), bytes - done), TENON_HOST_TO_DEVICE);
            }
            return status;
          });
        },
    .query = kNothingToDo,
    .synchronize = kNothingToDo,
};

// An event is the stream that it was recorded on, and is complete when that is idle.
struct Producer {
  void* stream = nullptr;
};
void*& producer(void* event) { return static_cast<Producer*>(event)->stream; }

constexpr tenon_event_table kEvent = {
    TENON_SIZED(tenon_event_table),
    .flags = TENON_EVENT_TABLE_RERECORD,
    .create = [](void*, uint32_t,
                 void** event) { return guard(loader::fail, [&] { *event = new Producer; }); },
    .destroy = [](void*, void* event) -> tenon_status {
      delete static_cast<Producer*>(event);
      return TENON_OK;
    },
    .record = [](void*, void* event, void* stream) -> tenon_status {
      producer(event) = stream;
      return TENON_OK;
    },
    .wait = [](void* self, void*,
               void* event) { return tables_of(self).stream.synchronize(producer(event)); },
    .query = [](void* self, void* event) { return tables_of(self).stream.query(producer(event)); },
    .synchronize = [](void* self,
                      void* event) { return tables_of(self).stream.synchronize(producer(event)); },
};

constexpr tenon_pinned_table kPinned = {
    TENON_SIZED(tenon_pinned_table),
    .allocate = [](void*, uint64_t bytes, void** address) -> tenon_status {
      if (posix_memalign(address, 64, bytes) == 0) return TENON_OK;
      return loader::fail(TENON_OUT_OF_MEMORY, "out of host memory");
    },
    .free = [](void*, void* address) -> tenon_status {
      std::free(address);
      return TENON_OK;
    },
};

constexpr tenon_profiler_table kProfiler = {TENON_SIZED(tenon_profiler_table), .push = kNothingToDo,
                                            .pop = kNothingToDo};

constexpr std::array<tenon_dtype, 2> kHalves = {TENON_BF16, TENON_F16};
constexpr tenon_autocast_table kAutocast = {TENON_SIZED(tenon_autocast_table),
                                            .dtypes = kHalves.data(), .dtype_count = kHalves.size(),
                                            .default_dtype = TENON_BF16};

template <class Table>
void emulate(Table& table, const typename Table::Abi& abi, Tables& tables) {
  if (table.provider == Provider::kAbsent) provide(table, Provider::kEmulated, abi, &tables);
}

// Every slot answers TENON_UNSUPPORTED. For an emulated table that answer is what sends its caller
// the generic way: a peer copy through the host, a graph call by call.
template <class Table>
void decline(Table& table, Provider provider) {
  if (table.provider != Provider::kAbsent) return;
  table.provider = provider;
  Table::each_slot([&]<auto, auto Member>(const char*, bool required) {
    if (!required) return;
    (table.*Member).self = &table;
    (table.*Member).function = [](void* self, auto...) {
      return guard(loader::fail, [&] {
        const std::string& reason = static_cast<const Table*>(self)->reason;
        const std::string message = absl::StrCat("it has no \"", Table::kName, "\" table",
                                                 reason.empty() ? "" : ": ", reason);
        return loader::fail(TENON_UNSUPPORTED, message.c_str());
      });
    };
  });
}

}  // namespace

void emulate_missing(Tables& tables) {
  emulate(tables.stream, kStream, tables);
  emulate(tables.event, kEvent, tables);
  emulate(tables.pinned, kPinned, tables);
  emulate(tables.autocast, kAutocast, tables);
  emulate(tables.profiler, kProfiler, tables);
  decline(tables.peer, Provider::kEmulated);
  decline(tables.graph, Provider::kEmulated);
  decline(tables.compiler, Provider::kAbsent);
  decline(tables.interop, Provider::kAbsent);
}

}  // namespace tenon::core
