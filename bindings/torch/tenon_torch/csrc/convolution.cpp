// Convolution, plain and transposed, with its gradients.
#include "call.hpp"
#include "call_options.hpp"
#include "images.hpp"

namespace tenon::bridge {
namespace {

// The arguments that the forward and the backward operator share.
class Convolution {
 public:
  // `first` is the input, which the weight follows. Then comes one for the bias, and the
  // attributes.
  Convolution(Call& call, size_t first)
      : call_(call),
        in_(call.tensor(first)),
        weight_(call.tensor(first + 1)),
        axes_(axes_of(weight_)),
        stride_(per_axis(call[first + 3], axes_)),
        padding_(per_axis(call[first + 4], axes_)),
        dilation_(per_axis(call[first + 5], axes_)),
        transposed_(call[first + 6].toBool()),
        output_padding_(transposed_ ? per_axis(call[first + 7], axes_) : c10::DimVector(axes_, 0)),
        groups_(call[first + 8].toInt()) {
    require(in_.dim() == weight_.dim() && in_.dtype() == weight_.dtype());
    for (const c10::DimVector* list : {&stride_, &padding_, &dilation_, &output_padding_}) {
      require(list->size() == axes_ && std::ranges::min(*list) >= 0 &&
              std::ranges::max(*list) <= INT32_MAX);
    }
    for (size_t i = 0; i < axes_; ++i) {
      require(output_padding_[i] < std::max(stride_[i], dilation_[i]));
    }
  }

  Tensor forward(const IValue& bias) const {
    if (!transposed_) {
      return run(op<"convolution">(), {in_, weight_, bias, stride_, padding_, dilation_, groups_});
    }
    return run(op<"transposed_convolution">(),
               {in_, weight_, bias, stride_, padding_, dilation_, groups_, output_padding_});
  }

  // Adds the gradients of the input and the weight to the call's results.
  void backward(const Tensor& gradient, bool of_input, bool of_weight) const {
    require(gradient.dim() == in_.dim() && gradient.size(0) == in_.size(0) &&
            gradient.size(1) == (transposed_ ? weight_.size(1) * groups_ : weight_.size(0)));
    // The two sides of the plain convolution that this is, or is the transpose of.
    tenon_tensor image = input(transposed_ ? gradient : in_);
    const tenon_tensor windows = input(transposed_ ? in_ : gradient);
    const IntArrayRef widths = weight_.sizes().slice(2);
    c10::DimVector padding = padding_, unreached;
    for (size_t i = 0; i < axes_; ++i) {
      // The output padding takes the place of padding at the end, and the rest of it is in no
      // window.
      const int64_t after = padding_[i] - output_padding_[i];
      const int64_t reach =
          (windows.shape[2 + i] - 1) * stride_[i] + (widths[i] - 1) * dilation_[i];
      unreached.push_back(image.shape[2 + i] + padding_[i] + after - reach - 1);
      require(unreached[i] >= 0 && unreached[i] < (transposed_ ? 1 : stride_[i]));
      padding.push_back(std::max<int64_t>(after, 0));
      image.shape[2 + i] += std::min<int64_t>(after, 0);
    }

    if (!of_input) {
      call_.add_result({});
    } else if (transposed_) {
      run(op<"convolution">(), {image, weight_, Arg(), stride_, padding, dilation_, groups_});
    } else {
      run(op<"transposed_convolution">(),
          {windows, weight_, Arg(), stride_, padding, dilation_, groups_, unreached});
    }
    if (of_weight) {
      run(op<"convolution_weight_gradient">(),
          {windows, image, widths, stride_, padding, dilation_, groups_});
    } else {
      call_.add_result({});
    }
    require((!of_input || call_.results()[0].sizes() == in_.sizes()) &&
            (!of_weight || call_.results()[1].sizes() == weight_.sizes()));
  }

 private:
  // PyTorch has rules of its own for a weight with no elements.
  static size_t axes_of(const Tensor& weight) {
    require(weight.dim() > 2 && weight.numel() != 0);
    return weight.dim() - 2;
  }

  // As with cuDNN, results have their channels last if either factor has, except in f64.
  Tensor run(tenon_op* op, std::initializer_list<Arg> inputs) const {
    const bool channels_last = in_.scalar_type() != at::kDouble &&
                               (in_.suggest_memory_format() != at::MemoryFormat::Contiguous ||
                                weight_.suggest_memory_format() != at::MemoryFormat::Contiguous);
    const bool is_f32 = in_.scalar_type() == at::kFloat;
    const OptionsScope precision(is_f32 ? tf32_option(at::Float32Op::CONV) : 0);
    // torch.backends.cudnn has a switch of its own.
    const OptionsScope order(at::globalContext().deterministicCuDNN() ? TENON_CALL_DETERMINISTIC
                                                                      : 0);
    run_inferred(op, 1, inputs, [&](const tenon_tensor& described) {
      const IntArrayRef sizes(described.shape, described.rank);
      const std::vector strides = image_strides(sizes, channels_last);
      return output(call_.add_result(sizes, in_.scalar_type(), strides));
    });
    return call_.results().back();
  }

  Call& call_;
  const Tensor &in_, &weight_;
  size_t axes_;
  c10::DimVector stride_, padding_, dilation_;
  bool transposed_;
  c10::DimVector output_padding_;
  int64_t groups_;
};

Tensor convolve(Call& call) { return Convolution(call, 0).forward(call[2]); }

Tensor convolution_gradients(Call& call) {
  const Tensor& gradient = call.tensor(0);
  const c10::List<bool> wanted = call[10].toBoolList();
  Convolution(call, 1).backward(gradient, wanted[0], wanted[1]);
  if (wanted[2]) {
    c10::DimVector axes = {0};
    for (int64_t axis = 2; axis < gradient.dim(); ++axis) axes.push_back(axis);
    const Tensor& of_bias = call.add_result({gradient.size(1)}, gradient.scalar_type());
    run(op<"sum">(), {output(of_bias), gradient, axes, false});
  } else {
    call.add_result({});
  }
  return call.results()[0];
}

constexpr Mapping kConvolutions[] = {{"convolution", convolve},
                                     {"_convolution", convolve},
                                     {"convolution_backward", convolution_gradients}};

const Table convolution_table(kConvolutions);

}  // namespace
}  // namespace tenon::bridge
