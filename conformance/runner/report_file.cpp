#include "conformance/runner/report_file.hpp"

#include <fcntl.h>

#include <fstream>
#include <tenon/helpers/guard.hpp>

#include "plugin_api/text/typed.hpp"

namespace tenon::conform {
namespace {

// A slip such as `--html plugin.c` must not cost the file.
bool holds_other_data(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  const std::string ending = text::typed_word(path.extension().native());
  if (ending == ".xml" || ending == ".html" || ending == ".htm") return false;
  std::string start(9, '\0');
  const auto count = std::ifstream(path).read(start.data(), std::ssize(start)).gcount();
  return count != 0 && !start.starts_with("<?xml") && !start.starts_with("<!DOCTYPE");
}

}  // namespace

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
  if (holds_other_data(path_)) refuse("it holds something other than a report");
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
  // Room is found first, so that a full disk leaves the old report whole.
  const off_t size = std::ssize(bytes);
  const bool full = fallocate(file_.get(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
                    (errno == ENOSPC || errno == EDQUOT);
  if (full || !loader::write_all(file_.get(), bytes) ||
      (ftruncate(file_.get(), size) != 0 && errno != EINVAL)) {  // EINVAL: not a regular file.
    return "cannot write " + path_ + ": " + loader::error_text(errno);
  }
  remove_ = false;
  return "";
}

}  // namespace tenon::conform
