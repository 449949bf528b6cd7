#include "plugins/common/gpu/binary.hpp"

#include <elf.h>

#include <cstring>
#include <string>
#include <tenon/helpers/guard.hpp>
#include <vector>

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

std::string_view part_of(std::string_view image, uint64_t offset, uint64_t bytes) {
  expect_range(image, offset, bytes);
  return image.substr(offset, bytes);
}

// A count follows the magic. Each entry has its code's offset and size, and a name with its length.
std::vector<std::string_view> unbundle(std::string_view image) {
  std::vector<std::string_view> codes;
  uint64_t entry = kBundle.size() + 8;
  for (auto count = read_at<uint64_t>(image, kBundle.size()); count > 0; --count) {
    codes.push_back(
        part_of(image, read_at<uint64_t>(image, entry), read_at<uint64_t>(image, entry + 8)));
    const auto name_bytes = read_at<uint64_t>(image, entry + 16);
    expect_range(image, entry + 24, name_bytes);
    entry += 24 + name_bytes;
  }
  return codes;
}

// Each note has a header, an owner's name and a body, all padded to four bytes.
std::string_view find_amd_metadata(std::string_view notes) {
  constexpr uint32_t kAmdMetadata = 32;  // NT_AMDGPU_METADATA
  const auto padded = [](uint64_t bytes) { return (bytes + 3) / 4 * 4; };
  for (uint64_t at = 0; at < notes.size();) {
    const auto note = read_at<Elf64_Nhdr>(notes, at);
    const uint64_t body = at + sizeof(note) + padded(note.n_namesz);
    if (note.n_type == kAmdMetadata) return part_of(notes, body, note.n_descsz);
    at = body + padded(note.n_descsz);
  }
  return {};
}

std::string_view metadata_of_code_object(std::string_view code) {
  if (!code.starts_with(ELFMAG)) return {};
  const auto header = read_at<Elf64_Ehdr>(code, 0);
  for (uint64_t i = 0; header.e_machine == EM_AMDGPU && i < header.e_phnum; ++i) {
    const auto segment = read_at<Elf64_Phdr>(code, header.e_phoff + i * header.e_phentsize);
    if (segment.p_type != PT_NOTE) continue;
    const auto metadata = find_amd_metadata(part_of(code, segment.p_offset, segment.p_filesz));
    if (!metadata.empty()) return metadata;
  }
  return {};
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
    unbundle(image);
  } else if (image.starts_with(kCompressedBundle)) {  // Its first version has no size.
    const auto version = read_at<uint16_t>(image, 4);
    if (version == 2) expect_range(image, 0, read_at<uint32_t>(image, 8));
    if (version > 2) expect_range(image, 0, read_at<uint64_t>(image, 8));
  }
}

std::string_view amd_metadata_of(std::string_view image) {
  for (const auto code : image.starts_with(kBundle) ? unbundle(image) : std::vector{image}) {
    const std::string_view metadata = metadata_of_code_object(code);
    if (!metadata.empty()) return metadata;
  }
  return {};
}

}  // namespace tenon::plugin::gpu
