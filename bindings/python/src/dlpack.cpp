#include "dlpack.hpp"

#include "devices.hpp"
#include "dlpack_types.hpp"
#include "foreign_streams.hpp"
#include "pytorch.hpp"
#include "transfers.hpp"

namespace tenon::python {
namespace {

using Pair = Hinted<"tuple[int, int]">;
using Flag = Hinted<"bool">;

constexpr int64_t kNoWait = -1;

// A capsule holds a tensor of one of two kinds, and its consumer renames it.
template <class Kind>
constexpr bool kIsVersioned = std::is_same_v<Kind, DLManagedTensorVersioned>;
template <class Kind>
constexpr const char* kCapsuleName = kIsVersioned<Kind> ? "dltensor_versioned" : "dltensor";
template <class Kind>
constexpr const char* kUsedCapsuleName =
    kIsVersioned<Kind> ? "used_dltensor_versioned" : "used_dltensor";

DLDevice device_in(const char* argument, nb::handle pair) {
  const std::vector<int64_t> numbers = integers_of(argument, pair);
  if (numbers.size() != 2 || !std::in_range<int32_t>(numbers[0]) ||
      !std::in_range<int32_t>(numbers[1])) {
    detail::refuse(argument, "a device type and an index", list_text(numbers));
  }
  return {static_cast<DLDeviceType>(numbers[0]), static_cast<int32_t>(numbers[1])};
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

struct Imported {
  nb::object tensor;
  bool is_copy = false;  // As its producer says.
};

// A capsule that is refused stays unused, and so releases its tensor itself.
template <class Kind>
Imported consume(nb::handle capsule) {
  auto* managed = static_cast<Kind*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName<Kind>));
  tenon_tensor view;
  uint64_t flags = 0;
  if constexpr (kIsVersioned<Kind>) {
    view = view_from(*managed);
    flags = managed->flags;
  } else {
    view = view_from(managed->dl_tensor);
  }
  PyCapsule_SetName(capsule.ptr(), kUsedCapsuleName<Kind>);
  auto loan = std::make_shared<Loan>(Loan::Receipt(managed, call_deleter<Kind>),
                                     (flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0);
  return {PyTensor::lent(view, std::move(loan)).to_python(),
          (flags & DLPACK_FLAG_BITMASK_IS_COPIED) != 0};
}

Imported consume_any(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<DLManagedTensorVersioned>) != 0) {
    return consume<DLManagedTensorVersioned>(capsule);
  }
  if (PyCapsule_IsValid(capsule.ptr(), kCapsuleName<DLManagedTensor>) != 0)
    return consume<DLManagedTensor>(capsule);
  throw_python(PyExc_BufferError, std::string("expected a DLPack capsule that is unused, given ") +
                                      nb::repr(capsule).c_str());
}

// What a consumer whose memory is to be on `device` passes to __dlpack__().
nb::dict request_for(Device device) {
  nb::dict request;
  request["stream"] = nb::none();
  if (!is_host(device)) {
    const auto native = reinterpret_cast<int64_t>(stream_on(device).native());
    request["stream"] = native != 0 ? native : default_stream_number(device);
  }
  request["max_version"] = nb::make_tuple(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION);
  return request;
}

// Null if the producer refuses the request, or is older than its keywords.
nb::object try_request(nb::handle array, const nb::dict& request) {
  try {
    return array.attr("__dlpack__")(**request);
  } catch (const nb::python_error& error) {
    if (!error.matches(nb::make_tuple(nb::handle(PyExc_TypeError), nb::handle(PyExc_BufferError),
                                      nb::handle(PyExc_ValueError))))
      throw;
    return {};
  }
}

