// What `compile` writes and `load` reads: the driver's native code, which loads with no compiler,
// after the SPIR-V that it was made of, which describes the kernels' parameters.
#pragma once

#include <string>
#include <string_view>

namespace tenon::level_zero {

// Either part may be empty.
struct Binary {
  // Takes also bare SPIR-V, and anything else as bare native code. Throws TENON_INVALID_ARGUMENT if
  // the parts are not whole. The result points into `bytes`.
  static Binary parse(std::string_view bytes);

  std::string serialize() const;

  std::string_view spirv;
  std::string_view native;
};

}  // namespace tenon::level_zero
