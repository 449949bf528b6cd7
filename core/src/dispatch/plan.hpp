// How the calls of one signature run.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "core/src/dispatch/overlap.hpp"

namespace tenon::core {

// What a call is, apart from its arguments.
struct Request {
  Op& op;
  Device& device;
  uint32_t flags = 0;  // TENON_CALL_*
  Purpose purpose = Purpose::kCall;
};

struct Verdict {
  const Kernel* kernel;
  const Device* device;
  const char* outcome;
  std::string reason;
};

// Nothing changes it once it is made, so threads may share it.
struct Plan : std::enable_shared_from_this<Plan> {
  explicit Plan(const Request& made_for) : request(made_for), revision(made_for.op.revision()) {}
  ~Plan();

  const Request request;
  const uint64_t revision;
  std::vector<uint64_t> signature;

  std::vector<Operand> operands;
  QuickOverlap overlap;
  bool no_work = false;
  bool misaligned = false;
  bool takes_defaults = false;  // The signature leaves out an argument that has one.

  // For Purpose::kInfer, by argument.
  std::vector<std::pair<uint32_t, tenon_tensor>> outputs;

  // With work to do and no kernel, the call falls back to the host.
  const Kernel* kernel = nullptr;
  void* state = nullptr;
  bool capturable = false;  // It has a kernel, and a driver may capture that.
  bool direct = false;      // It is capturable, and no operand is misaligned.
  std::vector<Verdict> declined;
  std::atomic<uint64_t>* fallbacks = nullptr;
};

// "KERNEL: REASON; ...", or that there are none.
std::string list_reasons(const std::vector<Verdict>& declined);

// Throws for a failure that a kernel has just returned.
[[noreturn]] void throw_kernel_failure(const Request& request, const Kernel& kernel,
                                       tenon_status status);

}  // namespace tenon::core
