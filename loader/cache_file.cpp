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

std::string entry_name(std::string_view key) { return digest(key).append(kEntrySuffix); }

// Machines and containers that share the folder may share process ids too, hence the time.
std::string draft_name(const std::string& entry) {
  static std::atomic<uint64_t> drafts = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return absl::StrCat(entry, ".", getpid(), ".", drafts++, ".", now);
}

// What is checked is then used through its descriptor, so that nobody can swap it meanwhile.
Descriptor open_folder(const fs::path& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

bool is_trusted(const Descriptor& file) {
  struct stat status{};
  return fstat(file.get(), &status) == 0 && (status.st_uid == geteuid() || status.st_uid == 0) &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

fs::path own_folder(fs::path folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid == geteuid()) return folder;
  return folder += absl::StrCat("-", geteuid());
}

// False, with errno set, if it fails.
bool make_private_folders(const fs::path& folder) {
  const auto make = [&] { return mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST; };
  if (make()) return true;
  return errno == ENOENT && folder.has_relative_path() &&
         make_private_folders(folder.parent_path()) && make();
}

// Closes a folder of this user's that others could write, and drops what it held until then.
bool make_trusted(const Descriptor& opened, const fs::path& folder) {
  if (is_trusted(opened)) return true;
  if (fchmod(opened.get(), S_IRWXU) != 0 || !is_trusted(opened)) return false;
  trim_cache(folder, 0);
  return true;
}

std::optional<std::string> read_entry(const fs::path& folder, std::string_view key) try {
  const Descriptor opened = open_folder(folder);
  if (!is_trusted(opened)) return std::nullopt;
  const Descriptor file(openat(opened.get(), entry_name(key).c_str(), kReadFlags | O_NOFOLLOW));
  if (!is_trusted(file)) return std::nullopt;
  const std::string entry = read_file(file, sizeof(Header) + kMaxCacheEntryBytes);
  if (const auto value = decode_entry(entry, key)) return std::string(*value);
  return std::nullopt;
} catch (const Error&) {
  return std::nullopt;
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
  if (auto value = read_entry(folder, key)) return value;
  const fs::path own = own_folder(folder);
  return own != folder ? read_entry(own, key) : std::nullopt;
}

std::string write_cached(const fs::path& folder, std::string_view key, std::string_view value) {
  if (folder.empty()) return "";
  if (const uint64_t bytes = sizeof(Header) + key.size() + value.size(), limit = max_entry_bytes();
      bytes > limit) {
    return absl::StrCat("an entry of ", bytes, " bytes is past the limit of ", limit);
  }
  const fs::path own = own_folder(folder);
  const Descriptor opened = make_private_folders(own) ? open_folder(own) : Descriptor();
  if (opened.get() < 0) return "cannot create " + own.string() + ": " + error_text(errno);
  if (!make_trusted(opened, own)) return "others can write in " + own.string();

  const std::string entry = encode_entry(key, value);
  const std::string name = entry_name(key);
  const std::string draft = draft_name(name);
  const int at = opened.get();
  const int file = openat(at, draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return "cannot write in " + own.string() + ": " + error_text(errno);
  int failure = write_all(file, entry) ? 0 : errno;
  if (close(file) != 0 && failure == 0) failure = errno;
  if (failure == 0 && renameat(at, draft.c_str(), at, name.c_str()) != 0) failure = errno;
  if (failure != 0) {
    unlinkat(at, draft.c_str(), 0);
    return "cannot write " + (own / name).string() + ": " + error_text(failure);
  }
  if (time_to_trim(entry)) trim_cache(own, kMaxCacheFolderBytes);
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
