// A value kept on disk under a key. Any number of processes may share the folder.
//
// Entries hold code, so folders and files are made private. If the folder is another user's, this
// user's entries go beside it, in FOLDER-UID.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::loader {

inline constexpr uint64_t kMaxCacheEntryBytes = uint64_t{1} << 28;  // Key and value together.
inline constexpr uint64_t kMaxCacheFolderBytes = uint64_t{1} << 31;

// Nothing if the entry is missing, damaged or another key's, if anyone but this user and root could
// have written it, or if `folder` is empty.
std::optional<std::string> read_cached(const std::filesystem::path& folder, std::string_view key);

// Replaces the entry in one step. Returns why it could not, or "". Now and then it also trims the
// folder to kMaxCacheFolderBytes. It does nothing if `folder` is empty.
std::string write_cached(const std::filesystem::path& folder, std::string_view key,
                         std::string_view value);

// Removes the entries that were used longest ago until the rest fit, and what writers that died
// have left. It touches no other file.
void trim_cache(const std::filesystem::path& folder, uint64_t max_bytes);

// The bytes of an entry, and the value in them if they are whole and hold `key`.
std::string encode_entry(std::string_view key, std::string_view value);
std::optional<std::string_view> decode_entry(std::string_view entry, std::string_view key);

// 32 hexadecimal digits. It tells accidents apart, not adversaries.
std::string digest(std::string_view bytes);

}  // namespace tenon::loader
