// ROCTX ranges. rocprofv3 sees only those of the first library, and older tools those of the
// second.
#include "plugins/hip/api.hpp"

// Its header is in a package of its own, which a build should not need for two functions.
extern "C" {
int roctxRangePushA(const char* message);
int roctxRangePop();
}

namespace tenon::hip {
namespace {

struct Roctx {
  plugin::DriverLibrary library =
      open_beside_runtime("ROCTX", {"librocprofiler-sdk-roctx.so.1", "libroctx64.so.4"});

  TENON_SYMBOL(roctxRangePushA);
  TENON_SYMBOL(roctxRangePop);
};

void push(Device& /*device*/, const char* name) { plugin::lazy<Roctx>().roctxRangePushA(name); }

void pop(Device& /*device*/) { plugin::lazy<Roctx>().roctxRangePop(); }

}  // namespace

const tenon_profiler_table* Api::profiler_table() {
  static constexpr tenon_profiler_table kTable = {TENON_SIZED(tenon_profiler_table),
                                                  .push = slot<push>, .pop = slot<pop>};
  plugin::lazy<Roctx>();  // Throws if it is missing.
  return &kTable;
}

}  // namespace tenon::hip
