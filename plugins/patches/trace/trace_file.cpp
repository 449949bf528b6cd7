#include "plugins/patches/trace/trace_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <system_error>

#include "plugin_api/text/typed.hpp"
#include "plugins/common/host.hpp"

namespace tenon::trace {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

constexpr const char* kDefaultName = "tenon-trace-%p.json";
constexpr std::string_view kListEnd = "\n]\n";

std::string text_of(const Json& event) {
  return event.dump(-1, ' ', true, Json::error_handler_t::replace);
}

std::string last_cause() { return std::generic_category().message(errno); }

fs::path wanted_path(const fs::path& folder) {
  const char* given = secure_getenv("TENON_TRACE_FILE");
  const auto typed = text::typed_path(given != nullptr ? given : "");
  if (!typed) {
    throw Error(TENON_INVALID_ARGUMENT, std::string("`TENON_TRACE_FILE`: expected ") +
                                            text::kExpectedPath + ", given \"" + given + "\"");
  }
  std::error_code ignored;
  const bool names_folder = typed->empty() || fs::is_directory(folder / *typed, ignored);
  std::string path = names_folder ? *typed / kDefaultName : *typed;
  if (const size_t at = path.rfind("%p"); at != std::string::npos) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  return folder / path;
}

// False, with errno set, if some could not be written.
bool write_whole(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

}  // namespace

int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

TraceFile::TraceFile(const fs::path& folder) : owner_(getpid()) {
  const fs::path wanted = wanted_path(folder);
  if (claim(wanted)) {
    plugin::log(TENON_LOG_INFO, "writing a trace to " + path_);
    return;
  }
  // It may be a link such as /dev/stdout, in a folder that is no place for files.
  const fs::path real = fs::weakly_canonical(wanted);
  for (uint64_t number = 1; file_ < 0; ++number) {
    claim(fs::path(real).replace_extension(std::to_string(number) + real.extension().string()));
  }
  plugin::log(TENON_LOG_WARN, wanted.string() + " is kept, and the trace goes to " + path_);
}

// False if it is another's. The lock tells an empty file from one that a process has just taken.
bool TraceFile::claim(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size != 0)
    return false;
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666);
  if (file < 0 && S_ISREG(status.st_mode)) return false;
  if (file < 0) {
    throw Error(TENON_FAILED,
                "cannot write " + path.string() + " (TENON_TRACE_FILE): " + last_cause());
  }
  const bool locked_out = flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  regular_ = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  if (regular_ && (locked_out || status.st_size != 0)) {
    ::close(file);
    return false;
  }
  path_ = path;
  file_ = file;
  return true;
}

bool TraceFile::owned() const { return owner_ == getpid(); }

void TraceFile::name_device(uint32_t device, const std::string& name) {
  append(text_of(
      {{"ph", "M"}, {"name", "process_name"}, {"pid", device}, {"args", {{"name", name}}}}));
}

void TraceFile::name_track(Track track, const std::string& name) {
  append(text_of({{"ph", "M"},
                  {"name", "thread_name"},
                  {"pid", track.device},
                  {"tid", track.number},
                  {"args", {{"name", name}}}}));
}

void TraceFile::add(const Slice& slice) {
  Json args = {{"clock", slice.device_time ? "device" : "host"}};
  if (!slice.detail.empty()) args["detail"] = slice.detail;
  if (slice.bytes != 0) args["bytes"] = slice.bytes;
  if (slice.failed) args["failed"] = true;
  append(text_of({{"ph", "X"},
                  {"cat", slice.category},
                  {"name", slice.name},
                  {"pid", slice.track.device},
                  {"tid", slice.track.number},
                  {"ts", static_cast<double>(slice.start - origin_) / 1000},
                  {"dur", static_cast<double>(slice.end - slice.start) / 1000},
                  {"args", std::move(args)}}));
}

void TraceFile::append(const std::string& event) {
  const std::lock_guard lock(mutex_);
  if (file_ < 0) return;
  if (write_event(std::exchange(separator_, ",\n") + event)) return;
  plugin::log(TENON_LOG_ERROR, "the trace in " + path_ + " ends early: " + last_cause());
  if (regular_ && ftruncate(file_, size_) == 0 && size_ != 0 &&
      lseek(file_, size_, SEEK_SET) >= 0) {
    write_whole(file_, kListEnd);
  }
  ::close(std::exchange(file_, -1));
}

// Each event is written at once, over the end of the list and with a new end. So the file is whole
// JSON however the process ends.
bool TraceFile::write_event(const std::string& text) {
  if (!regular_) return write_whole(file_, text);
  // A write past `ulimit -f` would end the process.
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  errno = EFBIG;
  if (size_ + text.size() + kListEnd.size() > limit.rlim_cur || lseek(file_, size_, SEEK_SET) < 0 ||
      !write_whole(file_, text + std::string(kListEnd))) {
    return false;
  }
  size_ += std::ssize(text);
  return true;
}

void TraceFile::close() {
  const std::lock_guard lock(mutex_);
  if (file_ < 0) return;
  if (!regular_) write_whole(file_, kListEnd);
  ::close(std::exchange(file_, -1));
}

}  // namespace tenon::trace
