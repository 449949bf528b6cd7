// A built program: its bytes, and the same loaded into the process.
#pragma once

#include <tenon/helpers/c_blocks.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tenon::host {

// For a thread's own variables, and for TN_SHARED. Each counts all kernels of a program.
inline constexpr uint64_t kMaxStackBytes = uint64_t{1} << 25;
inline constexpr uint64_t kMaxSharedBytes = uint64_t{1} << 26;

struct LibraryImage {
  std::string file;          // A shared library.
  uint64_t stack_bytes = 0;  // The most that its functions take.
};

// Changes with the instructions that this CPU has.
const std::string& cpu_identity();

// The binary of the compiler table, which only a CPU like this one loads.
std::string binary_of(const LibraryImage& image);

class Library {
 public:
  // Throws TENON_INVALID_ARGUMENT for what binary_of() did not make, and for a program past a
  // limit.
  explicit Library(std::string_view binary);

  // Null if there is none.
  const tenon_c_kernel* kernel(const std::string& name) const;
  uint64_t stack_bytes() const { return stack_bytes_; }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  uint64_t stack_bytes_ = 0;
};

}  // namespace tenon::host
