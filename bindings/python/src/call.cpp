#include "call.hpp"

#include "dtypes.hpp"

namespace tenon::python {

Call::Call(const PyOperator& op, PyOperator::Values values)
    : op_(op),
      parameters_(op.parameters()),
      values_(values),
      count_(parameters_.size()),
      args_(operands_.room<tenon_arg>(count_)) {
  for (uint32_t i = 0; i < count_; ++i) {
    const Parameter& parameter = parameters_[i];
    nb::handle value = i < values.size() ? values[i] : nb::handle();
    if (!value || value.is_none()) {
      if (!parameter.fallback) op.refuse_call("needs `" + parameter.name + "`");
      // The core supplies the other defaults. A number must first get the dtype that Python's do.
      value = parameter.kind == TENON_ARG_TENSOR ? parameter.fallback.ptr() : Py_None;
    }
    args_[i] = value.is_none() ? arg::none() : read(parameter, value);
  }
  if (!numbers_.empty()) describe_numbers();
  stream_ = &operands_.stream(operands_.device());
}

void Call::read_tensor(const Parameter& parameter, nb::handle value, tenon_tensor& view) {
  if (parameter.has(TENON_PARAM_HOST_SCALAR) && PyTensor::in(value) == nullptr) {
    Number number(value);
    const bool in_array = !number && (op_.is_pointwise() || op_.stores_numbers());
    if (in_array) number = Number::in_array(value);
    if (number) {
      view.device = nullptr;  // The rest follows once every tensor is known.
      numbers_.push_back({std::move(number), &parameter, &view, in_array ? value : nb::handle()});
      return;
    }
  }
  operands_.add_tensor(parameter.name, value, parameter.has(TENON_PARAM_OUT), view);
}

tenon_arg Call::read(const Parameter& parameter, nb::handle value) {
  switch (parameter.kind) {
    case TENON_ARG_TENSOR: {
      tenon_tensor& view = *operands_.room<tenon_tensor>(1);
      read_tensor(parameter, value, view);
      return arg::tensor(view);
    }
    case TENON_ARG_TENSORS: return read_tensors(parameter, value);
    case TENON_ARG_INT: return arg::integer(integer_of(parameter.name, value));
    case TENON_ARG_INTS: return read_integers(parameter, value);
    case TENON_ARG_FLOAT: return arg::real(real_of(parameter.name, value));
    case TENON_ARG_DTYPE: return arg::dtype(dtype_of(value));
    default: {
      const std::string text = string_of(parameter.name, value);
      char* kept = operands_.room<char>(text.size() + 1);
      return arg::text({kept, text.copy(kept, text.size())});
    }
  }
}

tenon_arg Call::read_tensors(const Parameter& parameter, nb::handle value) {
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value)) {
    refuse_type(parameter.name, "a list of tensors", value);
  }
  const size_t count = nb::len(value);
  if (count > TENON_MAX_LIST) {
    detail::refuse(("`" + parameter.name + "`").c_str(),
                   "at most " + std::to_string(TENON_MAX_LIST) + " tensors", std::to_string(count));
  }
  auto* views = operands_.room<tenon_tensor>(count + 1);
  for (size_t i = 0; i < count; ++i) read_tensor(parameter, nb::object(value[i]), views[i]);
  return arg::tensors({views, count});
}

tenon_arg Call::read_integers(const Parameter& parameter, nb::handle value) {
  const std::vector<int64_t> integers = integers_of(parameter.name, value);
  auto* kept = operands_.room<int64_t>(integers.size() + 1);
  std::ranges::copy(integers, kept);
  return arg::integers({kept, integers.size()});
}

void Call::describe_numbers() {
  if (op_.is_pointwise()) {
    keep_arrays_that_decide();
    fit_operands();
  } else if (op_.stores_numbers() && args_[0].kind == TENON_ARG_TENSOR) {
    fit_to_out();
  }
  for (auto& [number, parameter, view, array] : numbers_) {
    number.describe(parameter->name, *operands_.room<uint64_t>(1), *view);
  }
  if (op_.is_pointwise()) narrow_floats();
}

// An array of rank 0 is a number only where its dtype gives way to that of a tensor with axes.
void Call::keep_arrays_that_decide() {
  std::erase_if(numbers_, [&](const GivenNumber& given) {
    if (!given.array) return false;
    for (uint32_t i = 0; i < count_; ++i) {
      if (parameters_[i].is_result || args_[i].kind != TENON_ARG_TENSOR) continue;
      const tenon_tensor& other = *args_[i].as.tensor;
      if (other.device != nullptr && other.rank > 0 &&
          category(other.dtype) >= category(given.number.dtype())) {
        return false;
      }
    }
    operands_.add_tensor(given.parameter->name, given.array, false, *given.view);
    return true;
  });
}

