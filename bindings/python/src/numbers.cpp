#include "numbers.hpp"

#include <cmath>
#include <cstring>

#include "dlpack.hpp"
#include "dtypes.hpp"
#include "guest.hpp"
#include "operators.hpp"

namespace tenon::python {
namespace {

bool is_number(nb::handle value) { return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()); }

nb::object number_in(nb::handle value) {
  if (is_number(value)) return nb::borrow(value);
  if (value.is_none() || PyTensor::in(value) != nullptr || Framework::of(value) ||
      offers_dlpack(value) || !nb::hasattr(value.type(), "item")) {
    return {};
  }
  const nb::object item = value.attr("item")();
  return is_number(item) ? item : nb::object();
}

// Whether each integer compares with `real` as it does when both are rounded to f32.
bool compares_as_float(double real) {
  if (!(std::abs(real) < 0x1p24)) return false;
  const auto rounded = static_cast<float>(real);
  return rounded == std::trunc(rounded) ? rounded == real : std::isnormal(rounded);
}

}  // namespace

Number::Number(nb::handle value) : object_(number_in(value)) {
  if (!object_) return;
  if (PyFloat_Check(object_.ptr())) {
    dtype_ = TENON_F64;
    real_ = PyFloat_AS_DOUBLE(object_.ptr());
    return;
  }
  int overflow = 0;
  dtype_ = PyBool_Check(object_.ptr()) ? TENON_BOOL : TENON_I64;
  integer_ = PyLong_AsLongLongAndOverflow(object_.ptr(), &overflow);
  real_ = static_cast<double>(integer_);
  is_huge_ = overflow != 0;
}

Number Number::in_array(nb::handle value) {
  const bool holds_one = PyTensor::in(value) == nullptr && PyObject_CheckBuffer(value.ptr()) != 0 &&
                         offers_dlpack(value) &&
                         nb::getattr(value, "ndim", nb::none()).equal(nb::int_(0));
  return Number(holds_one ? value.attr("item")() : nb::none());
}

bool Number::plainly_fits(tenon_dtype dtype, bool exactly) const {
  if (is_huge_ || !is_standard(dtype)) return false;
  return visit_dtype(dtype, [&]<class T>(T /*zero*/) {
    if (!is_float(dtype)) {
      if (dtype_ != TENON_F64) return cast<int64_t>(cast<T>(integer_)) == integer_;
      if (exactly) return compares_as_float(real_);
      return cast<double>(cast<T>(real_)) == real_ && std::abs(real_) < 0x1p53;
    }
    const auto rounded = cast<double>(cast<T>(real_));
    if (exactly && dtype_ != TENON_F64) return rounded == real_ && std::abs(real_) < 0x1p53;
    return !std::isfinite(real_) || (std::isfinite(rounded) && (rounded != 0 || real_ == 0));
  });
}

void Number::fit(std::string_view argument, tenon_dtype dtype) {
  if (plainly_fits(dtype, false)) return;
  *this = Number(
      python_function("tenon._numbers", "stored")(to_str(argument), object_, PyDtype{dtype}));
}

void Number::fit_operand(std::string_view argument, tenon_dtype dtype, const PyOperator& op,
                         size_t place) {
  if (plainly_fits(dtype, op.compares())) return;
  *this = Number(python_function("tenon._numbers", "operand")(
      to_str(argument), object_, PyDtype{dtype}, op.op().schema().name, place));
}

void Number::store(std::string_view argument, tenon_dtype dtype, void* element) {
  fit(argument, dtype);
  if (!is_standard(dtype)) {
    const uint64_t bits = PyLong_AsUnsignedLongLongMask(object_.ptr());
    std::memcpy(element, &bits, element_bytes(dtype));  // The host is little-endian.
    return;
  }
  visit_dtype(dtype, [&]<class T>(T value) {
    value = dtype_ == TENON_F64 ? cast<T>(real_) : cast<T>(integer_);
    std::memcpy(element, &value, sizeof(value));
  });
}

void Number::describe(std::string_view argument, uint64_t& element, tenon_tensor& view) const {
  if (is_huge_) integer_of(argument, object_);  // Refuses it.
  element = dtype_ == TENON_F64 ? std::bit_cast<uint64_t>(real_) : static_cast<uint64_t>(integer_);
  view.address = &element;
  view.device = nullptr;
  view.dtype = dtype_;
  view.rank = 0;
}

}  // namespace tenon::python
