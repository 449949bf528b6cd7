// Files as the loader needs them: read without blocking, and told apart.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tenon::loader {

// Owns a file descriptor, or -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }

 private:
  int number_;
};

// The same for every route to a file or folder. All zero if there is none.
struct FileId {
  uint64_t device = 0;
  uint64_t inode = 0;

  explicit operator bool() const { return device != 0 || inode != 0; }
  auto operator<=>(const FileId&) const = default;
};
FileId file_id(const std::filesystem::path& path);

// The time of the last change cannot be set, so it shows a file that was rewritten with the same
// size and modification time. A folder's changes when a file is added to it.
struct Stamp {
  std::string text;  // Empty if there is no such file, or it is a device such as /dev/null.
  std::chrono::system_clock::time_point changed;
};
Stamp stamp(const std::filesystem::path& path);

// The file behind any links, or `path` itself if there is none.
std::filesystem::path real_path(const std::filesystem::path& path);

// What a folder holds, in no order. If `error` is set, as much as could be read before it.
std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder,
                                               std::error_code& error);

// "No such file or directory", for ENOENT.
std::string error_text(int number);

// The bytes of a regular file. Throws Error with the cause, and at once for a file past `max_bytes`
// or for anything else, such as a pipe.
std::string read_file(const std::filesystem::path& path, uint64_t max_bytes);
// The same for what open() has just given, with kReadFlags.
std::string read_file(const Descriptor& file, uint64_t max_bytes);
inline constexpr int kReadFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

// False, with errno set, if some of it could not be written.
bool write_all(int descriptor, std::string_view bytes);

}  // namespace tenon::loader
