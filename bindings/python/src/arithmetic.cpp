// Python's operators on tensors, and the reductions as methods.
#include <cmath>

#include "dlpack.hpp"
#include "operands.hpp"
#include "operators.hpp"
#include "parts.hpp"

namespace tenon::python {
namespace {

struct Symbol {
  const char* method;  // "add" stands for __add__.
  const char* op;
};

constexpr Symbol kUnarySymbols[] = {{"neg", "neg"}, {"abs", "abs"}, {"invert", "bitwise_not"}};
constexpr Symbol kComparisons[] = {{"eq", "eq"}, {"ne", "ne"}, {"lt", "lt"},
                                   {"le", "le"}, {"gt", "gt"}, {"ge", "ge"}};
constexpr Symbol kBinarySymbols[] = {
    {"add", "add"},         {"sub", "sub"},         {"mul", "mul"},
    {"truediv", "div"},     {"mod", "remainder"},   {"floordiv", "floor_divide"},
    {"pow", "pow"},         {"and", "bitwise_and"}, {"or", "bitwise_or"},
    {"xor", "bitwise_xor"},
};

enum class Form { kPlain, kReflected, kInPlace };

// Most of the time of `x + y` on small tensors would go to reading arguments and inferring the
// result. For two tensors that are alike, or floats and a number that any float dtype holds, the
// shape is theirs, and the dtype as it was last time.
class BinaryOperator {
 public:
  explicit BinaryOperator(const char* name) : general_(name) {}

  nb::object operator()(nb::handle left, nb::handle right, nb::handle out = {}) const {
    const PyTensor* a = PyTensor::in(left);
    const PyTensor* b = PyTensor::in(right);
    const PyTensor* model = a != nullptr ? a : b;
    if (out || model == nullptr ||
        !(a != nullptr && b != nullptr
              ? same_type_and_device(a->get(), b->get())
              : fits_without_promotion(a != nullptr ? right : left, model->get()))) {
      return general_({left, right}, out);
    }
    if (model->get().dtype() == operand_dtype_) return run(*model, left, right);
    nb::object result = general_({left, right});
    if (general_.get().op().schema().autocast == TENON_AUTOCAST_UNTOUCHED) {
      operand_dtype_ = model->get().dtype();
      result_dtype_ = PyTensor::in(result)->get().dtype();
    }
    return result;
  }

 private:
  static bool same_type_and_device(const Tensor& a, const Tensor& b) {
    return a.device() == b.device() && a.dtype() == b.dtype() && a.shape() == b.shape();
  }

  static bool fits_without_promotion(nb::handle number, const Tensor& tensor) {
    if (!PyFloat_CheckExact(number.ptr()) || !is_float(tensor.dtype()) || tensor.rank() == 0) {
      return false;
    }
    const double size = std::abs(PyFloat_AS_DOUBLE(number.ptr()));
    return size == 0 || (size >= 0x1p-24 && size <= 65504);  // The range of f16.
  }

  nb::object run(const PyTensor& model, nb::handle left, nb::handle right) const {
    const PyStream& stream = stream_on(model->device());
    double real = 0;
    tenon_tensor scalar;
    const auto operand = [&](nb::handle value) {
      if (const PyTensor* tensor = PyTensor::in(value)) {
        tensor->use_on(stream);
        return arg::tensor(tensor->get());
      }
      real = PyFloat_AS_DOUBLE(value.ptr());
      scalar = {.address = &real, .dtype = TENON_F64};
      return arg::tensor(scalar);
    };
    const tenon_arg a = operand(left);
    const tenon_arg b = operand(right);
    nb::object result = PyTensor::empty(stream, model->shape(), result_dtype_);
    const Tensor& out = nb::inst_ptr<PyTensor>(result)->get();
    const Op op = general_.get().op();
    repeat_if_interrupted([&] {
      const WithoutGil unlocked(!stream.on_host() || !Operands::is_small(out.get()));
      op.call(stream.get(), {arg::tensor(out), a, b});
    });
    return result;
  }

