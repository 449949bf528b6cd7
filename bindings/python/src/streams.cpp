#include "streams.hpp"

#include "devices.hpp"
#include "loans.hpp"
#include "scopes.hpp"

namespace tenon::python {
namespace {

// Reading a fault costs a copy from the device, which this keeps to about a hundredth of the time.
constexpr std::chrono::milliseconds kFaultPeriod{1};

std::vector<const PyStream*>& live_streams() {
  static auto& streams = *new std::vector<const PyStream*>;
  return streams;
}

struct PyEvent {
  Event event;
  Device device;
};

// The driver's handle in an integer, or in a stream of PyTorch, CuPy or CUDA Python.
void* native_handle(nb::handle stream) {
  nb::object number = nb::borrow(stream);
  if (nb::hasattr(stream, "__cuda_stream__")) {
    number = stream.attr("__cuda_stream__")()[1];
  } else {
    for (const char* name : {"cuda_stream", "ptr"}) number = nb::getattr(stream, name, number);
  }
  if (!nb::isinstance<nb::int_>(number)) {
    refuse_type("stream", "the driver's handle, or a stream of PyTorch or CuPy", stream);
  }
  const int64_t handle = integer_of("stream", number);
  if (handle < 0) detail::refuse("`stream`", "a handle", std::to_string(handle));
  return reinterpret_cast<void*>(handle);
}

void wait_for(const PyStream& self, const Hinted<"tenon._core.Event | tenon._core.Stream">& work) {
  const PyStream::Use waiter(self);
  if (nb::isinstance<PyEvent>(work)) {
    const Event& event = nb::cast<const PyEvent&>(work).event;
    return wait_without_gil([&] { event.wait_on(self.get()); });
  }
  if (!nb::isinstance<PyStream>(work)) refuse_type("work", "an event or a stream", work);
  const auto& other = nb::cast<const PyStream&>(work);
  const PyStream::Use awaited(other);
  wait_without_gil([&] { self.get().wait_for(other.get()); });
}

void bind_events(nb::module_& module) {
  nb::class_<PyEvent>(module, "Event", nb::is_final(),
                      "A point in a stream. It is complete until it is first recorded.")
      .def(
          "__init__",
          [](PyEvent* self, const DeviceLike& device, bool timed) {
            const Device on = device_of(device);
            new (self) PyEvent{Event(on, timed ? TENON_EVENT_TIMED : 0), on};
          },
          "device"_a = nb::none(), nb::kw_only(), "timed"_a = false)
      .def_prop_ro("device", [](const PyEvent& self) { return self.device; })
      .def(
          "record",
          [](nb::pointer_and_handle<PyEvent> self, const StreamLike& stream) {
            const PyStream& on = stream_of(stream, self.p->device);
            const PyStream::Use use(on);
            self.p->event.record(on.get());
            return Hinted<"tenon._core.Event">(nb::borrow(self.h));
          },
          "stream"_a = nb::none(),
          "Makes it stand for the work now queued on the stream, by default the current one.")
      .def(
          "query", [](const PyEvent& self) { return self.event.done(); },
          "Whether it is complete. Never blocks.")
      .def("synchronize",
           [](const PyEvent& self) { wait_and_return_loans([&] { self.event.synchronize(); }); })
      .def(
          "seconds_since",
          [](const PyEvent& self, const PyEvent& start) {
            return wait_without_gil([&] {
              return static_cast<double>(self.event.nanoseconds_since(start.event)) / 1e9;
            });
          },
          "start"_a, "Waits for both events, which are timed.");
}

}  // namespace

PyStream::PyStream(Stream stream) : stream_(std::move(stream)), on_host_(is_host(device())) {
  live_streams().push_back(this);
}

PyStream::PyStream(Device device, void* native, nb::object owner, bool mortal,
                   const tenon_scratch_allocator* scratch)
    : PyStream(wrap_stream(device, native, scratch)) {
  owner_ = std::move(owner);
  foreign_ = native;
  mortal_ = mortal;
  end_use();
}

PyStream::~PyStream() {
  std::erase(live_streams(), this);
  // Releasing a wrapped stream waits for it, which would hold up an exit after Ctrl-C.
  if (wrapped() && Py_IsInitialized() == 0 &&
      tenon_stream_query(stream_.get()) == TENON_NOT_READY) {
    owner_.release();
    std::ignore = new (std::nothrow) Stream(stream_);
  }
  const WithoutGil unlocked(wrapped());
  const Stream released = std::move(stream_);
}

const PyStream* PyStream::find(Device device, void* native, bool given) {
  for (const PyStream* stream : live_streams()) {
    if (given != stream->owner_.is_valid() || (!given && stream->mortal())) continue;
    if (stream->device() == device && stream->native() == native) return stream;
  }
  return nullptr;
}

void PyStream::begin_use() const {
  if (mortal_) resume(stream_);
}

void PyStream::end_use() const noexcept {
  // It fails on a device that is lost, where nothing touches the stream again.
  if (mortal_) std::ignore = tenon_stream_suspend(stream_.get());
}

void PyStream::keep_in_use() const {
  if (!kept_in_use_) begin_use();
  kept_in_use_ = true;
}

void PyStream::raise_finished_fault() const {
  if (!may_have_fault_) return;
  if (!on_host_) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return;
    next_look_ = now + kFaultPeriod;
    if (tenon_stream_query(stream_.get()) != TENON_OK) return;  // It is busy, or capturing.
  }
  may_have_fault_ = false;
  const WithoutGil unlocked(!on_host_);
  stream_.synchronize();
}

