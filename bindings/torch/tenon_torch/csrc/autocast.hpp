// torch.autocast("tenon"). The state is PyTorch's, and Tenon's own autocast is never applied.
#pragma once

#include <string>
#include <vector>

namespace tenon::bridge {

// Gives each overload the policy at the same index: "lower", "fp32", "fp32_unless_dtype", "promote"
// or "banned". Every other operator is left alone.
void install_autocast(const std::vector<std::string>& names,
                      const std::vector<std::string>& policies);

}  // namespace tenon::bridge
