// Failures, and the end of the process.
#include <cstdlib>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/flight.hpp"
#include "conformance/suite/kernel_bench.hpp"
#include "conformance/suite/program.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

// Makes each call that a correct core can get a failure from, and gives those that did fail.
void provoke_failures(Device& device,
                      const std::function<void(const std::string&, const Answer&)>& judge) {
  const auto provoke = [&](const char* what, const std::function<tenon_status()>& call) {
    if (const Answer answer = attempt(what, call); !answer.ok()) judge(what, answer);
  };
  const Tables& tables = device.tables;
  void* result = nullptr;
  const uint64_t too_much = impossible_sizes().back();
  provoke("device.allocate of too much", [&] { return tables.device.allocate(too_much, &result); });
  if (tables.pinned.allocate) {
    provoke("pinned.allocate of too much",
            [&] { return tables.pinned.allocate(too_much, &result); });
  }
  if (tables.compiler.compile) {
    std::string binary;
    const Answer answer = try_compile(device, kNotAProgram, binary);
    if (!answer.ok()) judge("compiler.compile of bad source", answer);
  }
  if (has_dialect(device)) {
    const Module module(device, Adder::binary(device));
    static constexpr tenon_value_kind kKind = TENON_VALUE_ADDRESS;
    provoke("compiler.get_function of a missing one", [&] {
      return tables.compiler.get_function(module.get(), "missing", &kKind, 1, &result);
    });
  }
  if (tables.interop.export_native) {
    provoke("interop.export_native of an unknown kind",
            [&] { return tables.interop.export_native(1000, nullptr, &result); });
  }
}

void expect_a_cause(const std::string& what, const Answer& answer) {
  expect(!answer.message.empty(), what + ", which failed with " + answer.text(),
         "a message, given to host->fail on the calling thread", "none");
}

TENON_CASE(Error, EachFailureHasAMessage, .rule = "ERR-1") {
  provoke_failures(own_device(), expect_a_cause);
}

TENON_CASE(Error, EachDeclineHasAReason, .rule = "ERR-1") {
  bool any_declined = false;
  KernelBench().sweep(Aspect::kValues, true, [&](const KernelBench::Outcome& outcome) {
    if (outcome.invocation.prepared().ok()) return;
    any_declined = true;
    expect_a_cause("prepare of " + outcome.kernel.title(), outcome.invocation.prepared());
  });
  if (!any_declined) skip("the plugin's kernels declined no call as they were prepared");
}

TENON_CASE(Error, AFailureIsAKnownStatus, .rule = "ERR-2") {
  provoke_failures(own_device(), [](const std::string& what, const Answer& answer) {
    expect(answer.status > TENON_DECLINED && answer.status <= TENON_FAILED, what,
           "a failure that tenon/base.h names", answer.text());
  });
}

TENON_CASE(Error, AFailureLeavesNothingBehind, .rule = "ERR-3") {
  Device& device = own_device();
  provoke_failures(device, [&](const std::string& what, const Answer&) {
    use_the_tables(device, "work after " + what);
    if (has_dialect(device)) Adder(device).expect_to_work("a launch after " + what);
  });
}

// Objects that nobody frees, with work queued on them if the device has streams.
struct Busy {
  explicit Busy(Device& device) : parcel(device) {
    if (!device.tables.stream.create) return;
    ballast.emplace(device);
    stream.emplace(device);
    if (has_dialect(device)) adder.emplace(device);
    ballast->queue(*stream);
    if (adder) adder->add(&*stream, parcel.middle, parcel.source, 1);
    parcel.deliver(*stream);
    if (device.tables.event.create) event.emplace(device).record(*stream);
  }

  Parcel parcel;
  std::optional<Ballast> ballast;
  std::optional<Adder> adder;
  std::optional<Stream> stream;
  std::optional<Event> event;
};

// The child leaves by exit(), so that every destructor and handler runs.
void expect_clean_exit(const char* what, const std::function<void()>& before) {
  const ChildOutcome child = in_child([&]() -> std::string {
    before();
    step("exit");
    std::exit(0);
  });
  expect(child.succeeded(), what, "exit status 0", child.ending());
}

TENON_CASE(Exit, WithWorkQueuedIsClean, .rule = "EXIT-1", .route = kAlone) {
  expect_clean_exit("a process that exits with objects alive and work queued", [] {
    Device& device = chosen_device();
    if (has_standard_kernels()) expect_kernels_to_work("before exit");
    if (!device.borrowed) new Busy(device);
  });
}

TENON_CASE(Exit, RightAfterLoadingIsClean, .rule = "EXIT-1", .route = kAlone) {
  expect_clean_exit("a process that exits with no device opened", [] { loaded_plugin(); });
}

TENON_CASE(Exit, ReleasesDuringItAreHarmless, .rule = "EXIT-2", .route = kAlone) {
  expect_clean_exit("a process whose globals own objects of the core", [] {
    take_core_route();
    // Made before the plugin is loaded, and so destroyed after its globals.
    static std::optional<Busy> first;
    Device& device = chosen_device();
    first.emplace(device);
    static const Busy last(device);
    thread_local const Busy on_this_thread(device);
  });
}

TENON_CASE(Exit, AChildForkedBeforeTheDriverStartsCanUseIt, .rule = "EXIT-3", .route = kAlone) {
  loaded_plugin();
  const ChildOutcome child = in_child([] {
    // Where the device fails to start in any process, that is another rule's matter.
    if (try_start().devices.empty()) return try_start().reason;
    const Opened& opened = try_open(settings().device_index);
    if (!opened.open_failure.empty()) return opened.open_failure;
    use_the_tables(own_device(), "work in a forked child");
    return std::string();
  });
  expect(child.succeeded(), "a child that was forked after tenon_plugin_entry", "exit status 0",
         child.ending());
  use_the_tables(own_device(), "work in the parent");
  expect(child.output.empty(), "device.count and device.open in a forked child",
         "the devices that its parent finds", child.output);
}

}  // namespace
}  // namespace tenon::conform