  StandardOperator general_;
  mutable tenon_dtype operand_dtype_ = TENON_NO_DTYPE;
  mutable tenon_dtype result_dtype_ = TENON_NO_DTYPE;
};

void bind_binary(TensorClass& type, const std::string& method, const char* op, Form form) {
  const std::string signature =
      "def " + method + "(self, other: tenon.typing.Operand, /) -> Tensor";
  type.def(
      method.c_str(),
      [apply = BinaryOperator(op), form](nb::handle self, nb::handle other) -> nb::object {
        if (!Operands::accepts(other)) return nb::not_implemented();
        if (form == Form::kReflected) return apply(other, self);
        return apply(self, other, form == Form::kInPlace ? self : nb::handle());
      },
      nb::is_operator(), nb::sig(signature.c_str()));
}

// As in NumPy, a vector is a row on the left and a column on the right.
nb::object product(nb::handle left, nb::handle right) {
  static const StandardOperator matmul("matmul");
  if (!offers_dlpack(left) || !offers_dlpack(right)) return nb::not_implemented();
  const auto rank_of = [](nb::handle operand) {
    const PyTensor* tensor = PyTensor::in(operand);
    return tensor != nullptr ? (*tensor)->rank()
                             : integer_of("ndim", nb::object(operand.attr("ndim")));
  };
  const bool row = rank_of(left) == 1;
  const bool column = rank_of(right) == 1;
  nb::object result = matmul(
      {row ? nb::object(left[nb::none()]) : nb::borrow(left),
       column ? nb::object(right[nb::make_tuple(nb::ellipsis(), nb::none())]) : nb::borrow(right)});
  if (!row && !column) return result;
  const PyTensor& matrix = nb::cast<const PyTensor&>(result);
  const Tensor view = row ? matrix->select(-2, 0) : matrix.get();
  return matrix.with_view(column ? view.select(-1, 0) : view).to_python();
}

void bind_reductions(TensorClass& type) {
  for (const char* name : {"sum", "mean", "max", "min"}) {
    type.def(
        name,
        [reduce = StandardOperator(name)](Self self, const ShapeLike& axes, bool keep_dims) {
          return TensorObject(reduce({self.h, axes, nb::bool_(keep_dims)}));
        },
        "axes"_a = nb::none(), "keep_dims"_a = false, "Over these axes, by default all.");
  }
  type.def(
      "argmax",
      [reduce = StandardOperator("argmax")](Self self, int64_t axis, bool keep_dims) {
        return TensorObject(reduce({self.h, nb::int_(axis), nb::bool_(keep_dims)}));
      },
      "axis"_a = -1, "keep_dims"_a = false);
}

}  // namespace

void bind_arithmetic(TensorClass& type) {
  const auto special = [](const char* prefix, const char* method) {
    return std::string("__") + prefix + method + "__";
  };
  for (const auto& [method, op] : kUnarySymbols) {
    type.def(special("", method).c_str(),
             [apply = StandardOperator(op)](Self self) { return TensorObject(apply({self.h})); });
  }
  for (const auto& [method, op] : kComparisons) {
    bind_binary(type, special("", method), op, Form::kPlain);
  }
  for (const auto& [method, op] : kBinarySymbols) {
    bind_binary(type, special("", method), op, Form::kPlain);
    bind_binary(type, special("r", method), op, Form::kReflected);
    bind_binary(type, special("i", method), op, Form::kInPlace);
  }
  type.def("__matmul__", product, nb::is_operator(),
           nb::sig("def __matmul__(self, other: tenon.typing.SupportsDLPack, /) -> Tensor"));
  type.def(
      "__rmatmul__", [](nb::handle self, nb::handle other) { return product(other, self); },
      nb::is_operator(),
      nb::sig("def __rmatmul__(self, other: tenon.typing.SupportsDLPack, /) -> Tensor"));
  bind_reductions(type);
  // Makes NumPy leave `array + tensor` to the tensor.
  type.attr("__array_priority__") = 1000;
}

}  // namespace tenon::python
