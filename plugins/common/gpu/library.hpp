// A vendor's library of kernels, such as cuBLASLt, and the operators that it serves. A call that
// it cannot do is declined, and goes to the portable kernel.
#pragma once

#include <tenon/operators.h>
#include <tenon/plugin/kernels.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <optional>

#include "plugins/common/gpu/graph.hpp"
#include "plugins/common/gpu/scope.hpp"
#include "plugins/common/host.hpp"
#include "plugins/common/switches.hpp"

namespace tenon::plugin::gpu {

template <class Lib>
std::string describe_failure(const Lib& lib, typename Lib::Status code, const char* doing) {
  return std::string(doing) + " in " + Lib::kName + " failed with " + lib.status_name(code);
}

// Planning has no effect, so whatever goes wrong in it declines the call.
template <class Lib>
void check_plan(const Lib& lib, typename Lib::Status code, const char* doing) {
  if (code != Lib::kSuccess) throw Error(TENON_DECLINED, describe_failure(lib, code, doing));
}

// `Lib` is the library's symbol table, with its constants. Each device has its own, as one release
// may not have kernels for all of a machine's GPUs. It lives as long as the process.
template <class Api, class Lib>
class Library {
 public:
  // These libraries are large, so the first call opens one, unless that could be in a capture
  // which it would not survive.
  explicit Library(const Api::Device& device) : device_(device) {
    if constexpr (!Lib::kStartsInACapture) {
      try {
        decline_if_switched_off();
        open();  // It is slow, and so comes before the look at captures.
        const std::lock_guard no_own_capture(lazy<OwnCaptures>().mutex);
        const RelaxedScope<Api> scope(device);
        Lib::decline_if_others_capture(device);
        handle();
      } catch (const Error& error) {
        failure_ = error.what();
      }
    }
  }

  const Api::Device& device() const { return device_; }

  // Starts the library, if that has not been done. The device is current.
  Lib::Handle handle() {
    const std::lock_guard lock(mutex_);
    if (handle_ != nullptr) return handle_;
    const Lib& lib = open();
    typename Lib::Handle made = nullptr;
    check_plan(lib, lib.create(&made), "making a handle");
    return handle_ = made;
  }

  // Once there is a handle.
  const Lib& symbols() const { return *lib_; }

  // `make(library, call)` gives a unique_ptr to the plan of a signature, or throws TENON_DECLINED.
  // A plan has workspace_bytes(), and run(call, stream, workspace) with the library's status.
  template <auto make>
  void serve(const char* op, tenon_registrar* registrar) {
    using Plan = std::invoke_result_t<decltype(make), Library&, const tenon_call&>::element_type;
    const tenon_kernel kernel = {
        TENON_SIZED(tenon_kernel),
        .flags = Lib::kIsDeterministic ? 0U : uint32_t{TENON_KERNEL_NONDETERMINISTIC},
        .op = op,
        .op_version = TENON_OPERATORS_VERSION,
        .priority = TENON_PRIORITY_VENDOR,
        .name = Lib::kKernelName,
        .self = this,
        .prepare = slot<prepare<make>>,
        .run = slot<run<Plan>>,
        .release = [](void* /*self*/, void* state) { delete static_cast<Plan*>(state); },
    };
    // A core that refuses a kernel has said why, and the others may still serve.
    registrar->add_kernel(registrar, &kernel);
  }

 private:
  // For checking and measuring the portable kernels in its place.
  static void decline_if_switched_off() {
    if (!is_switched_on(Lib::kSwitch))
      throw Error(TENON_DECLINED, std::string(Lib::kSwitch) + " is off");
  }

  const Lib& open() {
    if (!failure_.empty()) throw Error(TENON_DECLINED, failure_);
    try {
      if (lib_ == nullptr) lib_ = std::make_unique<Lib>(device_);
      return *lib_;
    } catch (const Error& error) {
      failure_ = error.what();
      throw Error(TENON_DECLINED, failure_);
    }
  }

  template <auto make>
  static void prepare(Library& library, const tenon_call* call, void** state) {
    refuse_unknown_flags(call->flags, 0, "the call");
    decline_if_switched_off();
    const RelaxedScope<Api> scope(library.device_);
    *state = make(library, *call).release();
  }

  template <class Plan>
  static tenon_status run(Library& library, Plan& plan, const tenon_call* call) {
    void* workspace = nullptr;
    if (plan.workspace_bytes() != 0) {
      const tenon_status status = call->host->scratch(call, plan.workspace_bytes(), &workspace);
      if (status != TENON_OK) return status;
    }
    // The library loads a kernel when it first runs it, which may be during a capture.
    const RelaxedScope<Api> scope(library.device_);
    const bool blocks = call->native_stream == nullptr;
    const auto stream =
        typename Api::Stream(blocks ? library.device_.transfers : call->native_stream);
    const auto code = plan.run(*call, stream, workspace);
    if (code == Lib::kSuccess) {
      if (blocks) Api::synchronize_stream(stream);
      return TENON_OK;
    }
    Api::Driver::forget_failure();
    // The library does not say whether the device was lost.
    Api::query_stream.query(library.device_.transfers);
    throw Error(Lib::is_refusal(code) ? TENON_DECLINED : TENON_FAILED,
                describe_failure(*library.lib_, code, call->op));
  }

  const Api::Device& device_;
  std::mutex mutex_;
  std::unique_ptr<const Lib> lib_;
  Lib::Handle handle_ = nullptr;
  std::string failure_;  // Why there will never be a handle.
};

}  // namespace tenon::plugin::gpu
