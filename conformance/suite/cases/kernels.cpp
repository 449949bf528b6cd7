// The plugin's own kernels, called directly.
#include <absl/strings/str_join.h>
#include <tenon/operators.h>

#include <list>
#include <set>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/kernel_bench.hpp"
#include "conformance/suite/operator_runner.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

using optest::Difference;
using Outcome = KernelBench::Outcome;

optest::Differences of_kind(Difference::Kind kind, const Outcome& outcome) {
  optest::Differences found = outcome.trial.differences();
  for (Difference& other : outcome.invocation.check_services(outcome.trial.expects_fault())) {
    found.push_back(std::move(other));
  }
  std::erase_if(found, [&](const Difference& difference) { return difference.kind != kind; });
  return found;
}

void expect_right_or_declined(Aspect aspect, bool every_dtype) {
  bool any_taken = false;
  KernelBench().sweep(aspect, every_dtype, [&](const Outcome& outcome) {
    any_taken = any_taken || !outcome.declined;
    if (!outcome.declined) expect_right_values(outcome.kernel.title(), outcome.trial);
  });
  if (!any_taken) skip("the plugin's kernels declined every call");
}

void expect_untouched(const std::string& title, const optest::Trial& trial) {
  note_differences(title, trial, trial.changes());
}

// Runs each specimen behind the ballast. `meanwhile` comes while it is queued.
void run_in_flight(const KernelBench& bench, const char* when, bool overwrite_first,
                   const std::function<void(Invocation&)>& meanwhile) {
  Device& device = bench.device();
  need_queues(device, 1);
  const std::vector<Specimen> specimens = bench.specimens();
  while_in_flight(device, [&](const Ballast& ballast) {
    const Stream stream(device);
    bool busy = true;
    // A kernel may wait for its stream, and then shields those after it. So few share a ballast.
    constexpr size_t kBatch = 8;
    for (size_t first = 0; first < specimens.size(); first += kBatch) {
      const auto batch =
          std::span(specimens).subspan(first, std::min(kBatch, specimens.size() - first));
      std::list<Invocation> invocations;
      std::vector<Buffer> poisons;
      for (const auto& [kernel, trial] : batch) {
        trial->load();
        invocations.emplace_back(device, kernel, *trial);
        poisons.emplace_back(device, trial->tensor(0).memory->image);
      }
      ballast.queue(stream);
      for (size_t i = 0; overwrite_first && i < batch.size(); ++i) {
        stream.copy(batch[i].trial->tensor(0).memory->on_device.get(), poisons[i].at(),
                    poisons[i].size(), TENON_DEVICE_TO_DEVICE);
      }
      busy = busy && !stream.idle();
      auto invocation = invocations.begin();
      for (const auto& [kernel, trial] : batch) {
        expect_status(kernel.title(), TENON_OK, invocation->run(*trial, &stream));
        meanwhile(*invocation++);
      }
      stream.finish();
      for (const auto& [kernel, trial] : batch) expect_right_values(kernel.title() + when, *trial);
    }
    return busy;
  });
}

TENON_CASE(Kernel, ListIsWellFormed, .rule = "KER-1") {
  const Device& device = chosen_device();
  const KernelList& list = listed_kernels();
  expect(list.list_failure.empty(), "kernels.list", "well-formed kernels and schemas",
         list.list_failure);
  const void* offered = nullptr;
  if (ask_for_table(nullptr, TENON_KERNELS_TABLE, 1, &offered).ok() && offered != nullptr) {
    const loader::KernelsTable table = loader::fetch_plugin_kernels(loaded_plugin());
    expect(table.native(), "the \"kernels\" table of get_plugin_table",
           "a table that the core can use", table.reason);
  }
  if (!device.borrowed && (offered == nullptr || !device.tables.kernels.reason.empty())) {
    expect_whole(&Tables::kernels);
  }
  if (!list.offered) skip("the plugin has no \"kernels\" table");
}

