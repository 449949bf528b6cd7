// The parameters of the kernels in a SPIR-V module. Level Zero tells only how many there are, and
// Intel's driver takes an argument of any size for any of them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::level_zero {

struct Parameter {
  enum Kind {
    kOther,    // An image, say.
    kAddress,  // A `global` or `constant` pointer.
    kShared,   // A `local` pointer.
    kValue,
  };
  Kind kind = kOther;
  uint64_t bytes = 0;  // Of a value.

  bool operator==(const Parameter&) const = default;
};

using Signatures = std::map<std::string, std::vector<Parameter>, std::less<>>;

bool is_spirv(std::string_view binary);

// Throws TENON_INVALID_ARGUMENT if the module is cut short or malformed in what this reads.
Signatures read_signatures(std::string_view spirv);

}  // namespace tenon::level_zero
