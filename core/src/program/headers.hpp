// What a build may read besides its source and its options.
#pragma once

#include <tenon/plugin/compiler.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::core {

// "NAME=value" for the variables whose options a driver may add to every build.
std::vector<std::string> option_variables();

// A text that changes whenever a header of this build does, or one appears that the compiler might
// prefer. It is empty for a build that includes nothing. There is none if what the compiler reads
// cannot be told without running it, as with an #include of a macro.
//
// Conditions are not evaluated, and every folder is searched for every name, so it covers more
// files than the compiler reads. A name that is found nowhere is taken to be the toolkit's, which
// the compiler's `identity` stands for.
std::optional<std::string> describe_headers(std::string_view source,
                                            std::span<const char* const> options,
                                            const tenon_compiler_table& compiler);

}  // namespace tenon::core
