// One call of an operator: Python's values as the C API's arguments, and its results as Python's.
#pragma once

#include "numbers.hpp"
#include "operators.hpp"

namespace tenon::python {

class Call {
 public:
  // `values` may be cut short, and must outlive this object.
  Call(const PyOperator& op, PyOperator::Values values);

  // Queues it, under this thread's autocast state. Gives None, the result, or a tuple of them.
  nb::object run();

  // The answers of tenon_op_accepts() and tenon_op_explain().
  bool is_accepted();
  std::string explain();

 private:
  struct GivenNumber {
    Number number;
    const Parameter* parameter;
    tenon_tensor* view;
    nb::handle array;  // Set if it came in one of rank 0.
  };

  void read_tensor(const Parameter& parameter, nb::handle value, tenon_tensor& view);
  tenon_arg read(const Parameter& parameter, nb::handle value);
  tenon_arg read_tensors(const Parameter& parameter, nb::handle value);
  tenon_arg read_integers(const Parameter& parameter, nb::handle value);
  void describe_numbers();
  void keep_arrays_that_decide();
  void fit_operands();
  void fit_to_out();
  void narrow_floats();
  bool lacks(uint32_t index) const;
  bool is_inferred(uint32_t index, const tenon_tensor& described) const;
  Args with_described_results();

  const PyOperator& op_;
  const std::vector<Parameter>& parameters_;
  PyOperator::Values values_;
  uint32_t count_;
  Operands operands_;
  tenon_arg* args_;
  const PyStream* stream_;
  std::pmr::vector<GivenNumber> numbers_{operands_.arena()};
};

}  // namespace tenon::python
