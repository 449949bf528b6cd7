// tenon.Tensor.
#pragma once

#include "loans.hpp"

namespace tenon::python {

// A view and a share in its memory. Neither changes once it is made.
class PyTensor {
 public:
  // A tenon.Tensor that is dense, with unspecified elements. It is built in place, as a view is
  // large.
  static nb::object empty(const PyStream& stream, Ints shape, tenon_dtype dtype) {
    return make(stream, shape, dtype);
  }
  static PyTensor lent(const tenon_tensor& view, std::shared_ptr<Loan> loan) {
    return {Tensor::borrow(view), nullptr, std::move(loan)};
  }
  // `view` comes from get().
  PyTensor with_view(Tensor view) const { return {std::move(view), home_, loan_}; }

  // What a tenon.Tensor holds. Null for any other object.
  static const PyTensor* in(nb::handle value) {
    const bool is_one = Py_TYPE(value.ptr()) == type && nb::inst_ready(value);
    return is_one ? nb::inst_ptr<PyTensor>(value) : nullptr;
  }
  nb::object to_python() && { return make(std::move(*this)); }

  const Tensor& get() const { return tensor_; }
  const Tensor* operator->() const { return &tensor_; }

  bool read_only() const { return loan_ != nullptr && loan_->read_only(); }
  void require_writable(std::string_view argument) const;

  // Keeps the memory from being reused before the work that is next queued on `stream` has run. It
  // orders nothing.
  void use_on(const PyStream& stream) const {
    if (loan_ != nullptr) {
      loan_->use_on(stream);
    } else if (stream.get().get() != home_ && stream.device() == tensor_.device()) {
      tensor_.record_stream(stream.get());
    }
  }

  static inline PyTypeObject* type = nullptr;

 private:
  template <class... Args>
  static nb::object make(Args&&... args) {
    nb::object object = nb::inst_alloc(reinterpret_cast<PyObject*>(type));
    new (nb::inst_ptr<PyTensor>(object)) PyTensor(std::forward<Args>(args)...);
    nb::inst_mark_ready(object);
    return object;
  }

  PyTensor(const PyStream& stream, Ints shape, tenon_dtype dtype)
      : tensor_(Tensor::empty(stream.get(), shape, dtype)), home_(stream.get().get()) {}
  PyTensor(Tensor&& tensor, const tenon_stream* home, std::shared_ptr<Loan> loan)
      : tensor_(std::move(tensor)), home_(home), loan_(std::move(loan)) {}

  Tensor tensor_;
  const tenon_stream* home_;    // Where Tenon allocated the memory. Only compared.
  std::shared_ptr<Loan> loan_;  // If Tenon did not.
};

using TensorClass = nb::class_<PyTensor>;
using TensorObject = Hinted<"tenon._core.Tensor">;
// The `self` of a method that needs its Python object.
using Self = nb::pointer_and_handle<PyTensor>;

TensorClass bind_tensors(nb::module_& module);

}  // namespace tenon::python
