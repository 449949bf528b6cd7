// Python's numbers as host scalars. Those that a dtype plainly holds are passed as they are, and
// package/_numbers.py has the rules for all others.
#pragma once

#include "common.hpp"

namespace tenon::python {

class PyOperator;

// A bool, int or float of Python's.
class Number {
 public:
  // From one of those, or from a scalar such as numpy.float32(1). It is false for anything else.
  explicit Number(nb::handle value);
  // The same for what a NumPy array of rank 0 holds.
  static Number in_array(nb::handle value);
  explicit operator bool() const { return object_.is_valid(); }
  nb::handle object() const { return object_; }

  // bool, i64 or f64.
  tenon_dtype dtype() const { return dtype_; }

  // Makes it one that a cast to `dtype` only rounds, or raises OverflowError.
  void fit(std::string_view argument, tenon_dtype dtype);
  // Makes it one that gives the right result as input `place` of a pointwise operator, or raises.
  // `dtype` is the promoted one, or if the operator compares that of the other input.
  void fit_operand(std::string_view argument, tenon_dtype dtype, const PyOperator& op,
                   size_t place);

  // Writes it as an element of `dtype`, which is standard or unsigned, once it fits.
  void store(std::string_view argument, tenon_dtype dtype, void* element);

  // Describes it as a host scalar of dtype(), which `element` is to hold.
  void describe(std::string_view argument, uint64_t& element, tenon_tensor& view) const;

 private:
  bool plainly_fits(tenon_dtype dtype, bool exactly) const;

  nb::object object_;
  tenon_dtype dtype_ = TENON_NO_DTYPE;
  bool is_huge_ = false;  // An integer beyond i64.
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace tenon::python
