// The parts of the module that offer the others nothing, and so have no header.
#pragma once

#include "operators.hpp"

namespace tenon::python {

void bind_runtime(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_programs(nb::module_& module);
void bind_fusions(nb::module_& module);
void bind_definitions(nb::module_& module, nb::class_<PyOperator>& type);

void bind_views(TensorClass& type);
void bind_arithmetic(TensorClass& type);

}  // namespace tenon::python
