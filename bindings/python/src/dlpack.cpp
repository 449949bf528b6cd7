#include "dlpack.hpp"

#include "devices.hpp"
#include "dlpack_types.hpp"
#include "guest.hpp"
#include "transfers.hpp"

namespace tenon::python {
namespace {

using Pair = Hinted<"tuple[int, int]">;
using Flag = Hinted<"bool">;

constexpr int64_t kNoWait = -1;
constexpr int64_t kCudaPerThreadStream = 2;

dl::Device device_in(const char* argument, nb::handle pair) {
  const std::vector<int64_t> numbers = integers_of(argument, pair);
  if (numbers.size() != 2 || !std::in_range<int32_t>(numbers[0]) ||
      !std::in_range<int32_t>(numbers[1])) {
    detail::refuse(argument, "a device type and an index", list_text(numbers));
  }
  return {static_cast<int32_t>(numbers[0]), static_cast<int32_t>(numbers[1])};
}

// The `device` and `copy` that both directions take.
nb::object placed(nb::handle tensor, Device device, const Flag& copy) {
  const Tensor& source = PyTensor::in(tensor)->get();
  const bool must_copy = !copy.is_none() && static_cast<bool>(nb::bool_(copy));
  if (device != source.device() && !copy.is_none() && !must_copy) {
    throw_python(PyExc_BufferError, "a tensor on " + source.device().id() + " cannot reach " +
                                        device.id() + " without a copy");
  }
  return converted(tensor, device, source.dtype(), must_copy);
}

// ---- Importing. ----

// A capsule that is refused stays unused, and so releases its tensor itself.
template <class Kind>
nb::object consume(nb::handle capsule) {
  auto* managed = static_cast<Kind*>(PyCapsule_GetPointer(capsule.ptr(), Kind::kName));
  tenon_tensor view;
  bool read_only = false;
  if constexpr (std::is_same_v<Kind, dl::Managed>) {
    view = view_from(*managed);
    read_only = (managed->flags & dl::kReadOnly) != 0;
  } else {
    view = view_from(managed->tensor);
  }
  PyCapsule_SetName(capsule.ptr(), Kind::kUsedName);
  auto loan = std::make_shared<Loan>(Loan::Receipt(managed, dl::release<Kind>), read_only);
  return PyTensor::lent(view, std::move(loan)).to_python();
}

nb::object ask_for_capsule(nb::handle array) {
  if (!offers_dlpack(array)) refuse_type("x", "an array with a __dlpack__ method", array);
  const Device device =
      device_from(device_in("__dlpack_device__", array.attr("__dlpack_device__")()));
  nb::object stream = nb::none();
  if (!is_host(device)) {
    const auto native = reinterpret_cast<int64_t>(stream_on(device).native());
    stream = nb::int_(native != 0 ? native : default_stream_number(device));
  }
  const nb::object method = array.attr("__dlpack__");
  try {
    return method("stream"_a = stream,
                  "max_version"_a = nb::make_tuple(dl::Version().major, dl::Version().minor));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return method("stream"_a = stream);  // It is older than versions.
}

// ---- Exporting. ----

// The consumer's stream as Tenon knows it, if it does. Wrapping any other for the moment is no
// use, as letting go of it would wait.
const PyStream* known_stream(Device device, int64_t number) {
  if (number == default_stream_number(device)) return &lasting_stream(device, nullptr);
  void* native = reinterpret_cast<void*>(number);
  if (const PyStream* known = PyStream::find(device, native)) return known;
  return is_pytorchs_stream(device, native) ? &lasting_stream(device, native) : nullptr;
}

// Makes the consumer's stream wait for the current one.
void hand_over(const PyTensor& tensor, nb::handle stream) {
  const Device device = tensor->device();
  const PyStream& producer = stream_on(device);
  if (producer.on_host()) {
    if (stream.is_none() || stream.equal(nb::int_(kNoWait))) return;
    detail::refuse("`stream`", "None for host memory", nb::repr(stream).c_str());
  }
  const int64_t number =
      stream.is_none() ? default_stream_number(device) : integer_of("stream", stream);
  if (number == kNoWait || producer.get().capturing()) return;
  const bool is_cuda = plugin_of(device) == "cuda";
  if (number < 0 || (is_cuda && number == 0)) {
    detail::refuse("`stream`", "a stream as DLPack numbers them", std::to_string(number));
  }
  const PyStream* consumer =
      is_cuda && number == kCudaPerThreadStream ? nullptr : known_stream(device, number);
  if (consumer == nullptr) {
    const Event done(device);
    done.record(producer.get());
    return wait_without_gil([&] { done.synchronize(); });
  }
  const nb::object kept = nb::find(*consumer);
  tensor.use_on(*consumer);
  if (consumer->native() == producer.native()) return;
  const WithoutGil unlocked;
  consumer->get().wait_for(producer.get());
}

// The consumer may call the deleter on any thread, and after Python has gone.
template <class Kind>
nb::object capsule_of(const nb::object& tensor, Kind managed) {
  managed.tensor = to_dlpack(PyTensor::in(tensor)->get().get());
  managed.context = tensor.ptr();
  managed.deleter = [](Kind* self) {
    with_gil([](void* object) { Py_DECREF(object); }, self->context);
    delete self;
  };
  auto owned = std::make_unique<Kind>(managed);
  nb::object capsule = take(PyCapsule_New(owned.get(), Kind::kName, [](PyObject* self) {
    if (PyCapsule_IsValid(self, Kind::kName) == 0) return;  // A consumer has taken it.
    dl::release<Kind>(PyCapsule_GetPointer(self, Kind::kName));
  }));
  std::ignore = owned.release();
  tensor.inc_ref();
  return capsule;
}

Anything export_tensor(Self self, const Hinted<"int">& stream, const Pair& max_version,
                       const Pair& dl_device, const Flag& copy) {
  const Device device =
      dl_device.is_none() ? self.p->get().device() : device_from(device_in("dl_device", dl_device));
  to_dlpack(device);  // Refuses before anything is copied.
  const nb::object shared = placed(self.h, device, copy);
  const PyTensor& tensor = *PyTensor::in(shared);
  // A consumer that asks for host memory has no stream on the tensor's own device.
  hand_over(tensor, device != self.p->get().device() && is_host(device) ? nb::none() : stream);
  if (!max_version.is_none() && integer_of("max_version", nb::object(max_version[0])) >= 1) {
    const uint64_t flags = (tensor.read_only() ? dl::kReadOnly : uint64_t{0}) |
                           (shared.is(self.h) ? uint64_t{0} : dl::kCopied);
    return capsule_of(shared, dl::Managed{.flags = flags});
  }
  if (tensor.read_only()) {
    throw_python(PyExc_BufferError, "a read-only tensor can be shared only through DLPack 1");
  }
  return capsule_of(shared, dl::Legacy{});
}

}  // namespace

nb::object from_dlpack(nb::handle source) {
  if (PyTensor::in(source) != nullptr) return nb::borrow(source);
  const nb::object capsule =
      PyCapsule_CheckExact(source.ptr()) ? nb::borrow(source) : ask_for_capsule(source);
  if (PyCapsule_IsValid(capsule.ptr(), dl::Managed::kName) != 0) {
    return consume<dl::Managed>(capsule);
  }
  if (PyCapsule_IsValid(capsule.ptr(), dl::Legacy::kName) != 0) return consume<dl::Legacy>(capsule);
  throw_python(PyExc_BufferError, std::string("expected a DLPack capsule that is unused, given ") +
                                      nb::repr(capsule).c_str());
}

void bind_dlpack(nb::module_& module, TensorClass& type) {
  type.def("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "Shares the memory, and makes `stream` wait for the current stream.")
      .def("__dlpack_device__", [](const PyTensor& self) -> Pair {
        const dl::Device device = to_dlpack(self->device());
        return nb::object(nb::make_tuple(device.device_type, device.device_id));
      });
  module.def(
      "from_dlpack",
      [](const Hinted<"tenon.typing.SupportsDLPack">& x, const DeviceLike& device,
         const Flag& copy) -> TensorObject {
        const nb::object tensor = from_dlpack(x);
        const Device own = PyTensor::in(tensor)->get().device();
        return placed(tensor, device.is_none() ? own : device_of(device), copy);
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A tensor that shares the memory of another library's array.\n\n"
      "The current stream waits for that library's work. It copies only for another `device`, or "
      "if `copy` is true.");
}

}  // namespace tenon::python
