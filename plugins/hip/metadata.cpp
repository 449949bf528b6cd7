#include "plugins/hip/metadata.hpp"

#include <cstdint>
#include <tenon/helpers/guard.hpp>

namespace tenon::hip {
namespace {

// Reads values in turn, of the types that AMD's metadata has. A copy keeps its own place.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  struct Head {
    uint64_t number = 0;
    std::string_view text{};
    uint64_t members = 0;  // The values that follow as its own: two for each entry of a map.
  };

  Head next() {
    const uint64_t tag = big_endian(1);
    if (tag < 0x80) return {.number = tag};
    if (tag < 0x90) return {.members = 2 * (tag - 0x80)};
    if (tag < 0xa0) return {.members = tag - 0x90};
    if (tag < 0xc0) return {.text = take(tag - 0xa0)};
    if (tag == 0xc0 || tag == 0xc2 || tag == 0xc3 || tag >= 0xe0) return {};
    if (tag >= 0xcc && tag <= 0xd3) return {.number = big_endian(1U << (tag % 4))};
    if (tag >= 0xd9 && tag <= 0xdb) return {.text = take(big_endian(1U << (tag - 0xd9)))};
    if (tag >= 0xdc) return {.members = (tag < 0xde ? 1 : 2) * big_endian(2U << (tag % 2))};
    refuse();
  }

  void skip() {
    for (uint64_t left = 1; left > 0; --left) left += next().members;
  }

  // Of the map that comes next. One that is missing reads as nil.
  Unpacker member(std::string_view key) const {
    Unpacker at = *this;
    for (uint64_t left = at.next().members / 2; left > 0; --left, at.skip()) {
      if (at.next().text == key) return at;
    }
    return Unpacker("\xc0");
  }

 private:
  [[noreturn]] static void refuse() {
    throw Error(TENON_INVALID_ARGUMENT, "the binary's description of its kernels is malformed");
  }

  std::string_view take(uint64_t bytes) {
    if (bytes > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  uint64_t big_endian(uint64_t bytes) {
    uint64_t number = 0;
    for (const char byte : take(bytes)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

  std::string_view rest_;
};

// The runtime fills the hidden ones.
std::vector<size_t> sizes_of(Unpacker parameters) {
  std::vector<size_t> sizes;
  for (uint64_t left = parameters.next().members; left > 0; --left, parameters.skip()) {
    if (parameters.member(".value_kind").next().text.starts_with("hidden_")) continue;
    sizes.push_back(parameters.member(".size").next().number);
  }
  return sizes;
}

}  // namespace

std::optional<std::vector<size_t>> parameter_sizes_in(std::string_view metadata,
                                                      std::string_view kernel) {
  if (metadata.empty()) return std::nullopt;
  Unpacker kernels = Unpacker(metadata).member("amdhsa.kernels");
  for (uint64_t left = kernels.next().members; left > 0; --left, kernels.skip()) {
    if (kernels.member(".name").next().text == kernel) return sizes_of(kernels.member(".args"));
  }
  return std::nullopt;
}

}  // namespace tenon::hip
