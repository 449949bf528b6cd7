// A run-time compiler, NVRTC or hipRTC, set up for one device.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tenon/helpers/guard.hpp>
#include <vector>

namespace tenon::plugin::gpu {

// Any thread may call. It needs no current device.
struct Rtc {
  std::string identity() const;
  std::string compile(const char* source, std::span<const char* const> callers_options) const;

  std::string title;                 // The library's version, and its file's stamp.
  std::string target;                // An option, which one of the caller's own replaces.
  std::vector<std::string> options;  // These follow the caller's.
  std::function<std::string(const char* source, std::vector<const char*>& options)> build;
};

// The templates below take the library's symbol table. plugins/cuda/nvrtc.cpp has one.

template <class Library>
void check_rtc(const Library& library, auto code, const char* doing) {
  if (code == Library::kSuccess) return;
  throw Error(code == Library::kOutOfMemory ? TENON_OUT_OF_MEMORY : TENON_FAILED,
              std::string(doing) + " failed with " + library.get_error_text(code));
}

// A program's log or binary.
std::string read_output(const auto& library, auto program, auto get_size, auto get) {
  size_t bytes = 0;
  check_rtc(library, get_size(program, &bytes), "reading the compiler's output");
  std::string output(bytes, '\0');
  if (bytes != 0) check_rtc(library, get(program, output.data()), "reading the compiler's output");
  return output;
}

// For `Rtc::build`.
template <class Library>
auto build_with(const Library& library) {
  return [library](const char* source, std::vector<const char*>& options) {
    typename Library::Program program = nullptr;
    check_rtc(library, library.create(&program, source, Library::kFileName, 0, nullptr, nullptr),
              "making a program");
    const std::unique_ptr<typename Library::Program, decltype(library.destroy)> owner(
        &program, library.destroy);

    const auto code = library.compile(program, static_cast<int>(options.size()), options.data());
    if (code == Library::kSuccess) {
      std::string binary = library.read_binary(program);
      if (binary.find_first_not_of('\0') != std::string::npos) return binary;
      throw Error(TENON_INVALID_ARGUMENT,
                  "options: these ask for code that must still be linked, as -dlto does, and "
                  "a program must be whole");
    }
    const bool callers = code == Library::kBadSource || code == Library::kBadOption;
    std::string log = read_output(library, program, library.get_log_size, library.get_log);
    std::erase(log, '\0');
    throw Error(callers ? TENON_INVALID_ARGUMENT : TENON_FAILED,
                std::string(library.get_error_text(code)) + ":\n" + log);
  };
}

}  // namespace tenon::plugin::gpu
