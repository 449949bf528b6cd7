#include "plugins/level_zero/binary.hpp"

#include <array>
#include <cstring>
#include <tenon/helpers/guard.hpp>

#include "plugins/level_zero/spirv.hpp"

namespace tenon::level_zero {
namespace {

// The lengths of the two parts follow it, and then the parts.
constexpr std::string_view kMagic = "TenonZe1";
using Lengths = std::array<uint64_t, 2>;

}  // namespace

Binary Binary::parse(std::string_view bytes) {
  if (is_spirv(bytes)) return {.spirv = bytes};
  if (!bytes.starts_with(kMagic)) return {.native = bytes};

  Lengths lengths{};
  if (bytes.size() > kMagic.size() + sizeof(lengths)) {
    std::memcpy(lengths.data(), &bytes[kMagic.size()], sizeof(lengths));
    const std::string_view parts = bytes.substr(kMagic.size() + sizeof(lengths));
    if (lengths[0] <= parts.size() && lengths[1] == parts.size() - lengths[0]) {
      return {parts.substr(0, lengths[0]), parts.substr(lengths[0])};
    }
  }
  throw Error(TENON_INVALID_ARGUMENT, "the binary is cut short or damaged: its " +
                                          std::to_string(bytes.size()) +
                                          " bytes are not what its header names");
}

std::string Binary::serialize() const {
  const Lengths lengths = {spirv.size(), native.size()};
  return std::string(kMagic)
      .append(reinterpret_cast<const char*>(lengths.data()), sizeof(lengths))
      .append(spirv)
      .append(native);
}

}  // namespace tenon::level_zero
