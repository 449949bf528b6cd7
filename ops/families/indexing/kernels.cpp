// gather.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kGatherAlong =
#include "gather_items.tn.inc"
    ;

}  // namespace

Description describe_gather(const tenon_call& call) {
  const Stored out = Stored::of(call, 0);
  const Stored table = Stored::of(call, 1);
  const uint32_t axis = front_axis(call.args[3].as.integer, out.rank());
  Passes passes;
  Pass& pass = passes.add(kGatherAlong, "gather_along", TENON_I64, out.shape());
  pass.tensor(out).tensor(Stored::of(call, 2)).line(table, axis).integer(table.size(axis)).fault();
  return passes;
}

}  // namespace tenon::ops::kernels
