#include "tools/bench/harness.hpp"

#include <vector>

namespace tenon::bench {
namespace {

void add_side(const std::string& name, const Batch& batch, int repetitions) {
  for (int i = 0; i < repetitions / 10; ++i) batch();
  const auto run = [batch](benchmark::State& state) {
    batch();  // Another row has just had the caches.
    for ([[maybe_unused]] const auto step : state) state.SetIterationTime(batch());
  };
  benchmark::RegisterBenchmark(name.c_str(), run)
      ->UseManualTime()
      ->Iterations(1)
      ->Repetitions(repetitions)
      ->ReportAggregatesOnly()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace

void add_case(const std::string& name, const Batch& ours, const Batch& peer, int repetitions) {
  add_side(name + "/ours", ours, repetitions);
  add_side(name + "/peer", peer, repetitions);
}

int run_rows(int argc, char** argv) {
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.begin() + 1, interleave.data());
  int count = argc + 1;
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
}

}  // namespace tenon::bench
