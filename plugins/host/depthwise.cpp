// Depthwise convolution in f32 and the halves. A thread takes 16 channels of an image at a time,
// and lays them side by side in a padded canvas, so that each step is on whole vectors in any
// layout.
#include <tenon/helpers/layout.hpp>

#include <array>
#include <vector>

#include "kernels.hpp"
#include "ops/families/convolution/windows.hpp"
#include "product.hpp"
#include "thread_pool.hpp"
#include "workspace.hpp"

namespace tenon::host {
namespace {

namespace convolution = ops::convolution;

constexpr int64_t kPixelChannels = 16;
// So that a canvas, a line of windows and a filter fit the workspace.
constexpr int64_t kMaxPixels = 500'000;

struct alignas(64) Pixel {
  void add_product(const Pixel& a, const Pixel& b) {
    for (size_t i = 0; i < quads.size(); ++i) quads[i] += a.quads[i] * b.quads[i];
  }

  using Quad [[gnu::vector_size(16)]] = float;
  std::array<Quad, kPixelChannels / 4> quads;
};

// Some channels of a tensor, as lines along its last axis.
struct Channels {
  void read(Pixel* to, int64_t line) const { copy_matrix(of(to), at(line), length, count); }
  void write(Pixel* from, int64_t line) const { copy_matrix(at(line), of(from), length, count); }

  static Matrix of(Pixel* pixels) {
    return dense_matrix(reinterpret_cast<float*>(pixels), kPixelChannels);
  }
  Matrix at(int64_t line) const {
    Matrix matrix = first;
    matrix.start = element_at(first.start, lines.offsets(line)[0], first.dtype);
    return matrix;
  }

  Matrix first;  // A row for each pixel.
  Loops<1> lines;
  int64_t length, count;
};

enum class Result : uint8_t { kWindows, kImage, kWeight };

class Depthwise {
 public:
  Depthwise(const tenon_call& call, Result result)
      : result_(result),
        image_(result == Result::kImage    ? 0
               : result == Result::kWeight ? 2
                                           : 1),
        windows_(result == Result::kWindows ? 0 : 1),
        weight_(result == Result::kWeight ? 0 : 2),
        groups_(call.args[convolution::kGroups].as.integer) {
    const tenon_tensor &image = tensor(call, image_), &windows = tensor(call, windows_);
    const tenon_tensor& weight = tensor(call, weight_);
    if (!convolution::is_depthwise(call, weight) || weight.dtype == TENON_F64 ||
        element_count(windows) == 0) {
      throw Error(TENON_DECLINED, "it is not depthwise, is in f64, or has no windows");
    }
    filters_ = weight.shape[0] / groups_;
    const std::vector along =
        convolution::windows_of(shape_of(weight).subspan(convolution::kFirstAxis), call);
    const int64_t* sizes = image.shape + convolution::kFirstAxis;
    const int64_t* counts = windows.shape + convolution::kFirstAxis;
    stride_ = along.back().stride;
    length_ = counts[along.size() - 1];
    batch_ = image.shape[0];
    const int64_t room = kMaxPixels - length_ - element_count(weight) / weight.shape[0];
    // Lists of places in the canvas are built from the last axis out.
    for (size_t i = along.size(); i-- > 0;) {
      const convolution::Window& window = along[i];
      const int64_t padded = window.before + sizes[i] + window.after;
      const bool is_last = i + 1 == along.size();
      if (padded > room / pixels_) throw Error(TENON_DECLINED, "its images are too large");
      repeat(taps_, window.width, 0, window.dilation * pixels_);
      repeat(image_lines_, is_last ? 1 : sizes[i], window.before * pixels_, pixels_);
      repeat(window_lines_, is_last ? 1 : counts[i], 0, window.stride * pixels_);
      pixels_ *= padded;
    }
  }

  void run(const tenon_call& call) const {
    // One thread adds up the whole batch for a weight's gradient.
    const int64_t blocks = divide_up(groups_, kPixelChannels);
    const int64_t tasks = result_ == Result::kWeight ? blocks * filters_ : blocks * batch_;
    parallel_for(tasks, pixels_ * kPixelChannels * std::ssize(taps_), [&](int64_t i, int64_t end) {
      Workspace workspace;
      Task task = {call, workspace.take<Pixel>(pixels_), workspace.take<Pixel>(length_),
                   workspace.take<Pixel>(std::ssize(taps_))};
      std::fill_n(task.canvas, pixels_, Pixel{});
      std::fill_n(task.line, length_, Pixel{});
      std::fill_n(task.filter, taps_.size(), Pixel{});
      for (; i < end; ++i) {
        task.group = i % blocks * kPixelChannels;
        switch (result_) {
          case Result::kWindows: find_windows(task, i / blocks); break;
          case Result::kImage: find_image(task, i / blocks); break;
          case Result::kWeight: find_weight(task, i / blocks); break;
        }
      }
    });
  }

 private:
  static constexpr uint32_t kBias = 3;

  struct Task {
    const tenon_call& call;
    Pixel *canvas, *line, *filter;
    int64_t group;  // The first.
  };

