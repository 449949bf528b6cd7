// A case of a row is two benchmarks, "ROW/CASE/ours" and "ROW/CASE/peer". Their repetitions run in
// random order, so that both meet the same clock speeds and neighbours. run.py compares their
// medians. The row's own case has no name, and any other is an awkward neighbour.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>

#include "tools/bench/stopwatch.hpp"

namespace tenon::bench {

// Does a batch of a row's work, and gives the seconds that one piece of it took.
using Batch = std::function<double()>;

// Warms both sides up, and registers them. What they refer to must live until run_rows() returns.
void add_case(const std::string& name, const Batch& ours, const Batch& peer, int repetitions = 201);

// Takes Google Benchmark's flags, and gives the exit code.
int run_rows(int argc, char** argv);

}  // namespace tenon::bench
