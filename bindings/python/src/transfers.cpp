#include "transfers.hpp"

#include "devices.hpp"
#include "dlpack.hpp"
#include "dtypes.hpp"
#include "numbers.hpp"
#include "operators.hpp"

namespace tenon::python {
namespace {

const PyTensor& held(nb::handle tensor) { return *PyTensor::in(tensor); }

void refuse_capturing(const PyStream& stream, const char* action) {
  if (!stream.get().capturing()) return;
  throw Error(TENON_INVALID_STATE, std::string("cannot ") + action +
                                       " while the current stream of " + stream.device().id() +
                                       " is capturing a graph");
}

// Has read `from`, which is on the host, when it returns. So a graph keeps the present values.
void upload(const PyTensor& to, const void* from) {
  const PyStream& stream = stream_on(to->device());
  to.use_on(stream);
  wait_without_gil([&] { stream.get().upload(to->address(), from, to->bytes()); });
}

// Between two devices. Both tensors are dense, and alike in shape and dtype. The copy comes after
// the work on the current stream of each, and before their later work.
void move_bytes(const PyTensor& to, const PyTensor& from) {
  const PyStream& writer = stream_on(to->device());
  const PyStream& reader = stream_on(from->device());
  refuse_capturing(reader, "copy a tensor to another device");
  if (reader.on_host()) {
    reader.get().synchronize();  // Reports a kernel's fault before its result leaves the host.
    return upload(to, from->address());
  }
  refuse_capturing(writer, "copy a tensor from another device");
  to.use_on(writer);
  from.use_on(reader);
  wait_and_return_loans([&] {
    if (writer.on_host()) {
      reader.get().download(to->address(), from->address(), to->bytes());
      return reader.get().synchronize();  // Reports a kernel's fault before its result is seen.
    }
    writer.get().wait_for(reader.get());
    writer.get().copy(to->device(), to->address(), from->device(), from->address(), to->bytes());
    reader.get().wait_for(writer.get());
  });
}

void require_dense_on_host(const PyTensor& values) {
  if (is_host(values->device()) && values->is_dense()) return;
  detail::refuse("`values`", "a dense tensor on the host", "another");
}

// A new tensor with the bytes of `values`.
TensorObject uploaded(const PyTensor& values, const ShapeLike& shape, PyDtype dtype,
                      Device device) {
  require_dense_on_host(values);
  nb::object result = PyTensor::empty(stream_on(device), integers_of("shape", shape), dtype.code);
  if (held(result)->bytes() != values->bytes()) {
    detail::refuse("`values`", std::to_string(held(result)->bytes()) + " bytes",
                   std::to_string(values->bytes()));
  }
  upload(held(result), values->address());
  return result;
}

nb::bytes bytes_of(const PyTensor& values) {
  require_dense_on_host(values);
  return nb::bytes(values->address(), values->bytes());
}

void clear(const PyTensor& tensor) {
  if (!tensor->is_dense()) detail::refuse("`tensor`", "a dense one", "another");
  const PyStream& stream = stream_on(tensor->device());
  const WithoutGil unlocked;
  stream.get().fill(tensor->address(), 0, tensor->bytes());
}

}  // namespace

nb::object converted(nb::handle tensor, Device device, tenon_dtype dtype, bool copy) {
  const Tensor& source = held(tensor).get();
  if (!copy && source.device() == device && source.dtype() == dtype) return nb::borrow(tensor);
  if (source.device() != device && source.dtype() != dtype) {
    // The host casts where it is one of the two, as it computes on every dtype.
    const bool cast_first = !is_host(device);
    const nb::object between = converted(tensor, cast_first ? source.device() : device,
                                         cast_first ? dtype : source.dtype(), false);
    return converted(between, device, dtype, false);
  }
  nb::object result = PyTensor::empty(stream_on(device), source.shape(), dtype);
  assign(result, tensor);
  return result;
}

nb::object contiguous(nb::handle tensor) {
  const Tensor& source = held(tensor).get();
  return converted(tensor, source.device(), source.dtype(), !source.is_dense());
}

void assign(nb::handle target, nb::handle source) {
  static const StandardOperator copy("copy");
  const bool is_array =
      PyTensor::in(source) == nullptr && offers_dlpack(source) && !Number::in_array(source);
  const nb::object given = is_array ? from_dlpack(source) : nb::borrow(source);
  const PyTensor& to = held(target);
  const PyTensor* from = PyTensor::in(given);
  to.require_writable("out");
  if (from == nullptr) {
    copy({given}, target);
    return;
  }
  const Tensor& in = from->get();
  const bool alike = to->is_dense() && in.shape() == to->shape() && in.dtype() == to->dtype();
  if (in.device() != to->device()) {
    if (alike) return move_bytes(to, held(contiguous(given)));
    return assign(target, converted(given, to->device(), to->dtype(), false));
  }
  // Every device can copy bytes, also one that has no kernels.
  const auto distance = std::abs(reinterpret_cast<intptr_t>(to->address()) -
                                 reinterpret_cast<intptr_t>(in.address()));
  if (!alike || !in.is_dense() || std::cmp_less(distance, in.bytes())) {
    copy({given}, target);
    return;
  }
  const PyStream& stream = stream_on(to->device());
  to.use_on(stream);
  from->use_on(stream);
  const WithoutGil unlocked;
  stream.get().copy(to->device(), to->address(), in.device(), in.address(), in.bytes());
}

void bind_transfers(nb::module_& module, TensorClass& type) {
  type.def(
          "to",
          [](Self self, const Hinted<"tenon.typing.DeviceLike | tenon._core.DType">& target,
             const DtypeLike& dtype, bool copy) -> TensorObject {
            const Tensor& tensor = self.p->get();
            const bool is_dtype = dtype.is_none() && nb::isinstance<PyDtype>(target);
            const Device device =
                is_dtype || target.is_none() ? tensor.device() : device_of(target);
            return converted(
                self.h, device,
                dtype_of(is_dtype ? nb::handle(target) : nb::handle(dtype), tensor.dtype()), copy);
          },
          "device"_a = nb::none(), "dtype"_a = nb::none(), nb::kw_only(), "copy"_a = false,
          "On another device, or of another dtype. It is the same tensor if nothing changes.\n\n"
          "The copy is ordered on the current streams of both. One to the host waits.")
      .def(
          "astype",
          [](Self self, const DtypeLike& dtype) -> TensorObject {
            const Tensor& tensor = self.p->get();
            return converted(self.h, tensor.device(), dtype_of(dtype, tensor.dtype()), false);
          },
          "dtype"_a, "Cast to another dtype. It is the same tensor if nothing changes.")
      .def(
          "copy",
          [](Self self) -> TensorObject {
            return converted(self.h, self.p->get().device(), self.p->get().dtype(), true);
          },
          "A dense copy.")
      .def(
          "contiguous", [](Self self) -> TensorObject { return contiguous(self.h); },
          "Itself if it is dense and row-major, and otherwise a copy that is.");
  module.def("upload", uploaded, "values"_a, "shape"_a, "dtype"_a, "device"_a);
  module.def("bytes_of", bytes_of, "values"_a);
  module.def("clear", clear, "tensor"_a);
}

}  // namespace tenon::python
