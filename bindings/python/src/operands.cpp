#include "operands.hpp"

#include "devices.hpp"
#include "dlpack.hpp"
#include "dlpack_types.hpp"
#include "numbers.hpp"
#include "scopes.hpp"

namespace tenon::python {
namespace {

// An array of a library that cannot say which stream it is on, so that only host memory is safe.
nb::object host_array(std::string_view argument, nb::handle value) {
  if (!offers_dlpack(value)) refuse_type(argument, "a tensor", value);
  if (integer_of("__dlpack_device__", nb::object(value.attr("__dlpack_device__")()[0])) != kDLCPU) {
    refuse_type(argument, "a tensor, which tenon.from_dlpack() makes of an array on a device",
                value);
  }
  return from_dlpack(value);
}

void copy_view(const tenon_tensor& from, tenon_tensor& to) {
  to.address = from.address;
  to.device = from.device;
  to.dtype = from.dtype;
  to.rank = from.rank;
  for (uint32_t axis = 0; axis < from.rank; ++axis) {
    to.shape[axis] = from.shape[axis];
    to.strides[axis] = from.strides[axis];
  }
}

}  // namespace

bool Operands::accepts(nb::handle value) {
  return PyTensor::in(value) != nullptr || PyFloat_CheckExact(value.ptr()) || Number(value) ||
         offers_dlpack(value);
}

void Operands::add_tensor(std::string_view argument, nb::handle value, bool written,
                          tenon_tensor& view) {
  const PyTensor* ours = PyTensor::in(value);
  const std::optional<Framework> framework = ours != nullptr ? std::nullopt : Framework::of(value);
  if (tensors_.empty()) framework_ = framework;
  if (framework != framework_) [[unlikely]] {
    refuse_type(argument,
                "a tensor of the same library as the others (tenon.from_dlpack() converts)", value);
  }
  nb::object object = nb::borrow(value);
  if (framework) {
    view = framework->admit(argument, value, tensors_.empty());
  } else {
    if (ours == nullptr) {
      object = host_array(argument, value);
      ours = PyTensor::in(object);
    }
    if (written) ours->require_writable(argument);
    copy_view(ours->get().get(), view);
  }
  edits_ |= written;
  tensors_.push_back({std::move(object), ours, &view, written});
}

Device Operands::device() const {
  for (const Entry& tensor : tensors_) {
    const Device device(tensor.view->device);
    if (tensor.view->rank != 0 || !is_host(device)) return device;
  }
  return tensors_.empty() ? current_device() : Device(tensors_.front().view->device);
}

const PyStream& Operands::stream(Device device) {
  if (framework_) {
    if (GraphLoans::any_collecting() && stream_on(device).get().capturing()) {
      throw Error(TENON_INVALID_STATE,
                  "tenon.capture() cannot record a call on another library's tensors: convert "
                  "them with tenon.from_dlpack(), or use that library's own graphs");
    }
    stream_ = &framework_->current_stream(device);
    use_.emplace(*stream_);
    return *stream_;
  }
  const PyStream& stream = stream_on(device);
  for (const Entry& tensor : tensors_) tensor.ours->use_on(stream);
  return stream;
}

nb::object Operands::empty(const PyStream& stream, tenon_tensor& view) const {
  if (framework_) return framework_->empty(view);
  nb::object tensor = PyTensor::empty(stream, shape_of(view), view.dtype);
  view.address = PyTensor::in(tensor)->get().address();
  return tensor;
}

void Operands::note_edits() const {
  for (const Entry& tensor : tensors_) {
    if (tensor.written && framework_) framework_->note_edit(tensor.object);
  }
}

void Operands::finish_as_guest(bool may_fault) const {
  note_edits();
  if (may_fault) stream_->expect_fault();
  if (stream_->on_host()) stream_->raise_finished_fault();
}

bool Operands::is_brief(const PyStream& stream) const {
  return stream.on_host() &&
         std::ranges::all_of(tensors_, [](const Entry& tensor) { return is_small(*tensor.view); });
}

}  // namespace tenon::python
