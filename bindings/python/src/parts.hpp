// The parts of the module that offer the others nothing, and so have no header.
#pragma once

#include "tensors.hpp"

namespace tenon::python {

void bind_runtime(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_programs(nb::module_& module);

void bind_views(TensorClass& type);
void bind_arithmetic(TensorClass& type);

}  // namespace tenon::python
