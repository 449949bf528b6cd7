#include "loader/cache_file.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>
#include <tenon/helpers/guard.hpp>
#include <vector>

#include "loader/files.hpp"

namespace tenon::loader {
namespace {

namespace fs = std::filesystem;

// An entry is this, the key and the value. It is never synced: the checksum finds what a power cut
// has left.
struct Header {
  uint64_t checksum;  // Of all that follows it.
  uint64_t format;
  uint64_t key_bytes;
};
constexpr uint64_t kFormat = 0x31'30'30'4e'4f'4e'45'54;  // "TENON001"

constexpr size_t kDigestChars = 32;
constexpr std::string_view kEntrySuffix = ".entry";

uint64_t checksum(std::string_view entry) {
  entry.remove_prefix(sizeof(Header::checksum));
  return XXH3_64bits(entry.data(), entry.size());
}

fs::path entry_path(const fs::path& folder, std::string_view key) {
  return folder / digest(key).append(kEntrySuffix);
}

// Machines and containers that share the folder may share process ids too, hence the time.
fs::path draft_path(fs::path entry) {
  static std::atomic<uint64_t> drafts = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return entry += absl::StrCat(".", getpid(), ".", drafts++, ".", now);
}

// A write past `ulimit -f` raises SIGXFSZ, which ends the process.
uint64_t max_entry_bytes() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  return std::min<uint64_t>(sizeof(Header) + kMaxCacheEntryBytes, limit.rlim_cur);
}

// Trimming reads the whole folder, so a write does it with a chance that grows with its size: about
// once in 64 small writes, and once in each 32 MiB.
bool time_to_trim(std::string_view entry) {
  constexpr uint64_t kPeriod = kMaxCacheFolderBytes / 64;
  return checksum(entry) % kPeriod < std::max<uint64_t>(entry.size(), kPeriod / 64);
}

}  // namespace

std::string digest(std::string_view bytes) {
  XXH128_canonical_t hash;
  XXH128_canonicalFromHash(&hash, XXH3_128bits(bytes.data(), bytes.size()));
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.digest), sizeof(hash.digest)});
}

std::string encode_entry(std::string_view key, std::string_view value) {
  const Header header = {.format = kFormat, .key_bytes = key.size()};
  std::string entry(reinterpret_cast<const char*>(&header), sizeof(header));
  entry.append(key).append(value);
  const uint64_t sum = checksum(entry);
  std::memcpy(entry.data(), &sum, sizeof(sum));
  return entry;
}

std::optional<std::string_view> decode_entry(std::string_view entry, std::string_view key) {
  Header header{};
  if (entry.size() < sizeof(header)) return std::nullopt;
  std::memcpy(&header, entry.data(), sizeof(header));
  const std::string_view body = entry.substr(sizeof(header));
  if (header.format != kFormat || header.key_bytes != key.size() || !body.starts_with(key) ||
      header.checksum != checksum(entry)) {
    return std::nullopt;
  }
  return body.substr(key.size());
}

std::optional<std::string> read_cached(const fs::path& folder, std::string_view key) {
  if (folder.empty()) return std::nullopt;
  try {
    const std::string entry =
        read_file(entry_path(folder, key), sizeof(Header) + kMaxCacheEntryBytes);
    if (const auto value = decode_entry(entry, key)) return std::string(*value);
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string write_cached(const fs::path& folder, std::string_view key, std::string_view value) {
  if (folder.empty()) return "";
  if (const uint64_t bytes = sizeof(Header) + key.size() + value.size(), limit = max_entry_bytes();
      bytes > limit) {
    return absl::StrCat("an entry of ", bytes, " bytes is past the limit of ", limit);
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return "cannot create " + folder.string() + ": " + error.message();

  const std::string entry = encode_entry(key, value);
  const fs::path path = entry_path(folder, key);
  const fs::path draft = draft_path(path);
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return "cannot write in " + folder.string() + ": " + error_text(errno);
  int failure = write_all(file, entry) ? 0 : errno;
  if (close(file) != 0 && failure == 0) failure = errno;
  if (failure == 0 && rename(draft.c_str(), path.c_str()) != 0) failure = errno;
  if (failure != 0) {
    unlink(draft.c_str());
    return "cannot write " + path.string() + ": " + error_text(failure);
  }
  if (time_to_trim(entry)) trim_cache(folder, kMaxCacheFolderBytes);
  return "";
}

void trim_cache(const fs::path& folder, uint64_t max_bytes) {
  constexpr time_t kDraftLifeSeconds = 3600;
  struct Entry {
    time_t used;
    uint64_t bytes;
    std::string path;
  };
  std::vector<Entry> entries;
  uint64_t total = 0;
  std::error_code error;
  for (const fs::path& path : list_folder(folder, error)) {
    const std::string name = path.filename();
    struct stat status{};
    if (name.find_first_not_of("0123456789abcdef") != kDigestChars ||
        name.compare(kDigestChars, kEntrySuffix.size(), kEntrySuffix) != 0 ||
        lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) {
      continue;
    }
    if (name.size() == kDigestChars + kEntrySuffix.size()) {
      const auto bytes = static_cast<uint64_t>(status.st_size);
      entries.push_back({std::max(status.st_atime, status.st_mtime), bytes, path});
      total += bytes;
    } else if (status.st_mtime + kDraftLifeSeconds < time(nullptr)) {
      unlink(path.c_str());
    }
  }
  std::ranges::sort(entries, {}, &Entry::used);
  for (const Entry& entry : entries) {
    if (total <= max_bytes) break;
    unlink(entry.path.c_str());
    total -= entry.bytes;
  }
}

}  // namespace tenon::loader
