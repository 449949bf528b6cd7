// Operators that a plugin defines under ATen's names.
#pragma once

#include <ATen/core/function_schema.h>

#include <optional>
#include <span>
#include <vector>

#include "operands.hpp"

namespace tenon::bridge {

// Runs the Tenon operator "aten::NAME.OVERLOAD", or else "aten::NAME", and gives what the ATen
// operator returns. It gives nothing if there is no such operator, and declines if that one does.
//
// The second name serves the in-place and `out` forms too. Inputs are matched by name, and an
// argument that matches none must have its default value. The outputs are the results, in order,
// with the shapes that the schema infers.
std::optional<std::vector<Tensor>> run_plugin_operator(const c10::FunctionSchema& schema,
                                                       std::span<const IValue> args);

}  // namespace tenon::bridge
