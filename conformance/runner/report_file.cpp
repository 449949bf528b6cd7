#include "conformance/runner/report_file.hpp"

#include <fcntl.h>

#include <tenon/helpers/guard.hpp>

namespace tenon::conform {

ReportFile::ReportFile(const char* option, std::string path, const std::vector<std::string>& others)
    : path_(std::move(path)) {
  if (path_.empty()) return;
  const auto refuse = [&](const std::string& why) {
    throw Error(TENON_INVALID_ARGUMENT, option + (": cannot write " + path_ + ": " + why));
  };
  const loader::FileId id = loader::file_id(path_);
  for (const std::string& other : others) {
    if (id && id == loader::file_id(other)) refuse("this run also uses it as " + other);
  }
  // A pipe that nobody reads is refused, and not waited for.
  const int flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  file_ = loader::Descriptor(open(path_.c_str(), flags, 0666));
  if (file_.get() < 0) refuse(loader::error_text(errno));
  fcntl(file_.get(), F_SETFL, 0);
  remove_ = !id;
}

ReportFile::~ReportFile() {
  if (remove_) unlink(path_.c_str());
}

std::string ReportFile::write(std::string_view bytes) {
  const bool emptied = ftruncate(file_.get(), 0) == 0 || errno == EINVAL;  // Not a regular file.
  if (!emptied || !loader::write_all(file_.get(), bytes)) {
    return "cannot write " + path_ + ": " + loader::error_text(errno);
  }
  remove_ = false;
  return "";
}

}  // namespace tenon::conform
