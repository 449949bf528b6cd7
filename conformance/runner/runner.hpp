// Runs the suite on a plugin, which this process never loads.
//
// Both functions throw Error, with TENON_INVALID_ARGUMENT if the user asked for something that does
// not exist. Nothing that the plugin does makes them throw.
#pragma once

#include "conformance/reports/report.hpp"
#include "conformance/runner/options.hpp"
#include "conformance/runner/progress.hpp"

namespace tenon::conform {

struct Run {
  Report report;
  int interruption = 0;  // The signal that cut it short, which the caller should raise again.
};

// The cases that run() would run.
Report list(const Options& options);

Run run(const Options& options, Progress& progress);

}  // namespace tenon::conform
