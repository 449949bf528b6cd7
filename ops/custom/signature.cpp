#include "ops/custom/signature.hpp"

#include <tenon/operators.h>

#include <algorithm>
#include <tenon/cpp/op.hpp>
#include <tenon/helpers/dtype.hpp>
#include <tenon/ops/numbers.hpp>
#include <utility>

#include "ops/custom/scanner.hpp"

namespace tenon::ops::custom {
namespace {

template <class Named>
size_t index_of(const std::vector<Named>& list, const std::string& name) {
  const auto found = std::ranges::find(list, name, &Named::name);
  return found == list.end() ? kNone : static_cast<size_t>(found - list.begin());
}

// T: f16 | f32, I: i32
void read_constraints(Scanner& in, std::vector<DtypeVariable>& variables) {
  const std::string a_variable = "a dtype variable of the signature";
  do {
    const size_t index = index_of(variables, in.name(a_variable));
    if (index == kNone) in.refuse_last(a_variable);
    DtypeVariable& variable = variables[index];
    const std::string a_dtype = "a dtype that " + variable.name + " allows";
    std::vector<tenon_dtype> chosen;
    in.expect(":");
    do {
      const tenon_dtype dtype = parse_dtype(in.name(a_dtype));
      if (std::ranges::count(variable.allowed, dtype) == 0) in.refuse_last(a_dtype);
      if (std::ranges::count(chosen, dtype) == 0) chosen.push_back(dtype);
    } while (in.accept("|"));
    variable.allowed = std::move(chosen);
  } while (in.accept(","));
}

// A variable begins with a capital, so that a misspelt dtype is not taken for one.
size_t read_dtype(Scanner& in, std::vector<DtypeVariable>& variables) {
  const std::string expected = "a dtype such as f32, or a variable such as T";
  const std::string name = in.name(expected);
  if (const tenon_dtype dtype = parse_dtype(name); dtype != TENON_NO_DTYPE) {
    variables.push_back({"", {dtype}});
  } else if (name[0] < 'A' || name[0] > 'Z') {
    in.refuse_last(expected);
  } else if (const size_t known = index_of(variables, name); known != kNone) {
    return known;
  } else {
    variables.push_back({name, {kStandardDtypes.begin(), kStandardDtypes.end()}});
  }
  return variables.size() - 1;
}

Term read_axis(Scanner& in, std::vector<SizeName>& sizes) {
  if (const auto number = in.number()) return {.number = *number};
  const SizeName size = {in.name("a size"), in.accept("...")};
  const size_t known = index_of(sizes, size.name);
  if (known != kNone) {
    if (sizes[known].is_run == size.is_run) return {known};
    in.refuse_last(size.name + (size.is_run ? " as one axis" : "... as a run") + ", like before,");
  }
  if (sizes.size() == TENON_MAX_SIGNATURE_SIZES) {
    in.refuse_last("at most " + std::to_string(sizes.size()) + " names of sizes");
  }
  sizes.push_back(size);
  return {sizes.size() - 1};
}

// After the opening bracket.
std::vector<Term> read_axes(Scanner& in, std::vector<SizeName>& sizes) {
  std::vector<Term> axes;
  if (in.accept("]")) return axes;
  bool has_run = false;
  do {
    if (axes.size() == TENON_MAX_RANK)
      in.refuse("at most " + std::to_string(axes.size()) + " axes");
    const Term axis = axes.emplace_back(read_axis(in, sizes));
    if (axis.size == kNone || !sizes[axis.size].is_run) continue;
    if (std::exchange(has_run, true)) in.refuse_last("at most one run of axes in a tensor");
  } while (in.accept(","));
  in.expect("]");
  return axes;
}

// After the equals sign.
tenon_arg read_default(Scanner& in, tenon_dtype dtype) {
  if (dtype == TENON_BOOL) {
    const auto accept = [&](std::string_view word) { return in.accept_word(word); };
    const bool is_true = std::ranges::any_of(std::array{"true", "True", "1"}, accept);
    if (!is_true && std::ranges::none_of(std::array{"false", "False", "0"}, accept)) {
      in.refuse("true or false");
    }
    return {TENON_ARG_INT, TENON_FLAG_DEFAULT, {.integer = is_true ? 1 : 0}};
  }
  const std::string expected = "a default that is " + dtype_name(dtype);
  if (is_float(dtype)) {
    const auto real = in.signed_number<double>();
    if (!real) in.refuse(expected);
    return arg::real(*real);
  }
  const auto integer = in.signed_number<int64_t>();
  if (!integer) in.refuse(expected);
  if (!fits(&*integer, TENON_I64, dtype)) in.refuse_last(expected);
  return arg::integer(*integer);
}

Parameter read_parameter(Scanner& in, Signature& signature) {
  Parameter parameter;
  if (in.accept_word("out")) {
    parameter.direction = TENON_PARAM_OUT;
  } else if (in.accept_word("inout")) {
    parameter.direction = TENON_PARAM_IN | TENON_PARAM_OUT;
  }
  parameter.name = in.name("a parameter's name");
  if (index_of(signature.parameters, parameter.name) != kNone) in.refuse_last("a new name");
  in.expect(":");
  parameter.dtype = read_dtype(in, signature.dtypes);
  if (in.accept("[")) {
    parameter.axes = read_axes(in, signature.sizes);
    if (in.accept("=")) in.refuse_last("no default for a tensor");
    return parameter;
  }
  parameter.is_number = true;
  const DtypeVariable& dtype = signature.dtypes[parameter.dtype];
  if (parameter.writes()) in.refuse("the axes of an output");
  if (!dtype.name.empty() || is_half(dtype.allowed[0])) {
    in.refuse_last("bool, an integer, f32 or f64 for a number");
  }
  if (in.accept("=")) parameter.default_value = read_default(in, dtype.allowed[0]);
  return parameter;
}

}  // namespace

Signature parse_signature(const char* text) {
  Scanner in("definition.signature", text);
  Signature signature;
  signature.name = in.name("the operator's name");
  while (in.accept("::")) signature.name += "::" + in.name("the operator's name");
  in.expect("(");
  do {
    if (signature.parameters.size() == TENON_MAX_ARGS) {
      in.refuse("at most " + std::to_string(TENON_MAX_ARGS) + " parameters");
    }
    Parameter parameter = read_parameter(in, signature);
    signature.parameters.push_back(std::move(parameter));
  } while (in.accept(","));
  if (std::ranges::none_of(signature.parameters, &Parameter::writes)) {
    in.refuse("a parameter that is marked out or inout");
  }
  in.expect(")");
  if (in.accept_word("where")) read_constraints(in, signature.dtypes);
  in.expect_end();
  return signature;
}

std::vector<DtypeVariable> narrow_dtypes(const Signature& signature, const char* where) {
  std::vector<DtypeVariable> variables = signature.dtypes;
  if (where == nullptr) return variables;
  Scanner in("implementation.where", where);
  read_constraints(in, variables);
  in.expect_end();
  return variables;
}

Grid::Grid(const Signature& signature, const char* text) {
  Scanner in("implementation.grid", text);
  const auto read_factor = [&](bool divides) -> Factor {
    const std::string expected =
        divides ? "a number above 0" : "a number, or a size of the signature";
    const auto number = in.number();
    if (number && *number == 0) in.refuse_last("a number above 0");
    if (number) return {{.number = *number}, divides};
    const size_t size = index_of(signature.sizes, in.name(expected));
    if (size == kNone || divides) in.refuse_last(expected);
    return {{size}};
  };
  for (std::vector<Factor>& factors : axes_) {
    if (&factors != axes_.data() && !in.accept(",")) break;
    for (bool divides = false;;) {
      factors.push_back(read_factor(divides));
      divides = in.accept("/");
      if (!divides && !in.accept("*")) break;
    }
  }
  in.expect_end();
}

std::array<int64_t, 3> Grid::evaluate(std::span<const int64_t> sizes) const {
  std::array<int64_t, 3> grid = {1, 1, 1};
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    int64_t& blocks = grid[axis];
    for (const auto& [term, divides] : axes_[axis]) {
      const int64_t value = term.size == kNone ? term.number : sizes[term.size];
      if (divides) {
        blocks = blocks / value + (blocks % value != 0 ? 1 : 0);
      } else if (__builtin_mul_overflow(blocks, value, &blocks)) {
        throw Error(TENON_INVALID_ARGUMENT, "the grid of this call overflows");
      }
    }
  }
  return grid;
}

}  // namespace tenon::ops::custom
