// Convolution as products of matrices. The windows are a strided view of the padded input, and
// `copy` unfolds a piece of them at a time into the rows of a matrix.
//
// Here the groups come first and the channels last. Images are [groups, n, size..., channels],
// their windows [groups, n, count..., width..., channels], and weights [groups, filters, width...,
// channels].
#include <functional>

#include "ops/families/composer.hpp"
#include "ops/families/convolution/windows.hpp"

namespace tenon::ops::decompositions {
namespace {

using convolution::kFirstAxis;
using convolution::Window;
using Windows = std::vector<Window>;
using Sizes = std::vector<int64_t>;

// The scratch memory for one piece. A CPU wants it to stay in the cache, and a GPU few launches.
constexpr int64_t kCpuPieceBytes = 8 << 20;
constexpr int64_t kPieceBytes = 128 << 20;
// An image with so many windows is worth a product of its own.
constexpr int64_t kManyWindows = 512;

Sizes sizes_of(Ints list) { return {list.begin(), list.end()}; }

Value moved(Value tensor, int64_t from, int64_t to) {
  for (const int64_t step = from < to ? 1 : -1; from != to; from += step) {
    tensor = tensor.transpose(from, from + step);
  }
  return tensor;
}

// Nothing, unless the elements lie as a BLAS reads them: in dense lines that do not overlap.
Value view_as_matrices(const Value& tensor, int64_t batch, int64_t rows) {
  const int64_t columns = tensor.count() / batch / rows;
  const Value view = tensor.try_reshape({batch, rows, columns});
  if (!view) return {};
  const int64_t down = view.strides()[1], across = view.strides()[2];
  const bool by_rows = (across == 1 || columns == 1) && (down >= columns || rows == 1);
  return by_rows || (down == 1 && across >= rows) ? view : Value();
}

Value as_matrices(const Value& tensor, int64_t batch, int64_t rows) {
  const Value view = view_as_matrices(tensor, batch, rows);
  return view ? view : tensor.copied(tensor.dtype()).reshape({batch, rows, -1});
}

class Convolver {
 public:
  Convolver(Composer& c, const Value& weight)
      : c_(c),
        groups_(c["groups"].integer()),
        last_(std::ssize(weight.shape())),
        dtype_(weight.dtype()),
        wide_(is_half(dtype_) ? tenon_dtype{TENON_F32} : dtype_) {
    const auto list = [&](const char* name) {
      return c[name] ? sizes_of(c[name].list()) : Sizes();
    };
    windows_ = convolution::windows_of(weight.shape().subspan(kFirstAxis), list("stride"),
                                       list("padding"), list("dilation"));
  }

  void convolve() {
    correlate(grouped("out", 1), grouped("in", 1), grouped("weight", 0), windows_);
  }

  void convolve_transposed() {
    const Value out = grouped("out", 1), in = grouped("in", 1), weight = grouped("weight", 0);
    // With a stride of 1 it is a convolution by the flipped weight, which moves much less memory.
    Value flipped = weight.transpose(1, last_);
    Windows full = windows_;
    for (int64_t axis = kFirstAxis; axis < last_; ++axis) {
      Window& window = full[axis - kFirstAxis];
      window.before = window.span() - 1 - window.before;
      window.after = window.reach(out.size(axis)) - in.size(axis) - window.before;
      if (window.stride != 1 || window.before < 0 || window.after < 0) return fold(out, in, weight);
      if (window.width > 1) flipped = flipped.flip(axis);
    }
    correlate(out, in, flipped, full);
  }

  void find_weight_gradient() {
    Value out = grouped("out", 0);
    const Value gradient = grouped("gradient", 1);
    Value patches = windows_in(padded(grouped("in", 1), windows_), windows_, gradient);
    spare_weight(out, patches);
    // A product with a small result and a long sum would leave most of a GPU idle.
    const bool by_image =
        groups_ == 1 && places(gradient) / gradient.size(1) >= 8 * gradient.size(last_);
    Value total;
    for_each_piece(patches, gradient, dtype_, [&](const Value& read, const Value& factors) {
      const int64_t batch = by_image ? read.size(1) : groups_,
                    rows = groups_ * places(read) / batch;
      Value part = op("matmul", as_matrices(factors, batch, rows).transpose(1, 2),
                      as_matrices(read, batch, rows), Value(), wide_);
      if (batch != groups_) part = part.sum(0);
      total = total ? total + part : part;
    });
    c_.call("copy", {out, total.reshape(out.shape())});
  }

