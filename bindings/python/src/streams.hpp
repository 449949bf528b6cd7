// tenon.Stream and tenon.Event.
#pragma once

#include <optional>

#include "common.hpp"

namespace tenon::python {

// It stays in its Python object, where find() can reach it.
class PyStream {
 public:
  // A stream of Tenon's own.
  explicit PyStream(Stream stream);
  // A framework's stream, or its default one if `native` is null. `owner` keeps that alive.
  PyStream(Device device, void* native, nb::object owner,
           const tenon_scratch_allocator* scratch = nullptr);
  ~PyStream();
  PyStream(const PyStream&) = delete;
  PyStream& operator=(const PyStream&) = delete;

  // A tenon.Stream, from a constructor's arguments.
  template <class... Args>
  static nb::object make(Args&&... args) {
    nb::object object = nb::inst_alloc(nb::type<PyStream>());
    new (nb::inst_ptr<PyStream>(object)) PyStream(std::forward<Args>(args)...);
    nb::inst_mark_ready(object);
    return object;
  }

  // A live stream that has this handle of the driver, or null.
  static const PyStream* find(Device device, void* native);

  const Stream& get() const { return stream_; }
  Device device() const { return stream_.device(); }
  bool wrapped() const { return foreign_.has_value(); }
  bool on_host() const { return on_host_; }
  // The driver's handle. For a wrapped stream, as it was given.
  void* native() const { return foreign_ ? *foreign_ : native_stream(stream_); }

 private:
  nb::object owner_;
  std::optional<void*> foreign_;
  Stream stream_;
  bool on_host_;
};

using StreamLike = Hinted<"tenon._core.Stream">;

// This thread's stream on `device`.
const PyStream& stream_on(Device device);
// From a tenon.Stream. None gives the current one on `device`.
const PyStream& stream_of(nb::handle value, Device device);

void bind_streams(nb::module_& module);

}  // namespace tenon::python
