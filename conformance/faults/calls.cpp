// Faults in how the vendor's kernels take a call.
#include "conformance/faults/fault.hpp"

namespace tenon::reference {

TENON_FAULT(declines_after_writing, "KER-5") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    const tenon_status status = correct().kernel.run(self, state, call);
    if (status != TENON_OK || call->args[0].as.tensor->dtype != TENON_F16) return status;
    return fail(TENON_DECLINED, "the last pass has no f16");
  };
}

TENON_FAULT(prepare_keeps_an_address, "KER-6") {
  p.kernel.prepare = [](void* self, const tenon_call* call, void** state) {
    *state = call->args[0].as.tensor->address;
    return correct().kernel.prepare(self, call, nullptr);
  };
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    std::vector<tenon_arg> args(call->args, call->args + call->arg_count);
    tenon_tensor out = *args[0].as.tensor;
    out.address = state;
    args[0].as.tensor = &out;
    tenon_call stale = *call;
    stale.args = args.data();
    return correct().kernel.run(self, nullptr, &stale);
  };
}

// Each kernel has one plan, which the next `prepare` overwrites.
TENON_FAULT(prepare_overwrites_earlier_state, "KER-6") {
  static std::map<void*, int64_t> planned;
  p.kernel.prepare = [](void* self, const tenon_call* call, void** state) {
    planned[self] = element_count(*call->args[0].as.tensor);
    return correct().kernel.prepare(self, call, state);
  };
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    if (planned[self] != element_count(*call->args[0].as.tensor)) {
      return fail(TENON_FAILED, "the plan is for another size");
    }
    return correct().kernel.run(self, state, call);
  };
}

TENON_FAULT(kernel_ignores_its_stream, "KER-7") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    tenon_call elsewhere = *call;
    elsewhere.native_stream = nullptr;
    return correct().kernel.run(self, state, &elsewhere);
  };
}

TENON_FAULT(host_scalar_is_read_late, "KER-8") {
  p.kernel.run = [](void* self, void*, const tenon_call* call) -> tenon_status {
    const auto* op = static_cast<const Operator*>(self);
    Job job = make_job(*op, *call);
    for (size_t i = 0; i < job.views.size(); ++i) {
      View& view = job.views[i];
      if (view && view.device != call->device) view.address = call->args[i].as.tensor->address;
    }
    perform(static_cast<Queue*>(call->native_stream), [op, job]() mutable { op->compute(job); });
    return TENON_OK;
  };
}

TENON_FAULT(bad_index_is_not_reported, "KER-9") {
  before(p, "gather_rows", [](Job& job) { job.fault_word = &job.fault_code; });
}

TENON_FAULT(kernel_state_leaks, "KER-12") {
  p.kernel.prepare = [](void* self, const tenon_call* call, void** state) {
    const tenon_status status = correct().kernel.prepare(self, call, state);
    if (status == TENON_OK) *state = new tenon_tensor(*call->args[0].as.tensor);
    return status;
  };
}

// Each call fills one block, and then hands it to the driver.
TENON_FAULT(kernels_share_an_argument_block, "THR-3") {
  p.kernel.run = [](void* self, void*, const tenon_call* call) -> tenon_status {
    static Job block;
    static std::mutex mutex;
    const auto* op = static_cast<const Operator*>(self);
    std::unique_lock lock(mutex);
    block = make_job(*op, *call);
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(50));  // The driver is entered.
    lock.lock();
    perform(static_cast<Queue*>(call->native_stream),
            [op, job = block]() mutable { op->compute(job); });
    return TENON_OK;
  };
}

TENON_FAULT(kernel_refuses_hints, "VER-6") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    if (call->flags != 0) return fail(TENON_UNSUPPORTED, "an unknown flag");
    return correct().kernel.run(self, state, call);
  };
}

// It takes a null stream for the driver's default stream.
TENON_FAULT(null_stream_does_not_finish, "KER-7") {
  p.kernel.run = [](void* self, void* state, const tenon_call* call) {
    tenon_call queued = *call;
    if (queued.native_stream == nullptr) queued.native_stream = &side_engine();
    return correct().kernel.run(self, state, &queued);
  };
}

// Only the low half of an i64 is read, so 2^32 is row 0.
TENON_FAULT(indices_have_32_bits, "KER-9") {
  before(p, "gather_rows", [](Job& job) {
    if (job.views[2].dtype != TENON_I64) return;
    job.views[2].dtype = TENON_I32;
    job.views[2].strides[0] *= 2;
  });
}

}  // namespace tenon::reference
