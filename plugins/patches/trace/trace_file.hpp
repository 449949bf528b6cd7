// A Chrome trace, written as it grows.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>

namespace tenon::trace {

// Nanoseconds on the host's monotonic clock.
int64_t now();

// A viewer shows a process per device, and in it a thread per track.
struct Track {
  uint32_t device = 0;
  uint64_t number = 0;
};

struct Slice {
  Track track;
  const char* category = "";
  std::string name;
  std::string detail;
  uint64_t bytes = 0;
  int64_t start = 0;
  int64_t end = 0;
  bool device_time = false;  // When the work ran. Otherwise, when the call that queued it did.
  bool failed = false;
};

// Any thread may call. Trouble after it is open is logged once, and ends the trace.
class TraceFile {
 public:
  // TENON_TRACE_FILE, or "tenon-trace-%p.json", with the process id for "%p", and relative to
  // `folder`. If that file holds anything or is in use, "t.json" becomes "t.1.json", and so on.
  explicit TraceFile(const std::filesystem::path& folder);

  // False in a forked child.
  bool owned() const;

  void name_device(uint32_t device, const std::string& name);
  void name_track(Track track, const std::string& name);
  void add(const Slice& slice);
  void close();

 private:
  bool claim(const std::filesystem::path& path);
  void append(const std::string& event);
  bool write_event(const std::string& text);

  const pid_t owner_;
  const int64_t origin_ = now();
  std::string path_;
  std::mutex mutex_;
  int file_ = -1;
  bool regular_ = false;
  off_t size_ = 0;  // Up to the end of the last whole event.
  const char* separator_ = "[\n";
};

}  // namespace tenon::trace
