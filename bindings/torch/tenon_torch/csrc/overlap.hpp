// Which elements of tensors share memory. An answer of "may" errs on the side of yes.
#pragma once

#include <c10/util/FunctionRef.h>

#include "operands.hpp"

namespace tenon::bridge {

bool same_view(const Tensor& a, const Tensor& b);

// For two tensors of one storage.
bool may_overlap(const Tensor& a, const Tensor& b);

// Tenon's operators refuse to write such a tensor.
bool may_overlap_itself(const Tensor& tensor);

// The view of `tensor` that has one element on each axis along which `model` is expanded.
Tensor unexpanded(const Tensor& tensor, const Tensor& model);

// Cuts `to` into slices that are clear of themselves, and `from`, which has its sizes, alike.
void for_each_clear_slice(const Tensor& to, const Tensor& from,
                          c10::function_ref<void(const Tensor& to, const Tensor& from)> visit);

}  // namespace tenon::bridge
