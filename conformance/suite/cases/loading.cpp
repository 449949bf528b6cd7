// The library and its entry point.
#include <dlfcn.h>
#include <link.h>

#include <cfenv>
#include <fstream>
#include <limits>

#include "conformance/suite/checks.hpp"
#include "conformance/suite/core.hpp"
#include "conformance/suite/kernel_bench.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"
#include "loader/library.hpp"

namespace tenon::conform {
namespace {

// The functions and variables that a library defines for others. Weak and unique symbols are left
// out: C++ makes them for templates and inline functions, and they are meant to be shared.
std::vector<std::string> strong_exports(const std::filesystem::path& library) {
  std::ifstream file(library, std::ios::binary);
  const auto read = [&]<class Part>(uint64_t offset, Part part) {
    file.seekg(static_cast<std::streamoff>(offset))
        .read(reinterpret_cast<char*>(&part), sizeof(part));
    if (!file) skip("the library's table of sections cannot be read");
    return part;
  };
  const auto header = read(0, ElfW(Ehdr){});
  const auto section = [&](uint64_t index) {
    return read(header.e_shoff + index * header.e_shentsize, ElfW(Shdr){});
  };
  std::vector<std::string> names;
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const auto table = section(index);
    for (uint64_t at = 0; table.sh_type == SHT_DYNSYM && at < table.sh_size;
         at += sizeof(ElfW(Sym))) {
      const auto symbol = read(table.sh_offset + at, ElfW(Sym){});
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
          ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL ||
          ELF64_ST_TYPE(symbol.st_info) == STT_NOTYPE) {
        continue;
      }
      file.seekg(static_cast<std::streamoff>(section(table.sh_link).sh_offset + symbol.st_name));
      std::getline(file, names.emplace_back(), '\0');
    }
  }
  if (names.empty()) skip("the library has no table of sections");
  return names;
}

// What a driver leaves in a process once it has started.
std::vector<std::string> signs_of_a_driver() {
  std::vector<std::string> signs;
  for (const std::string& id : proc_entries("/proc/self/task")) signs.push_back("thread " + id);
  for (const std::string& file : proc_entries("/proc/self/fd")) {
    if (file.starts_with("/dev/")) signs.push_back("the open file " + file);
  }
  return signs;
}

std::string floating_point_mode() {
  const volatile float least = std::numeric_limits<float>::denorm_min();
  const volatile float twice = least * 2;
  const volatile float tiny = 1e-30F;
  const bool nearest = std::fegetround() == FE_TONEAREST && 1 + tiny == 1 && 1 - tiny == 1;
  return absl::StrCat(nearest ? "rounds to nearest" : "does not round to nearest", " and ",
                      twice != 0 ? "keeps" : "flushes", " subnormals");
}

TENON_CASE(Export, TheLibraryLoadsAndHasTheEntryPoint, .rule = "EXP-1", .route = kAlone) {
  step("loading the library");
  void* library = dlopen(loader::real_path(settings().library).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) breach("dlopen", "a library whose every symbol is found", dlerror());
  expect(dlsym(library, "tenon_plugin_entry") != nullptr, "the library's exports",
         "tenon_plugin_entry, with C linkage", "no such symbol");
}

TENON_CASE(Export, NothingElseIsExported, .rule = "EXP-2") {
  loaded_plugin();
  std::vector<std::string> others = strong_exports(settings().library);
  for (const char* allowed : {"tenon_plugin_entry", "_init", "_fini"}) std::erase(others, allowed);
  if (others.empty()) return;
  breach("the library's exports", "only tenon_plugin_entry",
         absl::StrCat(others.size(), " more, such as ", others.front()));
}

TENON_CASE(Export, TheDescriptorIsWellFormed, .rule = "EXP-3") {
  expect(try_load().accepted(), "tenon_plugin_entry", "a plugin that Tenon accepts",
         try_load().reason);
}

TENON_CASE(Export, LoadingStartsNoDriver, .rule = "EXP-4", .route = kAlone) {
  // A library that the plugin links may start threads of its own accord, before this.
  dlopen(loader::real_path(settings().library).c_str(), RTLD_NOW | RTLD_LOCAL);
  const std::vector<std::string> before = signs_of_a_driver();
  const void* table = nullptr;
  for (const char* name : {TENON_PATCHES_TABLE, TENON_KERNELS_TABLE}) {
    ask_for_table(nullptr, name, loader::kTableVersion, &table);
  }
  for (const std::string& sign : signs_of_a_driver()) {
    expect(std::ranges::count(before, sign) != 0, "after tenon_plugin_entry and get_plugin_table",
           "no new thread and no new device file", sign);
  }
}

TENON_CASE(Export, TheFloatingPointModeIsKept, .rule = "EXP-5", .route = kAlone, .broad = true) {
  const std::string before = floating_point_mode();
  const auto expect_kept = [&](const char* after) {
    expect(floating_point_mode() == before, absl::StrCat("the calling thread after ", after),
           before, floating_point_mode());
  };
  loaded_plugin();
  expect_kept("the library was loaded");
  if (try_start().devices.empty()) return;
  Device& device = chosen_device();
  expect_kept("the device was opened");
  use_the_tables(device, "plain use");
  if (has_standard_kernels()) expect_kernels_to_work("in plain use");
  expect_kept("the device was used");
}

TENON_CASE(Export, TheCoreAcceptsThePlugin, .rule = "EXP-6", .route = kCore) {
  const std::string id = core_device_id(settings().device_index);
  tenon_device* device = nullptr;
  const std::string cause =
      tenon_device_get(id.c_str(), &device) == TENON_OK ? "" : tenon_last_error();
  const LoadReport report = load_report();
  if (report.state == "no_device") skip("there is no device: " + report.reason);
  expect(report.state == "loaded", "the plugin's state in the load report", "loaded",
         report.state + ": " + report.reason);
  expect(cause.empty(), "opening " + id, "ok", cause);
}

}  // namespace
}  // namespace tenon::conform