  static void repeat(std::vector<int64_t>& places, int64_t times, int64_t first, int64_t step) {
    const std::vector<int64_t> inner = std::exchange(places, {});
    for (int64_t i = 0; i < times; ++i) {
      for (const int64_t place : inner) places.push_back(first + i * step + place);
    }
  }

  // Channel `own` of each of the task's groups, in image `n` if the argument has a batch.
  Channels channels(const Task& task, uint32_t arg, int64_t own, int64_t n = 0) const {
    const tenon_tensor& whole = tensor(task.call, arg);
    const uint32_t axis = arg == image_ || arg == windows_ ? 1 : 0, last = whole.rank - 1;
    const int64_t each = whole.shape[axis] / groups_;
    const int64_t offset = n * whole.strides[0] + (task.group * each + own) * whole.strides[axis];
    Channels result = {{element_at(whole.address, offset, whole.dtype), whole.dtype,
                        whole.strides[last], each * whole.strides[axis]},
                       {},
                       arg == kBias ? 1 : whole.shape[last],
                       std::min(kPixelChannels, groups_ - task.group)};
    for (uint32_t outer = convolution::kFirstAxis; outer < last; ++outer) {
      result.lines.add({whole.shape[outer], {whole.strides[outer]}});
    }
    return result;
  }

  Pixel bias(const Task& task, int64_t own) const {
    Pixel pixel{};
    if (optional_tensor(task.call, kBias) != nullptr) channels(task, kBias, own).read(&pixel, 0);
    return pixel;
  }

  // `move` is Channels::read or Channels::write.
  void move_filter(const Task& task, int64_t own, auto move) const {
    const Channels weight = channels(task, weight_, own);
    for (int64_t line = 0; line < weight.lines.count(); ++line) {
      (weight.*move)(task.filter + line * weight.length, line);
    }
  }
  void move_image(const Task& task, int64_t n, auto move) const {
    const Channels image = channels(task, image_, 0, n);
    for (int64_t line = 0; const int64_t start : image_lines_) {
      (image.*move)(task.canvas + start, line++);
    }
  }

  void find_windows(const Task& task, int64_t n) const {
    move_image(task, n, &Channels::read);
    for (int64_t own = 0; own < filters_; ++own) {
      move_filter(task, own, &Channels::read);
      const Channels windows = channels(task, windows_, own, n);
      const Pixel first = bias(task, own);
      for (int64_t line = 0; const int64_t start : window_lines_) {
        for (int64_t x = 0; x < length_; ++x) {
          const Pixel *window = task.canvas + start + x * stride_, *factor = task.filter;
          Pixel total = first;
          for (const int64_t tap : taps_) total.add_product(window[tap], *factor++);
          task.line[x] = total;
        }
        windows.write(task.line, line++);
      }
    }
  }

  void find_image(const Task& task, int64_t n) const {
    std::fill_n(task.canvas, pixels_, bias(task, 0));
    for (int64_t own = 0; own < filters_; ++own) {
      move_filter(task, own, &Channels::read);
      for_each_tap(task, own, n, [&](Pixel* row, const Pixel& stored) {
        const Pixel factor = stored;  // In registers, as `row` might point at it.
        for (int64_t x = 0; x < length_; ++x) row[x * stride_].add_product(task.line[x], factor);
      });
    }
    move_image(task, n, &Channels::write);
  }

  void find_weight(const Task& task, int64_t own) const {
    std::fill_n(task.filter, taps_.size(), Pixel{});
    for (int64_t n = 0; n < batch_; ++n) {
      move_image(task, n, &Channels::read);
      for_each_tap(task, own, n, [&](const Pixel* row, Pixel& total) {
        Pixel part{};
        for (int64_t x = 0; x < length_; ++x) part.add_product(task.line[x], row[x * stride_]);
        for (size_t i = 0; i < part.quads.size(); ++i) total.quads[i] += part.quads[i];
      });
    }
    move_filter(task, own, &Channels::write);
  }

  // Reads each line of windows. For each element of the filter, it then visits the first pixel of
  // the canvas that they bring that element to.
  void for_each_tap(const Task& task, int64_t own, int64_t n, const auto& visit) const {
    const Channels windows = channels(task, windows_, own, n);
    for (int64_t line = 0; const int64_t start : window_lines_) {
      windows.read(task.line, line++);
      for (Pixel* factor = task.filter; const int64_t tap : taps_) {
        visit(task.canvas + start + tap, *factor++);
      }
    }
  }

  Result result_;
  uint32_t image_, windows_, weight_;  // Which arguments they are.
  int64_t groups_, filters_, batch_;
  int64_t stride_, length_;  // Of a line of windows.
  int64_t pixels_ = 1;
  std::vector<int64_t> taps_{0}, image_lines_{0}, window_lines_{0};
};

}  // namespace

void add_depthwise(KernelList& list) {
  list.add<Depthwise, Result::kWindows>("convolution");
  list.add<Depthwise, Result::kImage>("transposed_convolution");
  list.add<Depthwise, Result::kWeight>("convolution_weight_gradient");
}

}  // namespace tenon::host
