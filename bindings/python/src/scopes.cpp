#include "scopes.hpp"

#include <algorithm>

#include "interrupts.hpp"
#include "streams.hpp"

namespace tenon::python {
namespace {

// It owns a reference to its stream, but has no destructor: threads and the process end without
// the GIL.
struct Scope {
  Device device;
  nb::handle stream;
};

thread_local std::vector<Scope> scopes;

}  // namespace

void enter_scope(Device device, nb::handle stream) {
  if (stream) nb::inst_ptr<PyStream>(stream)->begin_use();
  scopes.push_back({device, stream});
  stream.inc_ref();
}

void leave_scope(Device device, nb::handle stream) {
  const auto found = std::find_if(scopes.rbegin(), scopes.rend(), [&](const Scope& scope) {
    return scope.device == device && scope.stream.is(stream);
  });
  if (found == scopes.rend()) {
    throw Error(TENON_INVALID_STATE, "this thread cannot leave a scope that it has not entered");
  }
  scopes.erase(std::next(found).base());
  if (stream) nb::inst_ptr<PyStream>(stream)->end_use();
  stream.dec_ref();
}

Device current_device() {
  if (!scopes.empty()) return scopes.back().device;
  start();
  return wait_without_gil([] { return Device::current(); });
}

nb::handle default_stream(Device device) {
  static auto& defaults = *new std::vector<Scope>;
  for (const Scope& known : defaults) {
    if (known.device == device) return known.stream;
  }
  const nb::handle stream = PyStream::make(Stream::default_of(device)).release();
  defaults.push_back({device, stream});
  return stream;
}

nb::handle current_stream(Device device) {
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->device == device && scope->stream) return scope->stream;
  }
  return default_stream(device);
}

}  // namespace tenon::python
