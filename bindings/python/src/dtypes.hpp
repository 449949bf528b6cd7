// tenon.DType.
#pragma once

#include "common.hpp"

namespace tenon::python {

struct PyDtype {
  tenon_dtype code;
};

using DtypeLike = Hinted<"tenon.typing.DTypeLike">;

// From a DType, a name, or another library's dtype. None gives `otherwise`.
tenon_dtype dtype_of(nb::handle value, tenon_dtype otherwise = TENON_NO_DTYPE);

void bind_dtypes(nb::module_& module);

}  // namespace tenon::python