 private:
  using Visit = std::function<void(const Value& patches, const Value& images)>;

  // An argument whose `axis` holds the groups, in the order of this file.
  Value grouped(const char* name, int64_t axis) const {
    Sizes shape = sizes_of(c_[name].shape());
    shape[axis] /= groups_;
    shape.insert(shape.begin() + axis, groups_);
    return moved(moved(c_[name].reshape(shape), axis, 0), 2, last_);
  }

  // How many pixels or windows a group has.
  int64_t places(const Value& tensor) const {
    int64_t count = 1;
    for (int64_t axis = 1; axis < last_; ++axis) count *= tensor.size(axis);
    return count;
  }

  // With its padding, and with its channels side by side, so that unfolding moves long lines.
  Value padded(const Value& images, const Windows& windows) const {
    Sizes shape = sizes_of(images.shape());
    bool has_area = false;
    for (size_t i = 0; i < windows.size(); ++i) {
      shape[kFirstAxis + i] += windows[i].before + windows[i].after;
      has_area |= windows[i].width > 1;
    }
    const bool pads = Ints(shape) != images.shape();
    if (!pads && (!has_area || images.strides()[last_] == 1)) return images;
    const Value canvas = c_.empty(dtype_, shape);
    if (pads) c_.call("fill", {canvas, 0});
    c_.call("copy", {inside(canvas, windows, images), images});
    return canvas;
  }

  // The part of `canvas` that follows the padding, and has the sizes of `images`.
  static Value inside(Value canvas, const Windows& windows, const Value& images) {
    for (int64_t axis = kFirstAxis; const Window& window : windows) {
      canvas = canvas.slice(axis, window.before, window.before + images.size(axis));
      ++axis;
    }
    return canvas;
  }

  // A window of `canvas` for each pixel of `images`.
  static Value windows_in(const Value& canvas, const Windows& windows, const Value& images) {
    Sizes shape = sizes_of(images.shape()), strides = sizes_of(canvas.strides());
    shape.back() = canvas.size(-1);
    for (size_t axis = kFirstAxis; const Window& window : windows) {
      const int64_t pitch = strides[axis];
      shape.insert(shape.end() - 1, window.width);
      strides.insert(strides.end() - 1, window.width > 1 ? pitch * window.dilation : pitch);
      if (shape[axis] > 1) strides[axis] *= window.stride;
      ++axis;
    }
    return canvas.strided(shape, strides);
  }

  // Where the weight is the larger, the windows take its order, so that it need not be moved.
  void spare_weight(Value& weight, Value& patches) const {
    const Value stored = moved(weight, last_, kFirstAxis);
    if (weight.count() < patches.count() || !view_as_matrices(stored, groups_, stored.size(1)))
      return;
    weight = stored;
    patches = moved(patches, std::ssize(patches.shape()) - 1, last_);
  }

  // Cuts both alike, along the batch and then along the images, until a copy in `dtype` fits a
  // piece.
  void for_each_piece(const Value& patches, const Value& images, tenon_dtype dtype,
                      const Visit& visit, int64_t axis = 1) const {
    const int64_t room = (c_.device().flags & TENON_DEVICE_CPU) != 0 ? kCpuPieceBytes : kPieceBytes;
    const int64_t bytes = std::max(patches.count(), images.count()) * element_bytes(dtype);
    if (bytes <= room || axis == last_) return visit(patches, images);
    const int64_t size = patches.size(axis), most = std::max<int64_t>(room / (bytes / size), 1);
    const int64_t pieces = (size + most - 1) / most, step = (size + pieces - 1) / pieces;
    for (int64_t first = 0; first < size; first += step) {
      for_each_piece(patches.slice(axis, first, first + step),
                     images.slice(axis, first, first + step), dtype, visit, axis + 1);
    }
  }

