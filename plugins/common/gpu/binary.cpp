#include "plugins/common/gpu/binary.hpp"

#include <elf.h>

#include <cstring>
#include <string>
#include <tenon/helpers/guard.hpp>

namespace tenon::plugin::gpu {
namespace {

constexpr std::string_view kFatBinary = "\x50\xed\x55\xba";
constexpr std::string_view kBundle = "__CLANG_OFFLOAD_BUNDLE__";
constexpr std::string_view kCompressedBundle = "CCOB";

void expect_range(std::string_view image, uint64_t offset, uint64_t bytes) {
  if (offset <= image.size() && bytes <= image.size() - offset) return;
  throw Error(TENON_INVALID_ARGUMENT, "the binary is cut short: it has " +
                                          std::to_string(image.size()) + " bytes, and names " +
                                          std::to_string(bytes) + " at " + std::to_string(offset));
}

template <class T>
T read_at(std::string_view image, uint64_t offset) {
  expect_range(image, offset, sizeof(T));
  T value;
  std::memcpy(&value, image.data() + offset, sizeof(T));
  return value;
}

// A count follows the magic. Each entry has its code's offset and size, and a name with its length.
void check_bundle(std::string_view image) {
  uint64_t entry = kBundle.size() + 8;
  for (auto count = read_at<uint64_t>(image, kBundle.size()); count > 0; --count) {
    expect_range(image, read_at<uint64_t>(image, entry), read_at<uint64_t>(image, entry + 8));
    const auto name_bytes = read_at<uint64_t>(image, entry + 16);
    expect_range(image, entry + 24, name_bytes);
    entry += 24 + name_bytes;
  }
}

}  // namespace

void check_whole(std::string_view image) {
  if (image.starts_with(ELFMAG)) {
    const auto header = read_at<Elf64_Ehdr>(image, 0);
    expect_range(image, header.e_phoff, uint64_t{header.e_phnum} * header.e_phentsize);
    expect_range(image, header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  } else if (image.starts_with(kFatBinary)) {  // The sizes of its header and its payload.
    expect_range(image, read_at<uint16_t>(image, 6), read_at<uint64_t>(image, 8));
  } else if (image.starts_with(kBundle)) {
    check_bundle(image);
  } else if (image.starts_with(kCompressedBundle)) {  // Its first version has no size.
    const auto version = read_at<uint16_t>(image, 4);
    if (version == 2) expect_range(image, 0, read_at<uint32_t>(image, 8));
    if (version > 2) expect_range(image, 0, read_at<uint64_t>(image, 8));
  }
}

}  // namespace tenon::plugin::gpu
