// Runs SPIR-V on the first OpenCL device, which is a PoCL that takes it. That starts on first use.
// Any thread may call, and a failure throws.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::test_driver {

struct PoclProgram;

// An address, unless one of the other two is set.
struct PoclArgument {
  const void* address = nullptr;
  std::string value;
  size_t shared_bytes = 0;
};

std::shared_ptr<PoclProgram> build_on_pocl(std::string_view spirv);
std::string binary_of(const PoclProgram& program);
std::shared_ptr<PoclProgram> load_on_pocl(std::string_view binary);

// Returns when the kernel has finished.
void run_on_pocl(const PoclProgram& program, const std::string& name,
                 const std::vector<PoclArgument>& arguments, std::array<size_t, 3> group,
                 std::array<size_t, 3> groups);

}  // namespace tenon::test_driver
