// How the kernels of this plugin are written and listed.
//
// Each is a *plan*: a class whose constructor does the work that depends only on the call's
// signature, and whose `void run(const tenon_call&) const` does the rest.
#pragma once

#include <tenon/kernel.h>
#include <tenon/operators.h>
#include <tenon/plugin/kernels.h>
#include <tenon/helpers/guard.hpp>

namespace tenon::host {

// Null if the argument is left out.
inline const tenon_tensor* optional_tensor(const tenon_call& call, uint32_t index) {
  return call.args[index].kind == TENON_ARG_TENSOR ? call.args[index].as.tensor : nullptr;
}

inline const tenon_tensor& tensor(const tenon_call& call, uint32_t index) {
  return *call.args[index].as.tensor;
}

// Tells the next synchronize that the call met bad data. Only the thread that runs the call may.
inline void report_fault(const tenon_call& call) {
  void* word = nullptr;
  uint32_t code = 0;
  const tenon_status status = call.host->fault_word(&call, &word, &code);
  if (status != TENON_OK) throw Error(status, "the call met bad data, and has no fault word");
  __atomic_store_n(static_cast<uint32_t*>(word), code, __ATOMIC_RELAXED);
}

// Memory that lasts for the call.
inline void* scratch(const tenon_call& call, uint64_t bytes) {
  void* start = nullptr;
  const tenon_status status = bytes != 0 ? call.host->scratch(&call, bytes, &start) : TENON_OK;
  if (status == TENON_OK) return start;
  throw Error(status, "no room for " + std::to_string(bytes) + " bytes of scratch");
}

template <class Make>
tenon_status prepare_with(const tenon_call& call, void** state, const Make& make) {
  return guard(call.host->fail, [&] {
    refuse_unknown_flags(call.flags, 0, "the call");
    *state = make();
  });
}

class KernelList {
 public:
  explicit KernelList(tenon_registrar* registrar) : registrar_(registrar) {}

  // The plan is constructed from the call, followed by `kOptions`.
  template <class Plan, auto... kOptions>
  void add(const char* op) {
    add_prepared<Plan>(op, prepare<Plan, kOptions...>);
  }

  // `its_prepare` makes the plan.
  template <class Plan>
  void add_prepared(const char* op, decltype(tenon_kernel::prepare) its_prepare,
                    void* self = nullptr) {
    const tenon_kernel kernel = {
        TENON_SIZED(tenon_kernel),
        .op = op,
        .op_version = TENON_OPERATORS_VERSION,
        .priority = TENON_PRIORITY_VENDOR,
        .name = "host",
        .self = self,
        .prepare = its_prepare,
        .run = run<Plan>,
        .release = release<Plan>,
    };
    if (status_ == TENON_OK) status_ = registrar_->add_kernel(registrar_, &kernel);
  }

  // The first failure.
  tenon_status status() const { return status_; }

 private:
  template <class Plan, auto... kOptions>
  static tenon_status prepare(void* /*self*/, const tenon_call* call, void** state) {
    return prepare_with(*call, state, [&] { return new Plan(*call, kOptions...); });
  }

  template <class Plan>
  static tenon_status run(void* /*self*/, void* state, const tenon_call* call) {
    return guard(call->host->fail, [&] { static_cast<const Plan*>(state)->run(*call); });
  }

  template <class Plan>
  static void release(void* /*self*/, void* state) {
    delete static_cast<Plan*>(state);
  }

  tenon_registrar* registrar_;
  tenon_status status_ = TENON_OK;
};

// A matmul that is part of another call. `out` is not empty.
void multiply_tensors(const tenon_call& within, const tenon_tensor& out, const tenon_tensor& a,
                      const tenon_tensor& b);

// The `list` of the kernels table.
tenon_status list_kernels(void* device, tenon_registrar* registrar);

void add_attention(KernelList& list);
void add_attention_gradient(KernelList& list);
void add_convolutions(KernelList& list);
void add_copies(KernelList& list);
void add_generators(KernelList& list);
void add_grouped(KernelList& list);
void add_images(KernelList& list);
void add_indexing(KernelList& list);
void add_matmul(KernelList& list);
void add_normalizations(KernelList& list);
void add_quantized(KernelList& list);
void add_scatter(KernelList& list);
void add_sorting(KernelList& list);

}  // namespace tenon::host
