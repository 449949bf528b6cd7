#include "core/src/stream/activity.hpp"

#include "core/src/base/thread_state.hpp"
#include "core/src/stream/capture.hpp"
#include "loader/failure.hpp"

namespace tenon::core {
namespace {

tenon_activity to_abi(const Activity& activity) {
  // An operator is reported from inside its own scope.
  const int own_depth = activity.kind == TENON_ACTIVITY_OPERATOR ? 1 : 0;
  tenon_activity abi = {TENON_SIZED(tenon_activity),
                        .flags = call_depth > own_depth ? uint32_t{TENON_ACTIVITY_FLAG_NESTED} : 0,
                        .kind = activity.kind,
                        .access_count = static_cast<uint32_t>(activity.accesses.size()),
                        .accesses = activity.accesses.data(),
                        .name = activity.name,
                        .detail = activity.detail,
                        .event = activity.event,
                        .graph = activity.graph};
  const Stream* stream = activity.stream;
  if (stream == nullptr) return abi;
  abi.stream = stream->handle();
  abi.native_stream = stream->native();
  if (abi.kind < TENON_ACTIVITY_COPY || abi.kind > TENON_ACTIVITY_EVENT_WAIT) return abi;
  if (stream->queue()->capturing()) abi.flags |= TENON_ACTIVITY_FLAG_DRIVER_CAPTURE;
  if (const auto capture = stream->capture()) {
    abi.flags |= TENON_ACTIVITY_FLAG_CAPTURED;
    abi.capture = capture->id();
  }
  return abi;
}

}  // namespace

tenon_status run_observed(Device& device, Activity activity,
                          const std::function<tenon_status()>& body) {
  const loader::ObserverTable& observer = device.tables().observer;
  const tenon_activity abi = to_abi(activity);
  if (const tenon_status refusal = observer.begin(&abi)) {
    const std::string cause = loader::take_cause(refusal);
    if (abi.kind != TENON_ACTIVITY_RELEASE) throw Error(loader::as_failure(refusal), cause);
    return body();
  }
  tenon_status status = TENON_FAILED;
  try {
    status = body();
  } catch (const Error& error) {
    observer.end(&abi, error.status());
    throw;
  } catch (...) {
    observer.end(&abi, status);
    throw;
  }
  if (activity.allocated != nullptr) activity.accesses[0].address = *activity.allocated;
  observer.end(&abi, status);
  return status;
}

}  // namespace tenon::core
