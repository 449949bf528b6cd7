#include "conformance/runner/progress.hpp"

#include <sys/ioctl.h>

#include <cstdlib>

#include "plugin_api/text/printable.hpp"

namespace tenon::conform {
namespace {

constexpr std::chrono::seconds kLogInterval{10};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void Progress::begin(size_t cases) {
  total_ = cases;
  if (columns_ > 0) show("opening the plugin", false);
}

void Progress::started(const Case& c) {
  const bool is_news = groups_.insert(c.group()).second || Clock::now() > last_line_ + kLogInterval;
  if (columns_ > 0 || is_news) show(c.rule + " " + c.name, columns_ == 0);
}

void Progress::finished(const Case& c) {
  ++done_;
  if (c.failed()) show(c.rule + " " + c.name + ": " + words_for(c.outcome), true);
}

void Progress::end() {
  if (columns_ > 0) out_ << kEraseLine << std::flush;
}

void Progress::show(const std::string& text, bool lasting) {
  const std::string total = std::to_string(total_);
  const std::string done = std::to_string(done_);
  const std::string line = "[" + std::string(total.size() - done.size(), ' ') + done + "/" + total +
                           "] " + text::printable(text);
  // A line that wrapped could not be erased.
  out_ << (columns_ > 0 ? kEraseLine : "") + (lasting ? line + '\n' : line.substr(0, columns_ - 1))
       << std::flush;
  last_line_ = Clock::now();
}

size_t terminal_columns(int descriptor) {
  winsize size{};
  const char* kind = std::getenv("TERM");
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0 || kind == nullptr) return 0;
  if (std::string_view(kind) == "dumb") return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace tenon::conform
