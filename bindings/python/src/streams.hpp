// tenon.Stream and tenon.Event.
#pragma once

#include <chrono>
#include <optional>

#include "common.hpp"

namespace tenon::python {

// It stays in its Python object, where find() can reach it.
class PyStream {
 public:
  // A stream of Tenon's own.
  explicit PyStream(Stream stream);
  // A framework's stream, or its default one if `native` is null. `owner`, which the program has
  // given, keeps that alive unless it is `mortal`. Tenon touches a mortal one only during a Use.
  PyStream(Device device, void* native, nb::object owner, bool mortal,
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

  // A stream that has this handle of the driver, or null. It is one that the program has wrapped if
  // `given`, and otherwise one that Tenon knows to be alive.
  static const PyStream* find(Device device, void* native, bool given);

  // While it lives, the driver's stream is known to be alive.
  class Use {
   public:
    explicit Use(const PyStream& stream) {
      if (!stream.mortal()) return;
      stream.begin_use();
      mortal_ = nb::find(stream);
    }
    ~Use() {
      if (mortal_) nb::inst_ptr<PyStream>(mortal_)->end_use();
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    nb::object mortal_;
  };
  void begin_use() const;
  void end_use() const noexcept;
  // Begins one that ends only with this object.
  void keep_in_use() const;

  // A framework's waits know nothing of Tenon's faults. So after a guest's call that can meet one,
  // later calls look for it, without ever waiting for the stream.
  void expect_fault() const { may_have_fault_ = true; }
  void raise_finished_fault() const;

  const Stream& get() const { return stream_; }
  Device device() const { return stream_.device(); }
  bool wrapped() const { return foreign_.has_value(); }
  bool mortal() const { return mortal_; }
  bool on_host() const { return on_host_; }
  // The driver's handle. For a wrapped stream, as it was given.
  void* native() const { return foreign_ ? *foreign_ : native_stream(stream_); }

 private:
  nb::object owner_;
  std::optional<void*> foreign_;
  Stream stream_;
  bool on_host_;
  bool mortal_ = false;
  mutable bool kept_in_use_ = false;
  mutable bool may_have_fault_ = false;
  mutable std::chrono::steady_clock::time_point next_look_;
};

using StreamLike = Hinted<"tenon._core.Stream">;

// This thread's stream on `device`.
const PyStream& stream_on(Device device);
// From a tenon.Stream. None gives the current one on `device`.
const PyStream& stream_of(nb::handle value, Device device);

void bind_streams(nb::module_& module);

}  // namespace tenon::python
