// The pointwise operators. Most are the function of their name in this folder's .tn files.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {

Description describe_pointwise(const tenon_call& call) {
  auto [function, rule, arity] = *catalog::pointwise(call.op);
  const PointwiseDtypes dtypes = pointwise_dtypes(rule, call);
  if (function == "bitwise_not" && dtypes.computed == TENON_BOOL) function = "logical_not";
  Map map;
  std::vector<Map::Value> operands;
  for (uint32_t arg = 1; arg <= arity; ++arg) operands.push_back(map.input(arg, dtypes.computed));
  map.apply(function, operands, dtypes.result);
  return map;
}

Description describe_where(const tenon_call& call) {
  const PointwiseDtypes dtypes = pointwise_dtypes(PointwiseRule::ANY, call, 2);
  Map map;
  map.apply(
      "where",
      {map.input(1, TENON_BOOL), map.input(2, dtypes.computed), map.input(3, dtypes.computed)},
      dtypes.result);
  return map;
}

Description describe_clamp(const tenon_call& call) {
  const PointwiseDtypes dtypes = pointwise_dtypes(PointwiseRule::NUMBER, call);
  Map map;
  Map::Value x = map.input(1, dtypes.computed);
  for (const auto& [bound, function] : {std::pair(2U, "maximum"), std::pair(3U, "minimum")}) {
    if (call.args[bound].kind == TENON_ARG_NONE) continue;
    x = map.apply(function, {x, map.input(bound, dtypes.computed)}, dtypes.result);
  }
  return map;
}

}  // namespace tenon::ops::kernels
