// Convolution. The three operators add up the same products, each into another of the three
// tensors.
#include "families.hpp"

namespace tenon::optest {
namespace {

// Row-major places in a channel of the image, of the windows, and of the weight.
struct Meeting {
  int64_t pixel, window, tap;
};

struct Convolution {
  Convolution(std::string_view op, const Args& args)
      : groups(std::max<int64_t>(args[7].integer, 1)) {
    const Ints &first = args[1].tensor.shape, &second = args[2].tensor.shape;
    const size_t axes = first.size() - 2;
    if (op == "convolution") {
      image = windows = first, weight = second, windows[1] = weight[0];
    } else if (op == "transposed_convolution") {
      image = windows = first, weight = second, image[1] = weight[1] * groups;
    } else {
      windows = first, image = second, weight = {windows[1], image[1] / groups};
      weight.insert(weight.end(), args[3].integers.begin(), args[3].integers.end());
    }
    for (size_t axis = 0; axis < axes; ++axis) {
      const auto entry = [&](size_t arg, int64_t otherwise, size_t skipped = 0) {
        const Ints& list = args[arg].integers;
        return list.empty() ? otherwise : list[(axis + skipped) % list.size()];
      };
      const int64_t stride = entry(4, 1), before = entry(5, 0), after = entry(5, 0, axes);
      const int64_t gap = entry(6, 1), width = weight[2 + axis];
      int64_t &size = image[2 + axis], &count = windows[2 + axis];
      const auto last_of = [&](int64_t window) {
        return window * stride + (width - 1) * gap - before;
      };
      if (op == "transposed_convolution") {
        size = last_of(count - 1) + 1 - after + entry(8, 0);
      } else {
        for (count = 0; last_of(count) < size + after;) ++count;
      }
      std::vector<Meeting> crossed;
      for (const Meeting& outer : meetings) {
        for (int64_t window = 0; window < count; ++window) {
          for (int64_t tap = 0; tap < width; ++tap) {
            const int64_t at = window * stride + tap * gap - before;
            if (at < 0 || at >= size) continue;
            crossed.push_back(
                {outer.pixel * size + at, outer.window * count + window, outer.tap * width + tap});
          }
        }
      }
      meetings = std::move(crossed);
    }
  }

  static int64_t area(const Ints& shape) { return count_of({shape.begin() + 2, shape.end()}); }

  // Gives the row-major places in the whole of each tensor.
  void for_each_meeting(const auto& visit) const {
    for (int64_t n = 0; n < image[0]; ++n) {
      for (int64_t filter = 0; filter < weight[0]; ++filter) {
        for (int64_t own = 0; own < weight[1]; ++own) {
          const int64_t channel = filter / (weight[0] / groups) * weight[1] + own;
          const Meeting start = {(n * image[1] + channel) * area(image),
                                 (n * weight[0] + filter) * area(windows),
                                 (filter * weight[1] + own) * area(weight)};
          for (const Meeting& at : meetings) {
            visit(start.pixel + at.pixel, start.window + at.window, start.tap + at.tap);
          }
        }
      }
    }
  }

  int64_t groups;
  Ints image, windows, weight;  // Shapes.
  std::vector<Meeting> meetings = {{0, 0, 0}};
};

std::vector<Expected> expect_convolution(std::string_view op, const Args& args) {
  const Convolution call(op, args);
  const bool forward = op == "convolution", transposed = op == "transposed_convolution";
  Expected out{.dtype = args[1].tensor.dtype,
               .shape = forward      ? call.windows
                        : transposed ? call.image
                                     : call.weight};
  std::vector<Sum> sums(count_of(out.shape), Sum(out.dtype));
  const Numbers a = args[1].tensor.values(), b = args[2].tensor.values();
  call.for_each_meeting([&](int64_t pixel, int64_t window, int64_t tap) {
    if (forward) return sums[window].add(a[pixel], b[tap]);
    if (transposed) return sums[pixel].add(a[window], b[tap]);
    sums[tap].add(a[window], b[pixel]);
  });
  const Numbers bias = args[3].kind == Arg::kTensor ? args[3].tensor.values() : Numbers();
  const int64_t area = Convolution::area(out.shape);
  for (int64_t at = 0; at < std::ssize(sums); ++at) {
    if (!bias.empty()) sums[at].add(bias[at / area % out.shape[1]]);
    out.elements.push_back(sums[at].estimate());
  }
  return {out};
}

}  // namespace

std::vector<Reference> convolution_references() {
  return {{"convolution", expect_convolution},
          {"transposed_convolution", expect_convolution},
          {"convolution_weight_gradient", expect_convolution}};
}

}  // namespace tenon::optest
