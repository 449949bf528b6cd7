// What PyTorch's tensors have beyond DLPack's terms: autograd, lazy views and tracers.
#pragma once

#include <map>
#include <tuple>

#include "streams.hpp"

namespace tenon::python {

class PyTorch {
 public:
  // Null unless `value` is one of its tensors.
  static const PyTorch* of(nb::handle value);

  // The devices of tenon.torch. DLPack tells only their indices, and nothing of their streams.
  static void set_devices(const nb::typed<nb::list, Device>& devices);
  static bool is_on_tenon(nb::handle tensor);
  static tenon_device* device_at(int32_t index);
  static const PyStream& current_stream(Device device);

  // Refuses a tensor whose memory does not hold its values.
  static void require_resolved(std::string_view argument, nb::handle tensor, bool may_be_complex);

  // Refuses a tensor on which a call would lose a derivative.
  void require_untracked(std::string_view argument, nb::handle tensor) const;
  // Refuses a call that would be left out of a trace.
  void require_no_tracer(std::string_view argument) const;

  // Tells autograd, which then refuses to use what it had saved of the tensor.
  void note_edit(nb::handle tensor) const { increment_version_(nb::make_tuple(tensor)); }

  // A tensor as `view` describes it. Unlike one that came through DLPack, its memory is known to
  // PyTorch's allocator, and so to record_stream().
  nb::object empty(const tenon_tensor& view, bool on_tenon) const;

 private:
  explicit PyTorch(nb::handle torch);

  nb::object torch_;
  nb::object tensor_type_;
  nb::object empty_;
  nb::object increment_version_;
  nb::object is_tracing_;
  nb::object count_dispatch_modes_;
  nb::object forward_ad_;
  // By device and dtype, the keywords of torch.empty().
  mutable std::map<std::tuple<tenon_device*, bool, tenon_dtype>, nb::object> options_;
};

}  // namespace tenon::python
