// A driver is not told a binary's length, and would read past the end of one that is cut short.
#pragma once

#include <string_view>

namespace tenon::plugin::gpu {

// Throws TENON_INVALID_ARGUMENT if `image` is an ELF file, a CUDA fat binary or a Clang offload
// bundle whose header names bytes that it does not have.
void check_whole(std::string_view image);

// The note in which AMD's code object describes its kernels, or that of a bundle's first one. It is
// empty for any other image, and for a compressed bundle.
std::string_view amd_metadata_of(std::string_view image);

}  // namespace tenon::plugin::gpu