const PyStream& stream_on(Device device) { return *nb::inst_ptr<PyStream>(current_stream(device)); }

const PyStream& stream_of(nb::handle value, Device device) {
  if (value.is_none()) return stream_on(device);
  if (!nb::isinstance<PyStream>(value)) refuse_type("stream", "a tenon.Stream", value);
  return nb::cast<const PyStream&>(value);
}

void bind_streams(nb::module_& module) {
  nb::class_<PyStream>(module, "Stream", nb::is_final(),
                       "An in-order queue of work on one device.\n\n"
                       "In a `with` statement it is the thread's current stream, and its device "
                       "the current device.")
      .def(
          "__init__",
          [](PyStream* self, const DeviceLike& device, int32_t priority) {
            new (self) PyStream(Stream(device_of(device), priority));
          },
          "device"_a = nb::none(), nb::kw_only(), "priority"_a = 0)
      .def_static(
          "wrap",
          [](const nb::object& stream, const DeviceLike& device) -> StreamLike {
            void* native = native_handle(stream);
            const nb::object mortal = python_function("tenon._libraries", "may_be_destroyed")(
                stream, reinterpret_cast<uintptr_t>(native));
            return PyStream::make(device_of(device), native, stream, mortal.is(Py_True));
          },
          "stream"_a, "device"_a = nb::none(),
          "Makes Tenon queue on a stream of PyTorch or CuPy, or on the driver's handle.\n\n"
          "Dropping the result waits for Tenon's work on the stream.")
      .def_prop_ro("device", &PyStream::device)
      .def_prop_ro(
          "handle",
          [](const PyStream& self) {
            self.keep_in_use();
            return reinterpret_cast<uintptr_t>(self.get().get());
          },
          "The C API's `tenon_stream*`. Once it is read, a wrapped stream must outlive this "
          "object.")
      .def_prop_ro(
          "native", [](const PyStream& self) { return reinterpret_cast<uintptr_t>(self.native()); },
          "The driver's handle, such as a `CUstream`.")
      .def_prop_ro(
          "capturing",
          [](const PyStream& self) {
            const PyStream::Use use(self);
            return self.get().capturing();
          },
          "Whether Tenon is capturing a graph on it.")
      .def("wait", wait_for, "work"_a,
           "Makes later work wait for an event, or for what another stream has queued so far.")
      .def(
          "query",
          [](const PyStream& self) {
            const PyStream::Use use(self);
            return self.get().done();
          },
          "Whether all queued work has finished. Never blocks.")
      .def(
          "synchronize",
          [](const PyStream& self) {
            const PyStream::Use use(self);
            wait_and_return_loans([&] { self.get().synchronize(); });
          },
          "Waits for all queued work, and raises KernelFaultError if any met bad data.")
      .def("__enter__",
           [](const PyStream& self) -> StreamLike {
             nb::object object = nb::find(self);
             enter_scope(self.device(), object);
             return object;
           })
      .def(
          "__exit__",
          [](const PyStream& self, const nb::args&) { leave_scope(self.device(), nb::find(self)); },
          nb::sig("def __exit__(self, *error: object) -> None"))
      .def("__repr__",
           [](const PyStream& self) { return "<tenon.Stream on " + self.device().id() + ">"; });
  bind_events(module);

  const auto getter = [&](const char* name, nb::handle (*get)(Device), const char* doc) {
    module.def(
        name,
        [get](const DeviceLike& device) -> StreamLike {
          return nb::borrow(get(device_of(device)));
        },
        "device"_a = nb::none(), doc);
  };
  getter("default_stream", default_stream, "The stream that every device has.");
  getter("current_stream", current_stream, "Where this thread queues its work for a device.");
}

}  // namespace tenon::python