  void correlate(const Value& out, const Value& in, Value weight, const Windows& windows) const {
    Value patches = windows_in(padded(in, windows), windows, out);
    spare_weight(weight, patches);
    const Value filters = as_matrices(weight, groups_, weight.size(1));
    const Value bias = c_["bias"] ? c_["bias"].reshape({groups_, 1, -1}) : Value();
    // A BLAS adds a bias only along the dense axis of its result.
    const bool by_image = groups_ == 1 && !bias && out.strides()[last_] != 1 &&
                          places(out) / out.size(1) >= kManyWindows;
    for_each_piece(patches, out, dtype_, [&](const Value& read, const Value& written) {
      const int64_t batch = by_image ? read.size(1) : groups_,
                    rows = groups_ * places(read) / batch;
      const Value lines = as_matrices(read, batch, rows);
      const Value direct = view_as_matrices(written, batch, rows);
      if (direct && direct.strides()[2] == 1) {
        c_.call("matmul", {direct, lines, filters.transpose(1, 2), bias});
      } else if (direct && !bias) {
        c_.call("matmul", {direct.transpose(1, 2), filters, lines.transpose(1, 2)});
      } else {
        const Value product = op("matmul", lines, filters.transpose(1, 2), bias);
        c_.call("copy", {written, product.reshape(written.shape())});
      }
    });
  }

  // Each pixel of `in` times the weight is a window, which is added to its place.
  void fold(const Value& out, const Value& in, const Value& weight) const {
    Sizes shape = sizes_of(out.shape()), of_bias(shape.size(), 1);
    of_bias.front() = groups_, of_bias.back() = shape.back();
    for (int64_t axis = kFirstAxis; const Window& window : windows_) {
      shape[axis] = std::max(window.before + shape[axis], window.reach(in.size(axis)));
      ++axis;
    }
    const Value canvas = c_.empty(wide_, shape);
    c_.call("copy", {canvas, c_["bias"] ? c_["bias"].reshape(of_bias) : Value(0)});
    const Value filters = as_matrices(weight, groups_, weight.size(1));
    const Value patches = windows_in(canvas, windows_, in);
    for_each_piece(patches, in, wide_, [&](const Value& sums, const Value& read) {
      const Value terms =
          op("matmul", as_matrices(read, groups_, places(read)), filters, Value(), wide_);
      add_windows(sums, terms.reshape(sums.shape()));
    });
    c_.call("copy", {out, inside(canvas, windows_, out)});
  }

  // Windows overlap, so each `add` takes no more of them than lies within one stride.
  void add_windows(const Value& sums, const Value& terms, size_t index = 0) const {
    if (index == windows_.size()) {
      c_.call("add", {sums, sums, terms});
      return;
    }
    const Window& window = windows_[index];
    const int64_t axis = last_ + static_cast<int64_t>(index);
    const int64_t step = (window.stride + window.dilation - 1) / window.dilation;
    for (int64_t first = 0; first < window.width; first += step) {
      add_windows(sums.slice(axis, first, first + step), terms.slice(axis, first, first + step),
                  index + 1);
    }
  }

  Composer& c_;
  int64_t groups_;
  int64_t last_;  // The axis of an image's channels, and that of the first width in its windows.
  tenon_dtype dtype_, wide_;
  Windows windows_;
};

// The result where there are no channels to add up.
void set_to_bias(Composer& c) {
  Sizes shape(c["out"].shape().size() - 1, 1);
  shape[0] = -1;
  c.set("out", c["bias"] ? c["bias"].reshape(shape) : Value(0));
}

}  // namespace

void decompose_convolution(Composer& c) {
  if (c["in"].count() == 0) return set_to_bias(c);
  Convolver(c, c["weight"]).convolve();
}

void decompose_transposed_convolution(Composer& c) {
  if (c["in"].count() == 0) return set_to_bias(c);
  Convolver(c, c["weight"]).convolve_transposed();
}

void decompose_convolution_weight_gradient(Composer& c) {
  if (c["in"].count() == 0) return c.set("out", 0);
  Convolver(c, c["out"]).find_weight_gradient();
}

}  // namespace tenon::ops::decompositions
