// Running totals.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {

Description describe_cumsum(const tenon_call& call) { return Scan{kAdd, call.args[2].as.integer}; }

}  // namespace tenon::ops::kernels
