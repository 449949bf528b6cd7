#include "plugins/common/gpu/rtc.hpp"

#include <algorithm>

namespace tenon::plugin::gpu {
namespace {

bool names_a_target(std::string_view option) {
  return option.starts_with("-arch") || option.starts_with("--gpu-architecture") ||
         option.starts_with("--offload-arch");
}

}  // namespace

std::string Rtc::identity() const {
  std::string text = title + " " + target;
  for (const std::string& option : options) text.append(" ").append(option);
  return text;
}

std::string Rtc::compile(const char* source, std::span<const char* const> callers_options) const {
  std::vector<const char*> all(callers_options.begin(), callers_options.end());
  if (std::ranges::none_of(callers_options, names_a_target)) all.push_back(target.c_str());
  for (const std::string& option : options) all.push_back(option.c_str());
  return build(source, all);
}

}  // namespace tenon::plugin::gpu
