// A tensor's views, and indexing.
#include "operators.hpp"
#include "parts.hpp"
#include "transfers.hpp"

namespace tenon::python {
namespace {

// reshape(2, 3) and reshape((2, 3)) are the same.
std::vector<int64_t> listed(const char* argument, const nb::args& values) {
  return integers_of(argument, values.size() == 1 ? nb::handle(values[0]) : nb::handle(values));
}

nb::object reshaped(nb::handle tensor, Ints shape) {
  const PyTensor& source = *PyTensor::in(tensor);
  try {
    return source.with_view(source->reshape(shape)).to_python();
  } catch (const Error&) {
    if (source->is_dense()) throw;
  }
  return reshaped(contiguous(tensor), shape);
}

Tensor sliced(const Tensor& tensor, int64_t axis, nb::handle slice) {
  Py_ssize_t start = 0;
  Py_ssize_t stop = 0;
  Py_ssize_t step = 0;
  if (PySlice_Unpack(slice.ptr(), &start, &stop, &step) != 0) throw nb::python_error();
  const int64_t size = tensor.size(axis);
  PySlice_AdjustIndices(size, &start, &stop, step);
  if (step > 0) return tensor.slice(axis, start, stop, step);
  return tensor.flip(axis).slice(axis, size - 1 - start, size - 1 - stop, -step);
}

Tensor selected(const Tensor& tensor, int64_t axis, nb::handle key) {
  if (PyIndex_Check(key.ptr()) == 0 || nb::isinstance<nb::bool_>(key)) {
    refuse_type("key", "integers, slices, None and ..., or one tensor of indices", key);
  }
  const int64_t index = PyNumber_AsSsize_t(key.ptr(), PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (const int64_t size = tensor.size(axis); index < -size || index >= size) {
    throw_python(PyExc_IndexError, "index " + std::to_string(index) +
                                       " is out of range for an axis of size " +
                                       std::to_string(size));
  }
  return tensor.select(axis, index);
}

// NumPy's basic indexing.
nb::object indexed(const PyTensor& self, nb::handle key) {
  const nb::tuple parts =
      nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int64_t unnamed = self->rank();
  int ellipses = 0;
  for (const nb::handle part : parts) {
    if (part.is(Py_Ellipsis)) {
      ++ellipses;
    } else if (!part.is_none()) {
      --unnamed;
    }
  }
  if (ellipses > 1) throw_python(PyExc_IndexError, "an index can have only one ellipsis");
  if (unnamed < 0) {
    throw_python(PyExc_IndexError, "too many indices for shape " + list_text(self->shape()));
  }
  Tensor view = self.get();
  int64_t axis = 0;
  for (const nb::handle part : parts) {
    if (part.is(Py_Ellipsis)) {
      axis += unnamed;
    } else if (part.is_none()) {
      view = view.unsqueeze(axis++);
    } else if (nb::isinstance<nb::slice>(part)) {
      view = sliced(view, axis++, part);
    } else {
      view = selected(view, axis, part);
    }
  }
  return self.with_view(std::move(view)).to_python();
}

// A tensor of indices, as the operators on rows take it, and the shapes of the rows that it names.
struct RowIndex {
  RowIndex(const PyTensor& table, nb::handle key) {
    if (table->rank() == 0) throw_python(PyExc_IndexError, "a rank-0 tensor has no rows");
    const Tensor& indices = PyTensor::in(key)->get();
    shape.assign(indices.shape().begin(), indices.shape().end());
    flat_shape = {indices.element_count()};
    flat = reshaped(key, flat_shape);
    for (const int64_t size : table->shape().subspan(1)) {
      shape.push_back(size);
      flat_shape.push_back(size);
    }
  }

  nb::object flat;
  std::vector<int64_t> shape;
  std::vector<int64_t> flat_shape;
};

TensorObject get_item(Self self, const Hinted<"tenon.typing.Key">& key) {
  static const StandardOperator gather("gather_rows");
  if (PyTensor::in(key) == nullptr) return indexed(*self.p, key);
  const RowIndex index(*self.p, key);
  return reshaped(gather({self.h, index.flat}), index.shape);
}

void set_item(Self self, const Hinted<"tenon.typing.Key">& key, const OperandLike& value) {
  static const StandardOperator scatter("scatter_rows");
  const PyTensor& table = *self.p;
  if (PyTensor::in(key) == nullptr) return assign(indexed(table, key), value);
  const RowIndex index(table, key);
  const PyTensor* given = PyTensor::in(value);
  nb::object rows = value;
  if (given == nullptr || (*given)->device() != table->device() ||
      (*given)->dtype() != table->dtype() || (*given)->shape() != Ints(index.shape)) {
    rows = PyTensor::empty(stream_on(table->device()), index.shape, table->dtype());
    assign(rows, value);
  }
  scatter({self.h, reshaped(rows, index.flat_shape), index.flat});
}

}  // namespace

void bind_views(TensorClass& type) {
  const auto on_list = [&](const char* name, Tensor (Tensor::*view)(Ints) const,
                           const char* signature, const char* doc) {
    type.def(
        name,
        [view, name](const PyTensor& self, const nb::args& values) {
          return self.with_view((self.get().*view)(listed(name, values)));
        },
        nb::sig(signature), doc);
  };
  const auto on_axis = [&](const char* name, Tensor (Tensor::*view)(int64_t) const,
                           const char* doc) {
    type.def(
        name,
        [view](const PyTensor& self, int64_t axis) {
          return self.with_view((self.get().*view)(axis));
        },
        "axis"_a, doc);
  };
  on_list("permute", &Tensor::permute, "def permute(self, *axes: tenon.typing.Shape) -> Tensor",
          "A view with its axes in this order.");
  on_list("expand", &Tensor::expand, "def expand(self, *shape: tenon.typing.Shape) -> Tensor",
          "A view that is broadcast to this shape.");
  on_axis("unsqueeze", &Tensor::unsqueeze, "A view with a new axis of size 1.");
  on_axis("flip", &Tensor::flip, "A view with an axis reversed.");

  type.def(
          "reshape",
          [](Self self, const nb::args& shape) { return reshaped(self.h, listed("shape", shape)); },
          nb::sig("def reshape(self, *shape: tenon.typing.Shape) -> Tensor"),
          "A view if the strides allow one, and otherwise a copy. One size may be -1.")
      .def(
          "squeeze",
          [](const PyTensor& self, int64_t axis) {
            if (self->size(axis) != 1) {
              detail::refuse("squeeze: `axis`", "one of size 1",
                             "one of size " + std::to_string(self->size(axis)));
            }
            return self.with_view(self->select(axis, 0));
          },
          "axis"_a, "A view without an axis of size 1.")
      .def(
          "transpose",
          [](const PyTensor& self, int64_t a, int64_t b) {
            return self.with_view(self->transpose(a, b));
          },
          "a"_a = -2, "b"_a = -1, "A view with two axes exchanged.")
      .def_prop_ro(
          "T",
          [](const PyTensor& self) {
            std::vector<int64_t> axes;
            for (uint32_t axis = self->rank(); axis-- > 0;) axes.push_back(axis);
            return self.with_view(self->permute(axes));
          },
          "A view with its axes in reverse order.")
      .def("__getitem__", get_item, "key"_a.none())
      .def("__setitem__", set_item, "key"_a.none(), "value"_a)
      .def(
          "__iter__", [](Self self) -> Hinted<"collections.abc.Iterator[tenon._core.Tensor]"> {
            nb::len(self.h);  // Refuses rank 0.
            return take(PySeqIter_New(self.h.ptr()));
          });
}

}  // namespace tenon::python
