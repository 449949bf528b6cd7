#include "core/src/dispatch/plan.hpp"

namespace tenon::core {

Plan::~Plan() {
  if (kernel == nullptr || kernel->abi.release == nullptr || request.device.abandoned()) return;
  const auto lock = request.device.serialize();
  kernel->abi.release(kernel->abi.self, state);
}

std::string list_reasons(const std::vector<Verdict>& declined) {
  std::string text;
  for (const Verdict& verdict : declined) {
    absl::StrAppend(&text, text.empty() ? "" : "; ", verdict.kernel->name, ": ", verdict.reason);
  }
  return text.empty() ? "none is registered" : text;
}

void throw_kernel_failure(const Request& request, const Kernel& kernel, tenon_status status) {
  request.device.throw_failure(
      status, absl::StrCat("failed to run ", request.op.name(), " with kernel ", kernel.name));
}

}  // namespace tenon::core
