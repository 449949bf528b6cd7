// Tables and complaints, as the command prints them.
#pragma once

#include <iostream>
#include <vector>

#include "plugin_api/text/printable.hpp"

namespace tenon::text {

using Row = std::vector<std::string>;

// Each character is taken to be one column wide.
inline size_t width(std::string_view text) {
  return std::ranges::count_if(text,
                               [](char byte) { return (static_cast<uint8_t>(byte) >> 6) != 2; });
}

// Prints rows in aligned columns, each cell made printable.
inline void print_table(const std::vector<Row>& rows, std::string_view indent = "") {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    // The last cell of a row may run on, so that one long message moves no other row.
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      widths[i] = std::max(widths[i], width(printable(row[i])));
    }
  }
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      line += cell;
      if (i + 1 < row.size()) line.append(widths[i] - width(cell) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    std::cout << line << '\n';
  }
}

// Writes one printable line to the standard error.
inline void complain(std::string_view message) {
  std::cerr << "tenon: " << printable(message) << '\n';
}

}  // namespace tenon::text
