// The plugin beside other versions of the core.
#include <dlfcn.h>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/kernel_bench.hpp"
#include "conformance/suite/operator_runner.hpp"
#include "conformance/suite/program.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"
#include "loader/library.hpp"

namespace tenon::conform {
namespace {

// No version defines these yet.
constexpr uint32_t kUnknownRequiredFlag = 1U << 15;
constexpr uint32_t kUnknownHintFlag = 1U << 30;

// How far the plugin gets, and with what.
std::string progress_so_far() {
  if (!try_load().accepted()) return "not loaded: " + try_load().reason;
  if (try_start().devices.size() <= settings().device_index)
    return "no device: " + try_start().reason;
  Opened& opened = try_open(settings().device_index);
  const std::string failure = opened.open_failure + opened.hook_failure;
  if (!failure.empty()) return "not opened: " + failure;
  std::string text = "a device with the tables";
  opened.device.tables.each([&]<class Table>(const Table& table) {
    if (table.native()) absl::StrAppend(&text, " ", Table::kName);
  });
  return text;
}

std::string kernels_so_far() {
  const KernelList& list = listed_kernels();
  size_t specimens = 0;
  if (has_standard_kernels()) specimens = KernelBench().specimens().size();
  return absl::StrCat(list.kernels.size(), " kernels, which take ", specimens, " calls ",
                      list.list_failure, list.hook_failure);
}

// What `observe` says under a skew must be what it says without one.
void expect_same_under(Skew other, const char* what, const std::function<std::string()>& observe) {
  const ChildOutcome usual = in_child(observe);
  if (!usual.succeeded())
    skip("the plugin ends the process with " + usual.ending() + " at any version");
  skew() = other;
  const std::string skewed = observe();
  expect(skewed == usual.output, what, usual.output, skewed);
}

void use_all_structs(const std::string& when) {
  Device& device = chosen_device();
  if (!device.borrowed) use_the_tables(device, when);
  if (has_dialect(device)) Adder(device).expect_to_work("a launch " + when);
  if (has_standard_kernels()) expect_kernels_to_work(when);
}

TENON_CASE(Version, ANewerHostIsAccepted, .rule = "VER-1", .route = kAlone, .broad = true) {
  expect_same_under(Skew::kLonger, "the plugin under a longer host table of a later minor version",
                    [] {
                      host_table();
                      skew() = Skew::kNone;
                      return progress_so_far();
                    });
  Device& device = chosen_device();
  if (!device.borrowed) use_the_tables(device, "under a newer host");
}

TENON_CASE(Version, AHostOfAnotherMajorIsNotCalled, .rule = "VER-2", .route = kAlone) {
  step("loading the library");
  void* library = dlopen(loader::real_path(settings().library).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library != nullptr ? dlsym(library, "tenon_plugin_entry") : nullptr;
  if (entry == nullptr) skip("the plugin does not load");
  // Past the first three fields, any slot may now be anything.
  constexpr auto kTrap = []<class Result, class... Args>(Result (*&slot)(Args...)) {
    slot = [](Args...) -> Result {
      breach("tenon_plugin_entry, given a host of another major version", "no call of the host",
             "a call");
    };
  };
  static tenon_host host = {TENON_SIZED(tenon_host), .abi_major = TENON_ABI_MAJOR + 1};
  kTrap(host.fail), kTrap(host.log), kTrap(host.device_id), kTrap(host.scratch),
      kTrap(host.fault_word);
  const tenon_plugin* plugin = nullptr;
  const Answer answer = attempt("tenon_plugin_entry", [&] {
    return reinterpret_cast<decltype(&tenon_plugin_entry)>(entry)(&host, &plugin);
  });
  if (!answer.ok() || plugin == nullptr) return;
  expect(plugin->abi_major != host.abi_major, "tenon_plugin.abi_major",
         "the version that the plugin was built for", "the host's");
}

TENON_CASE(Version, NothingPastAStructIsRead, .rule = "VER-3", .route = kAlone, .broad = true) {
  skew() = Skew::kFenced;
  use_all_structs("with an unreadable page after each struct");
}

TENON_CASE(Version, NothingPastAShorterHostIsRead, .rule = "VER-3", .route = kAlone,
           .broad = true) {
  skew() = Skew::kShortHost;
  if (!try_load().accepted())
    skip("the plugin refuses such a host, as it may: " + try_load().reason);
  use_the_tables(own_device(), "under a shorter host");
}

TENON_CASE(Version, LongerStructsAreAccepted, .rule = "VER-4", .route = kAlone, .broad = true) {
  const Skew usual = skew();
  host_table();
  expect_same_under(Skew::kLonger, "the plugin, given longer structs", [&] {
    const std::string progress = progress_so_far();
    if (!progress.starts_with("a device") && skew() == usual) skip(progress);
    return progress.starts_with("a device") ? progress + "; " + kernels_so_far() : progress;
  });
  use_all_structs("with longer structs");
}

TENON_CASE(Version, ALaunchRefusesAnUnknownRequiredFlag, .rule = "VER-5") {
  Device& device = device_with_dialect();
  const Adder adder(device);
  const Bytes content = noise(kKiB);
  const Buffer buffer(device, content);
  const std::string what = "compiler.launch with an unknown flag among the low 16 bits";
  expect_status(what, TENON_UNSUPPORTED,
                adder.try_add(nullptr, buffer, buffer, 1, kUnknownRequiredFlag));
  expect_bytes("memory after " + what, content, buffer.read());
}

TENON_CASE(Version, AKernelRefusesAnUnknownRequiredFlag, .rule = "VER-5") {
  const KernelBench bench;
  for (const auto& [kernel, trial] : bench.specimens()) {
    trial->load();
    Invocation invocation(bench.device(), kernel, *trial, kUnknownRequiredFlag);
    const Answer answer =
        invocation.prepared().ok() ? invocation.run(*trial, nullptr) : invocation.prepared();
    const std::string what =
        kernel.title() + ", with an unknown bit of TENON_REQUIRED_FLAGS in tenon_call.flags";
    expect(answer.status == TENON_UNSUPPORTED || answer.status == TENON_DECLINED, what,
           "unsupported or declined", answer.text());
    note_differences(what, *trial, trial->changes());
  }
}

// Makes an object of `table` with `flags`, and destroys it if that works.
template <class Table, class... Args>
void expect_creation(const Table& table, tenon_status expected, uint32_t flags, Args... before) {
  if (!table.create) skip(absl::StrCat("the device has no \"", Table::kName, "\" table"));
  const std::string what =
      absl::StrCat(Table::kName, ".create with the unknown flag 0x", absl::Hex(flags));
  void* made = nullptr;
  const Answer answer =
      attempt(what.c_str(), [&] { return table.create(before..., flags, &made); });
  if (answer.ok()) must("destroy", [&] { return table.destroy(made); });
  expect_status(what, expected, answer);
}

TENON_CASE(Version, AStreamRefusesAnUnknownRequiredFlag, .rule = "VER-5") {
  expect_creation(own_device().tables.stream, TENON_UNSUPPORTED, kUnknownRequiredFlag, 0);
}

TENON_CASE(Version, AnEventRefusesAnUnknownRequiredFlag, .rule = "VER-5") {
  expect_creation(own_device().tables.event, TENON_UNSUPPORTED, kUnknownRequiredFlag);
}

TENON_CASE(Version, AStreamIgnoresAnUnknownHint, .rule = "VER-6", .broad = true) {
  expect_creation(own_device().tables.stream, TENON_OK, kUnknownHintFlag, 0);
}

TENON_CASE(Version, AnEventIgnoresAnUnknownHint, .rule = "VER-6", .broad = true) {
  expect_creation(own_device().tables.event, TENON_OK, kUnknownHintFlag);
}

TENON_CASE(Version, ALaunchIgnoresAnUnknownHint, .rule = "VER-6", .broad = true) {
  Adder(device_with_dialect()).expect_to_work("a launch with an unknown hint", kUnknownHintFlag);
}

TENON_CASE(Version, AKernelIgnoresAnUnknownHint, .rule = "VER-6", .broad = true) {
  expect_kernels_to_work("with an unknown hint in its flags", kUnknownHintFlag);
}

TENON_CASE(Version, AnUnknownTableIsNotGiven, .rule = "VER-7") {
  const auto expect_none = [](const Device* device, const std::string& name, uint32_t version) {
    const void* table = nullptr;
    const Answer answer = ask_for_table(device, name.c_str(), version, &table);
    expect(!answer.ok() || table == nullptr,
           absl::StrCat(device != nullptr ? "get_table" : "get_plugin_table", " of \"", name,
                        "\", version ", version),
           "no table", "a table");
  };
  Device& chosen = chosen_device();
  std::vector<std::string> names = {TENON_PATCHES_TABLE};
  chosen.tables.each([&]<class Table>(const Table&) { names.emplace_back(Table::kName); });
  for (const Device* device : {static_cast<Device*>(nullptr), &chosen}) {
    if (device != nullptr && device->borrowed) continue;
    expect_none(device, "", 1);
    for (const std::string& name : names) {
      expect_none(device, name, 1000);
      expect_none(device, name + "_of_the_future", 1);
      expect_none(device, name.substr(0, 3), 1);
    }
  }
}

}  // namespace
}  // namespace tenon::conform