void Call::fit_operands() {
  std::pmr::vector<const tenon_tensor*> tensors(count_, operands_.arena());
  for (uint32_t i = 0; i < count_; ++i) {
    const bool is_input = !parameters_[i].is_result && args_[i].kind == TENON_ARG_TENSOR;
    tensors[i] = is_input && args_[i].as.tensor->device != nullptr ? args_[i].as.tensor : nullptr;
  }
  tenon_dtype dtype = promote(tensors);
  if (dtype != TENON_NO_DTYPE && !is_standard(dtype)) return;  // The core refuses it.
  if (dtype == TENON_NO_DTYPE || !op_.compares()) {
    if (dtype == TENON_NO_DTYPE) dtype = TENON_BOOL;
    for (const GivenNumber& given : numbers_) {
      const tenon_dtype own = given.number.dtype();
      if (category(own) > category(dtype)) dtype = own == TENON_F64 ? tenon_dtype{TENON_F32} : own;
    }
  }
  for (auto& [number, parameter, view, array] : numbers_) {
    number.fit_operand(parameter->name, dtype, op_, parameter - parameters_.data() - 1);
  }
}

void Call::fit_to_out() {
  const tenon_tensor& out = *args_[0].as.tensor;
  if (!is_standard(out.dtype)) return;  // The core refuses it.
  tenon_dtype dtype = out.dtype;
  if (std::string_view(op_.op().schema().name) == "arange") {
    // A tensor's value is not known, and counts as 0.
    std::array<nb::object, 2> terms = {nb::int_(0), nb::int_(0)};
    for (const GivenNumber& given : numbers_) {
      terms.at(given.parameter - &parameters_[1]) = nb::borrow(given.number.object());
    }
    const int64_t count = numbers_.size() == terms.size() ? element_count(out) : 1;
    python_function("tenon._numbers", "check_range")(terms[0], terms[1], count, PyDtype{dtype});
    dtype = promote(dtype, is_float(dtype) ? TENON_F32 : TENON_I64);  // What it computes in.
  }
  for (GivenNumber& given : numbers_) given.number.fit(given.parameter->name, dtype);
}

// A Python float travels as an f64, which widens no float tensor. With none to give way to, it is
// an f32, as in PyTorch.
void Call::narrow_floats() {
  const auto is_float_of = [](const tenon_arg& arg, bool number) {
    return arg.kind == TENON_ARG_TENSOR && is_float(arg.as.tensor->dtype) &&
           (arg.as.tensor->device == nullptr) == number;
  };
  for (uint32_t i = 0; i < count_; ++i) {
    if (!parameters_[i].is_result && is_float_of(args_[i], false)) return;
  }
  for (uint32_t i = 0; i < count_; ++i) {
    if (!is_float_of(args_[i], true)) continue;
    auto& number = *const_cast<tenon_tensor*>(args_[i].as.tensor);  // It is in `operands_`.
    const auto real = load_as<double>(number.address, number.dtype);
    number.address = new (operands_.room<float>(1)) float(static_cast<float>(real));
    number.dtype = TENON_F32;
  }
}

bool Call::lacks(uint32_t index) const {
  return parameters_[index].is_result && args_[index].kind == TENON_ARG_NONE;
}

bool Call::is_inferred(uint32_t index, const tenon_tensor& described) const {
  if (described.dtype != TENON_NO_DTYPE) return true;
  if (parameters_[index].has(TENON_PARAM_OPTIONAL)) return false;
  op_.refuse_call("needs `" + parameters_[index].name +
                  "`, whose shape does not follow from the inputs");
}

nb::object Call::run() {
  tenon_stream* stream = stream_->get().get();
  tenon_tensor* described = nullptr;
  nb::object first = nb::none();
  nb::object all;  // A list, from the second result on.
  bool is_brief = operands_.is_brief(*stream_);
  uint32_t results = 0;
  for (uint32_t i = 0; i < count_; ++i) {
    if (!parameters_[i].is_result) continue;
    nb::object result = lacks(i) ? nb::none() : nb::borrow(values_[i]);
    if (lacks(i) && described == nullptr) {
      described = operands_.room<tenon_tensor>(count_);
      check(tenon_op_infer_autocast(op_.op().get(), stream, args_, count_, described));
    }
    if (lacks(i) && is_inferred(i, described[i])) {
      result = operands_.empty(*stream_, described[i]);
      args_[i] = arg::tensor(described[i]);
      is_brief &= Operands::is_small(described[i]);
    }
    if (results++ == 0) {
      first = std::move(result);
      continue;
    }
    if (!all) all = take(Py_BuildValue("[O]", first.ptr()));
    nb::borrow<nb::list>(all).append(result);
  }
  operands_.run(op_.may_fault(), [&] {
    const WithoutGil unlocked(!is_brief);
    check(tenon_op_call_autocast(op_.op().get(), stream, args_, count_));
  });
  return all ? nb::tuple(all) : first;
}

// The results that the caller did not give have no memory.
Args Call::with_described_results() {
  auto* described = operands_.room<tenon_tensor>(count_);
  check(tenon_op_infer(op_.op().get(), stream_->device().get(), args_, count_, described));
  for (uint32_t i = 0; i < count_; ++i) {
    if (lacks(i) && is_inferred(i, described[i])) args_[i] = arg::tensor(described[i]);
  }
  return {args_, count_};
}

bool Call::is_accepted() {
  const Args args = with_described_results();
  const Device device = stream_->device();
  return wait_without_gil([&] { return op_.op().accepts(device, args); });
}

std::string Call::explain() {
  const Args args = with_described_results();
  const Device device = stream_->device();
  return wait_without_gil([&] { return op_.op().explain(device, args); });
}

}  // namespace tenon::python
