// How far a run has come.
#pragma once

#include <ostream>
#include <set>
#include <string>

#include "conformance/reports/report.hpp"
#include "conformance/runner/options.hpp"

namespace tenon::conform {

// A failure gets a line at once. Besides that a terminal has one line that is drawn again and
// again, and a log gets one for each group of rules, and one now and then within a long group.
class Progress {
 public:
  // `columns` is the terminal's width, or 0 for a log.
  Progress(std::ostream& out, size_t columns) : out_(out), columns_(columns) {}
  ~Progress() { end(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void begin(size_t cases);
  void started(const Case& c);
  void finished(const Case& c);
  // Leaves the terminal's line empty.
  void end();

 private:
  void show(const std::string& text, bool lasting);

  std::ostream& out_;
  size_t columns_;
  size_t total_ = 0;
  size_t done_ = 0;
  std::set<std::string> groups_;
  Clock::time_point last_line_;
};

// The width of the terminal on a descriptor, or 0 if it is none that can redraw a line.
size_t terminal_columns(int descriptor);

}  // namespace tenon::conform
