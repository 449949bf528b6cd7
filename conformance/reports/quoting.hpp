// Keeps any bytes as text, wherever they are shown.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::conform {

// The lines of a text, each made printable. A last line end adds no line.
std::vector<std::string> printable_lines(std::string_view text);

// For an element or a quoted attribute, in HTML or XML. Line ends stay.
std::string markup(std::string_view text);

// One word of a shell command. Only a word with unprintable bytes needs more than POSIX's sh.
std::string shell_word(std::string_view word);

// "1.25"
std::string decimal(double value, int places);

}  // namespace tenon::conform
