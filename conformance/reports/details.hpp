// What every report says of a failed case, and of the plugin, in the same words.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "conformance/reports/report.hpp"

namespace tenon::conform {

// Labels, each with a text of any number of lines. None has an empty text.
using Details = std::vector<std::pair<std::string, std::string>>;

// The rule, the first `most` breaches with what was expected and found, and how to repeat it.
Details failure_details(const Report& report, const Case& failed, size_t most = SIZE_MAX);

// The plugin, the device and the settings.
Details run_details(const Report& report);

// With the texts aligned beside their labels, and made printable.
std::string aligned(const Details& details, const std::string& indent = "");

}  // namespace tenon::conform
