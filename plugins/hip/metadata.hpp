// What a code object says of its kernels, which is in MessagePack.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace tenon::hip {

// The bytes of each parameter that a launch must give. Nothing if `metadata` is empty or lacks the
// kernel. Throws TENON_INVALID_ARGUMENT if it is malformed.
std::optional<std::vector<size_t>> parameter_sizes_in(std::string_view metadata,
                                                      std::string_view kernel);

}  // namespace tenon::hip
