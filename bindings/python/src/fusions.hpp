// The C API of fusion, with values and sizes as its numbers. tenon.fusion is the public form.
#pragma once

#include <tenon/fusion.h>

#include "numbers.hpp"
#include "operands.hpp"

namespace tenon::python {

using ValueId = tenon_fusion_value;

// A Python sequence as a pointer and a count.
struct IntList {
  IntList(const char* argument, nb::handle given) : values(integers_of(argument, given)) {
    values.reserve(1);  // To the C API a null list may mean a default.
  }
  const int64_t* data() const { return values.data(); }
  uint32_t size() const { return values.size(); }

  std::vector<int64_t> values;
};

struct PyFusion {
  // A run has let go of the GIL, and nothing may be defined beside one.
  tenon_fusion* editable() const {
    if (runs != 0) throw Error(TENON_INVALID_STATE, "another thread is running the fusion");
    return handle.get();
  }

  template <class Function, class... Args>
  ValueId define(Function function, Args... args) const {
    return detail::fetch<ValueId>(function, editable(), args...);
  }

  detail::Owned<tenon_fusion, tenon_fusion_release> handle{
      detail::fetch<tenon_fusion*>(tenon_fusion_create, 0U)};
  std::vector<tenon_dtype> input_dtypes;
  uint32_t output_count = 0;
  uint32_t runs = 0;
  bool may_fault = false;
};

// Adds the methods that run a fusion and plan a run.
void bind_fusion_runs(nb::class_<PyFusion>& type);

}  // namespace tenon::python
