// Copies and casts of tensors, on one device or between two.
#pragma once

#include "tensors.hpp"

namespace tenon::python {

// A dense tensor with the elements of `tensor`, a tenon.Tensor. Unless `copy` is set, that is
// `tensor` itself if it has the device and dtype already, dense or not.
nb::object converted(nb::handle tensor, Device device, tenon_dtype dtype, bool copy);

// `tensor` itself if it is dense, and otherwise a dense copy.
nb::object contiguous(nb::handle tensor);

// Broadcasts and casts `source` into the tenon.Tensor `target`. It may be a tensor on any device,
// an array or a number.
void assign(nb::handle target, nb::handle source);

void bind_transfers(nb::module_& module, TensorClass& type);

}  // namespace tenon::python
