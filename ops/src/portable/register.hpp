// The portable kernels: every standard operator, on any device that has a compiler.
#pragma once

namespace tenon::ops {
namespace portable {
struct Planner;
}

// Registers a kernel, named "portable", that `planner` plans for as long as the process lives.
void register_portable_kernel(const portable::Planner& planner);

// Registers one kernel, named "portable", for each standard operator. Throws tenon::Error.
void register_portable_kernels();

}  // namespace tenon::ops
