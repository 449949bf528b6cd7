// A file that is claimed before a run, and written after it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "loader/files.hpp"

namespace tenon::conform {

// What the file held stays until write(). One that was made and never written is removed.
class ReportFile {
 public:
  // An empty path is no file. Throws Error if it cannot be written, is one of `others`, or
  // holds something that is plainly no report.
  ReportFile(const char* option, std::string path, const std::vector<std::string>& others);
  ~ReportFile();
  ReportFile(const ReportFile&) = delete;
  ReportFile& operator=(const ReportFile&) = delete;

  explicit operator bool() const { return !path_.empty(); }

  // Gives the cause of a failure, or "".
  std::string write(std::string_view bytes);

 private:
  std::string path_;
  loader::Descriptor file_;
  bool remove_ = false;
};

}  // namespace tenon::conform
