#include "loader/files.hpp"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <cerrno>
#include <system_error>
#include <tenon/helpers/guard.hpp>

namespace tenon::loader {

FileId file_id(const std::filesystem::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? FileId{status.st_dev, status.st_ino} : FileId{};
}

Stamp stamp(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || S_ISCHR(status.st_mode)) return {};
  const auto changed = std::chrono::seconds(status.st_ctim.tv_sec) +
                       std::chrono::nanoseconds(status.st_ctim.tv_nsec);
  return {absl::StrCat(status.st_ino, " ", status.st_size, " ", status.st_mtim.tv_sec, ".",
                       status.st_mtim.tv_nsec, " ", changed.count()),
          std::chrono::system_clock::time_point(changed)};
}

std::filesystem::path real_path(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real;
}

std::vector<std::filesystem::path> list_folder(const std::filesystem::path& folder,
                                               std::error_code& error) {
  std::vector<std::filesystem::path> files;
  for (std::filesystem::directory_iterator at(folder, error), end; !error && at != end;
       at.increment(error)) {
    files.push_back(at->path());
  }
  return files;
}

std::string error_text(int number) { return std::generic_category().message(number); }

std::string read_file(const std::filesystem::path& path, uint64_t max_bytes) {
  return read_file(Descriptor(open(path.c_str(), kReadFlags)), max_bytes);
}

std::string read_file(const Descriptor& file, uint64_t max_bytes) {
  struct stat status{};
  if (file.get() < 0 || fstat(file.get(), &status) != 0) {
    throw Error(TENON_NOT_FOUND, "cannot be read: " + error_text(errno));
  }
  if (!S_ISREG(status.st_mode)) throw Error(TENON_INVALID_ARGUMENT, "not a regular file");
  const auto size = static_cast<uint64_t>(status.st_size);
  if (size > max_bytes) {
    throw Error(TENON_INVALID_ARGUMENT, "expected at most " + std::to_string(max_bytes) +
                                            " bytes, given " + std::to_string(size));
  }

  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(file.get(), bytes.data() + done, size - done);
    if (count == 0) break;
    if (count > 0) {
      done += count;
    } else if (errno != EINTR) {
      throw Error(TENON_FAILED, "cannot be read: " + error_text(errno));
    }
  }
  bytes.resize(done);
  return bytes;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(count);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

}  // namespace tenon::loader
