// Running totals.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {
namespace {

constexpr std::string_view kWideProduct =
#include "product.tn.inc"
    ;

}  // namespace

Description describe_cumsum(const tenon_call& call) { return Scan{kAdd, call.args[2].as.integer}; }

Description describe_cumprod(const tenon_call& call) {
  return Scan{kMultiply, call.args[2].as.integer, kWideProduct};
}

}  // namespace tenon::ops::kernels
