// Running trials in the probe's helper.
#pragma once

#include <chrono>
#include <filesystem>
#include <span>
#include <vector>

#include "loader/trial.hpp"

namespace tenon::loader {

inline constexpr size_t kMaxHelpers = 64;  // At one time.

// Runs the trials side by side, and gives each one's outcome. `timeout` is for each action of each.
// It changes nothing in this process: no signal handler, no mask, and no child is left to reap.
// That holds too when it throws TENON_INTERRUPTED.
std::vector<Outcome> run_trials(const std::filesystem::path& helper, std::span<const Trial> trials,
                                std::chrono::milliseconds timeout);

// "NAME=value" for the variables that steer the dynamic linker, as a helper gets them.
std::vector<std::string> linker_variables();

}  // namespace tenon::loader
