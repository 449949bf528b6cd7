// Python's DLPack protocol, both ways.
#pragma once

#include "tensors.hpp"

namespace tenon::python {

inline bool offers_dlpack(nb::handle value) { return nb::hasattr(value.type(), "__dlpack__"); }

// A tenon.Tensor that shares the memory of an array or a capsule. The array's owner makes the
// current stream wait for its work.
nb::object from_dlpack(nb::handle source);

void bind_dlpack(nb::module_& module, TensorClass& type);

}  // namespace tenon::python