// The producer gets the first chance to move or copy. What it declines is left to the caller.
nb::object ask_for_capsule(nb::handle array, Device wanted, const Flag& copy) {
  if (!offers_dlpack(array)) {
    throw_python(python_function("tenon._errors", "NotAnArrayError").ptr(),
                 std::string("`x`: expected an array with a __dlpack__ method, given ") +
                     nb::inst_name(array).c_str());
  }
  const PyTorch* pytorch = PyTorch::of(array);
  if (pytorch != nullptr) PyTorch::require_resolved("x", array, true);
  const DLDevice theirs = device_in("__dlpack_device__", array.attr("__dlpack_device__")());
  // The host is the one other device that the standard has producers reach.
  if (wanted != Device() && (is_host(wanted) || !can_reach(theirs))) {
    nb::dict request = request_for(device_from({kDLCPU, 0}));
    request["dl_device"] = nb::make_tuple(int32_t{kDLCPU}, 0);
    request["copy"] = copy;
    if (nb::object capsule = try_request(array, request)) return capsule;
  }
  const Device own = device_from(theirs);
  // PyTorch copies on a GPU only after it has ordered the streams, so nothing would wait for that.
  if (!copy.is_none() && (wanted == Device() || wanted == own) &&
      (pytorch == nullptr || is_host(own))) {
    nb::dict request = request_for(own);
    request["copy"] = copy;
    if (nb::object capsule = try_request(array, request)) return capsule;
  }
  const nb::dict request = request_for(own);
  try {
    return array.attr("__dlpack__")(**request);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return array.attr("__dlpack__")("stream"_a = request["stream"]);  // It is older than versions.
}

// `wanted` may be Device(), for wherever the array is.
nb::object import_array(nb::handle source, Device wanted, const Flag& copy) {
  Imported imported{nb::borrow(source)};
  if (PyTensor::in(source) == nullptr) {
    imported =
        consume_any(PyCapsule_CheckExact(source.ptr()) ? nb::borrow(source)
                                                       : ask_for_capsule(source, wanted, copy));
  }
  if (imported.is_copy && copy.is(Py_False)) {
    throw_python(PyExc_BufferError, "the array cannot be shared without a copy");
  }
  const PyTensor& tensor = *PyTensor::in(imported.tensor);
  const bool is_copied = imported.is_copy && !tensor.read_only();
  return placed(imported.tensor, wanted == Device() ? tensor->device() : wanted,
                is_copied ? Flag(nb::none()) : copy);
}

// ---- Exporting. ----

// Makes the consumer's stream wait for the current one.
Consumer hand_over(const PyTensor& tensor, nb::handle stream) {
  const Device device = tensor->device();
  const PyStream& producer = stream_on(device);
  if (producer.on_host()) {
    if (stream.is_none() || stream.equal(nb::int_(kNoWait))) return {};
    detail::refuse("`stream`", "None for host memory", nb::repr(stream).c_str());
  }
  const int64_t number =
      stream.is_none() ? default_stream_number(device) : integer_of("stream", stream);
  if (number == kNoWait || producer.get().capturing()) return {};
  if (number < 0 || (plugin_of(device) == "cuda" && number == 0)) {
    detail::refuse("`stream`", "a stream as DLPack numbers them", std::to_string(number));
  }
  Consumer consumer(device, number);
  if (const PyStream* theirs = consumer.stream()) {
    const PyStream::Use use(*theirs);
    tensor.use_on(*theirs);
    if (theirs->native() != producer.native()) {
      wait_without_gil([&] { theirs->get().wait_for(producer.get()); });
    }
  } else {
    const Event done(device);
    done.record(producer.get());
    wait_without_gil([&] { done.synchronize(); });
  }
  return consumer;
}

template <class Kind>
struct Exported {
  Kind managed;
  nb::object tensor;
  Consumer consumer;
};

// The consumer may call the deleter on any thread, and after Python has gone.
template <class Kind>
nb::object capsule_of(const nb::object& tensor, Consumer consumer, Kind managed) {
  auto owned =
      std::make_unique<Exported<Kind>>(Exported<Kind>{managed, tensor, std::move(consumer)});
  owned->managed.dl_tensor = to_dlpack(PyTensor::in(tensor)->get().get());
  owned->managed.manager_ctx = owned.get();
  owned->managed.deleter = [](Kind* self) {
    with_gil(
        [](void* context) {
          const std::unique_ptr<Exported<Kind>> ended(static_cast<Exported<Kind>*>(context));
          ended->consumer.release(ended->tensor);
        },
        self->manager_ctx);
  };
  nb::object capsule = take(PyCapsule_New(&owned->managed, kCapsuleName<Kind>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kCapsuleName<Kind>) == 0) return;  // A consumer has taken it.
    call_deleter<Kind>(PyCapsule_GetPointer(self, kCapsuleName<Kind>));
  }));
  std::ignore = owned.release();
  return capsule;
}

// Tenon's tensors are never in pinned or managed memory, so a request for those is refused.
Device requested_device(nb::handle dl_device) {
  const DLDevice asked = device_in("dl_device", dl_device);
  const Device device = device_from(asked);
  const DLDevice given = to_dlpack(device);
  if (given.device_type == asked.device_type && given.device_id == asked.device_id) return device;
  throw_python(PyExc_BufferError, std::string("Tenon cannot place a tensor on DLPack's device ") +
                                      nb::repr(dl_device).c_str());
}

Anything export_tensor(Self self, const Hinted<"int">& stream, const Pair& max_version,
                       const Pair& dl_device, const Flag& copy) {
  const Device device = dl_device.is_none() ? self.p->get().device() : requested_device(dl_device);
  to_dlpack(device);  // Refuses before anything is copied.
  const nb::object shared = placed(self.h, device, copy);
  const PyTensor& tensor = *PyTensor::in(shared);
  // A consumer that asks for host memory has no stream on the tensor's own device.
  Consumer consumer =
      hand_over(tensor, device != self.p->get().device() && is_host(device) ? nb::none() : stream);
  if (!max_version.is_none() && integer_of("max_version", nb::object(max_version[0])) >= 1) {
    const uint64_t flags = (tensor.read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : uint64_t{0}) |
                           (shared.is(self.h) ? uint64_t{0} : DLPACK_FLAG_BITMASK_IS_COPIED);
    return capsule_of(shared, std::move(consumer),
                      DLManagedTensorVersioned{
                          .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION}, .flags = flags});
  }
  if (tensor.read_only()) {
    throw_python(PyExc_BufferError, "a read-only tensor can be shared only through DLPack 1");
  }
  return capsule_of(shared, std::move(consumer), DLManagedTensor{});
}

}  // namespace

nb::object from_dlpack(nb::handle source) {
  return import_array(source, Device(), Flag(nb::none()));
}

void bind_dlpack(nb::module_& module, TensorClass& type) {
  type.def("__dlpack__", export_tensor, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none(),
           "Shares the memory, and makes `stream` wait for the current stream.")
      .def("__dlpack_device__", [](const PyTensor& self) -> Pair {
        const DLDevice device = to_dlpack(self->device());
        return nb::object(nb::make_tuple(int32_t{device.device_type}, device.device_id));
      });
  module.def(
      "from_dlpack",
      [](const Hinted<"tenon.typing.SupportsDLPack">& x, const DeviceLike& device,
         const Flag& copy) -> TensorObject {
        const Flag flag = copy.is_none() ? copy : Flag(nb::bool_(copy));
        return import_array(x, device.is_none() ? Device() : device_of(device), flag);
      },
      "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "A tensor that shares the memory of another library's array.\n\n"
      "The current stream waits for that library's work. It copies only for another `device`, or "
      "if `copy` is true.");
}

}  // namespace tenon::python