// No breach, as a framework or a later Tenon may define the operator. But a misspelt name must
// show.
TENON_CASE(Kernel, EachIsForAStandardOperator, .rule = "KER-1") {
  if (listed_kernels().kernels.empty()) skip("the plugin has no kernel for " + chosen_device().id);
  std::set<std::string> untried;
  for (const Kernel& kernel : listed_kernels().kernels) {
    if (kernel.abi.op_version == TENON_OPERATORS_VERSION && recipe_for(kernel.op) != nullptr)
      continue;
    untried.insert(absl::StrCat("\"", kernel.op, "\" version ", kernel.abi.op_version));
  }
  if (untried.empty()) return;
  skip("kernels are not tried if their operator is not a standard one: " +
       absl::StrJoin(untried, ", "));
}

TENON_CASE(Kernel, ValuesAreRight, .rule = "KER-2", .parallel = true) {
  expect_right_or_declined(Aspect::kValues, true);
}

TENON_CASE(Kernel, EdgeValuesAreRight, .rule = "KER-2", .parallel = true) {
  expect_right_or_declined(Aspect::kEdgeValues, true);
}

TENON_CASE(Kernel, AnyLayoutIsRight, .rule = "KER-3", .parallel = true) {
  expect_right_or_declined(Aspect::kLayouts, false);
}

TENON_CASE(Kernel, AnyShapeIsRight, .rule = "KER-4", .parallel = true) {
  expect_right_or_declined(Aspect::kShapes, false);
}

TENON_CASE(Kernel, ALargeTensorIsRight, .rule = "KER-4", .parallel = true) {
  expect_right_or_declined(Aspect::kLarge, false);
}

TENON_CASE(Kernel, ADeclineHasNoEffect, .rule = "KER-5", .parallel = true) {
  const KernelBench bench;
  bool any_declined = false;
  for (const Aspect aspect :
       {Aspect::kValues, Aspect::kLayouts, Aspect::kShapes, Aspect::kEdgeValues}) {
    bench.sweep(aspect, aspect == Aspect::kValues, [&](const Outcome& outcome) {
      if (!outcome.declined) return;
      any_declined = true;
      const std::string title = outcome.kernel.title() + " declined";
      expect_untouched(title, outcome.trial);
      note_differences(title, outcome.trial, outcome.invocation.check_services(false));
    });
  }
  if (!any_declined) skip("the plugin's kernels declined no call");
}

TENON_CASE(Kernel, StateDependsOnlyOnTheSignature, .rule = "KER-6") {
  const KernelBench bench;
  for (const auto& [kernel, trial] : bench.specimens()) {
    trial->load();
    Invocation invocation(bench.device(), kernel, *trial);
    expect_untouched(kernel.title() + " was only prepared", *trial);
    const auto twin = bench.twin_of(*trial, 1);
    for (int run = 0; run < 2; ++run) {
      if (!bench.run_to_end(invocation, kernel, *twin)) continue;
      expect_right_values(kernel.title() + ", prepared with other addresses and host scalars",
                          *twin);
    }
    expect_untouched(kernel.title() + " ran on other tensors than these", *trial);
  }
}

TENON_CASE(Kernel, StateOutlivesALaterPrepare, .rule = "KER-6") {
  const KernelBench bench;
  const DeviceStore store(bench.device());
  for (const auto& [kernel, trial] : bench.specimens()) {
    const Recipe& recipe = *recipe_for(kernel.op);
    const optest::Dtype dtype = trial->tensor(1).dtype;
    const optest::Trial other(
        store, kernel.op,
        recipe.plain(
            std::ranges::count(recipe.dtypes, dtype) != 0 ? dtype : recipe.by_popularity()[0],
            {1, 4, 8}));
    trial->load();
    other.load();
    Invocation invocation(bench.device(), kernel, *trial);
    const Invocation later(bench.device(), kernel, other);
    if (!bench.run_to_end(invocation, kernel, *trial)) continue;
    expect_right_values(kernel.title() + ", after it was also prepared for another shape", *trial);
  }
}

