#include "ops/graph/host_threads.hpp"

#include <tenon/cpp/call_options.hpp>
#include <tenon/cpp/op.hpp>

#include <atomic>
#include <utility>

namespace tenon::ops::fusion {
namespace {

struct Job {
  tenon_op* op;
  tenon_stream* stream;
  void (*task)(const void* context, int32_t part);
  const void* context;
  uint32_t options = call_options();  // The caller's, for the other threads.
  mutable std::atomic<bool> failed{false};
  mutable std::exception_ptr failure;
};

// What this thread is about to do as the kernel of part_operator().
thread_local std::pair<const Job*, int32_t> pending_part;

// A part runs as the kernel of this operator. Only so does the core know that the calls which
// another thread makes are a kernel's own: `validate` leaves their scratch memory alone, and
// `trace` shows one span for the part.
tenon_op* part_operator() {
  static tenon_op* const op = [] {
    constexpr const char* kName = "fusion_tiles";
    const auto run = [](void* /*self*/, void* /*state*/, const tenon_call* /*call*/) {
      return guard(tenon_fail, [] {
        const auto [job, part] = std::exchange(pending_part, {});
        if (job == nullptr) throw Error(TENON_INVALID_STATE, "only a fusion calls this operator");
        job->task(job->context, part);
      });
    };
    const Op defined = Op::define(
        {TENON_SIZED(tenon_schema), .flags = TENON_SCHEMA_INTERNAL, .name = kName, .version = 1});
    register_kernel({TENON_SIZED(tenon_kernel), .flags = TENON_KERNEL_NO_CAPTURE, .op = kName,
                     .op_version = 1, .run = run, .source = "tenon_ops"});
    return defined.get();
  }();
  return op;
}

void run_part(const void* context, int32_t part) {
  const Job& job = *static_cast<const Job*>(context);
  try {
    const CallOptionsScope scope(job.options);
    pending_part = {&job, part};
    const tenon_status status = tenon_op_call(job.op, job.stream, nullptr, 0);
    pending_part = {};
    check(status);
  } catch (...) {
    if (!job.failed.exchange(true)) job.failure = std::current_exception();
  }
}

}  // namespace

HostThreads::HostThreads(tenon_device* host) {
  const void* table = nullptr;
  if (tenon_device_vendor_table(host, TENON_HOST_THREADS_TABLE, 1, &table, &self_) != TENON_OK)
    return;
  table_ = static_cast<const tenon_host_threads_table*>(table);
  count_ = Device(host).info().compute_units;
}

void HostThreads::run(tenon_stream* stream, int64_t parts, const void* context, Task task) const {
  const Job job{part_operator(), stream, task, context};
  table_->run(self_, static_cast<int32_t>(parts), run_part, &job);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace tenon::ops::fusion
