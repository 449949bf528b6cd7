// Other libraries' streams that Tenon meets without being handed them: as a guest, or through
// DLPack.
#pragma once

#include "dlpack_types.hpp"
#include "streams.hpp"

namespace tenon::python {

// Wraps a stream that is alive now. With a table, scratch memory is the framework's. The wrapper of
// one that may be destroyed is dropped in time, unless the caller keeps its Python object.
const PyStream& wrapper_of(Device device, void* native, const DLPackExchangeAPI* table = nullptr);

// The stream on which the receiver of a tensor will use it.
class Consumer {
 public:
  // One that Tenon neither orders nor follows.
  Consumer() = default;
  // From the `stream` of __dlpack__().
  Consumer(Device device, int64_t number);

  // Null if Tenon cannot queue on it.
  const PyStream* stream() const { return stream_ ? nb::inst_ptr<PyStream>(stream_) : nullptr; }

  // For when the tensor has been given back. Its memory is then safe from the consumer's work.
  void release(nb::handle tensor) const noexcept;

 private:
  nb::object stream_;
  nb::object library_stream_;  // Of package/_libraries.py, if the stream may be destroyed.
};

}  // namespace tenon::python
