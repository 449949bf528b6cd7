// The JSON file that names a plugin's library: {"name": "acme", "library": "./libacme.so"}.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace tenon::loader {

// What the optional key "format" must be. It rises only for a key that no reader may ignore.
inline constexpr int kManifestFormat = 1;
inline constexpr size_t kMaxManifestBytes = size_t{1} << 20;
inline constexpr size_t kMaxManifestDepth = 64;

struct Manifest {
  std::string name;  // Empty if the manifest leaves it to the plugin.
  std::string library;
};

// Takes a byte-order mark, any line ends, comments and unknown keys. Throws Error("LINE: cause").
Manifest parse_manifest(std::string_view text);

// The same for a file, with `library` made absolute. Throws Error("FILE:LINE: cause").
Manifest read_manifest(const std::filesystem::path& path);

}  // namespace tenon::loader
