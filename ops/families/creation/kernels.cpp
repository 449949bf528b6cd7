// arange.
#include "ops/families/catalog.hpp"

namespace tenon::ops::kernels {

Description describe_arange(const tenon_call& call) {
  const tenon_dtype dtype = call.args[0].as.tensor->dtype;
  const tenon_dtype wide = holder_of(dtype);
  Map map;
  const Map::Value position = map.position(wide);
  const Map::Value start = map.input(1, wide);
  map.apply("fma", {position, map.input(2, wide), start}, dtype);
  return map;
}

}  // namespace tenon::ops::kernels