TENON_CASE(Kernel, WithNoStreamItFinishesBeforeItReturns, .rule = "KER-7") {
  const KernelBench bench;
  for (const auto& [kernel, trial] : bench.specimens()) {
    trial->load();
    Invocation invocation(bench.device(), kernel, *trial);
    if (!taken(invocation.run(*trial, nullptr), kernel, *trial)) continue;
    expect_right_values(kernel.title() + ", as soon as it returned with a null stream", *trial);
  }
}

TENON_CASE(Kernel, WorkIsQueuedOnItsStream, .rule = "KER-7") {
  run_in_flight(KernelBench(), ", after a queued copy into its output", true, [](Invocation&) {});
}

TENON_CASE(Kernel, ArgumentsAreOnlyBorrowed, .rule = "KER-8") {
  run_in_flight(KernelBench(), ", whose arguments were overwritten while it was queued", false,
                [](Invocation&) {});
}

TENON_CASE(Kernel, BadDataGoesToTheFaultWord, .rule = "KER-9") {
  bool any_taken = false;
  KernelBench().sweep(Aspect::kFaults, false, [&](const Outcome& outcome) {
    if (outcome.declined) return;
    any_taken = true;
    const std::string title = outcome.kernel.title();
    note_differences(title, outcome.trial, of_kind(Difference::kFault, outcome));
    note_differences(title, outcome.trial, outcome.trial.differences());
  });
  if (!any_taken) skip("the plugin's kernels declined every call");
}

TENON_CASE(Kernel, WritesOnlyItsOutputsAndScratch, .rule = "KER-10", .parallel = true) {
  const KernelBench bench;
  for (const Aspect aspect : {Aspect::kValues, Aspect::kLayouts, Aspect::kShapes}) {
    bench.sweep(aspect, aspect == Aspect::kValues, [](const Outcome& outcome) {
      if (outcome.declined) return;
      note_differences(outcome.kernel.title(), outcome.trial, of_kind(Difference::kStray, outcome));
    });
  }
}

TENON_CASE(Kernel, CanBeCapturedUnlessItSaysNot, .rule = "KER-11") {
  const KernelBench bench;
  if (!bench.device().tables.graph.begin) skip("the device has no \"graph\" table");
  const std::vector<Specimen> specimens = bench.specimens();
  const Stream stream(bench.device());
  for (const auto& [kernel, trial] : specimens) {
    if ((kernel.abi.flags & TENON_KERNEL_NO_CAPTURE) != 0) continue;
    trial->load();
    Invocation invocation(bench.device(), kernel, *trial);
    bool ran = false;
    const Graph graph(stream, [&, &kernel = kernel, &trial = *trial] {
      ran = taken(invocation.run(trial, &stream), kernel, trial);
    });
    stream.finish();
    expect_untouched(kernel.title() + " was only captured", *trial);
    for (int replay = 0; ran && replay < 2; ++replay) {
      trial->load();
      graph.launch(stream);
      stream.finish();
      expect_right_values(kernel.title() + ", replayed from a graph", *trial);
    }
  }
}

TENON_CASE(Kernel, StateMayBeReleasedWhileWorkIsQueued, .rule = "KER-12") {
  run_in_flight(KernelBench(), ", whose state was released while it was queued", false,
                [](Invocation& invocation) { invocation.release(); });
}

TENON_CASE(Kernel, ReleaseFreesTheState, .rule = "KER-12") {
  const KernelBench bench;
  for (const auto& [kernel, trial] : bench.specimens()) {
    expect_no_leak("prepare and release of " + kernel.title(), 64,
                   [&, &kernel = kernel, &trial = *trial] {
                     const Invocation invocation(bench.device(), kernel, trial);
                   });
  }
}

TENON_CASE(Kernel, TheOutputMayBeAnInput, .rule = "KER-13", .parallel = true) {
  expect_right_or_declined(Aspect::kInPlace, false);
}

}  // namespace
}  // namespace tenon::conform
