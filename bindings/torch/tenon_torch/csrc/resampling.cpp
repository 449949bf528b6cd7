// Padding, resampling and grid sampling, with their gradients. PyTorch composes constant and
// circular padding from copies.
#include "call.hpp"
#include "images.hpp"

namespace tenon::bridge {
namespace {

// Whatever the layout of the inputs, as on CUDA.
Tensor run_contiguous(Call& call, tenon_op* op, std::initializer_list<Arg> inputs) {
  run_inferred(op, 1, inputs, [&](const tenon_tensor& described) {
    return output(
        call.add_result({described.shape, described.rank}, scalar_type_of(described.dtype)));
  });
  return call.results().back();
}

// PyTorch lists the two amounts of the last axis first.
struct Amounts {
  Amounts(const Tensor& self, const IValue& list, size_t axes) {
    const c10::DimVector amounts = list.toDimVector();
    const tenon_tensor view = Images(self, axes).view();
    require(amounts.size() == 2 * axes && self.scalar_type() != at::kBool);
    require(std::count(view.shape + 1, view.shape + view.rank, 0) == 0);
    for (size_t i = axes; i-- > 0;) {
      before.push_back(amounts[2 * i]);
      after.push_back(amounts[2 * i + 1]);
    }
  }

  c10::DimVector before, after;
};

template <Name kMode, size_t kAxes>
Tensor pad(Call& call) {
  const Amounts at(call.tensor(0), call[1], kAxes);
  return run_contiguous(call, op<"pad">(), {call.tensor(0), at.before, at.after, kMode.text});
}

template <Name kMode, size_t kAxes>
Tensor pad_gradient(Call& call) {
  const Tensor& self = call.tensor(1);
  const Amounts at(self, call[2], kAxes);
  Tensor out = call.result(self.sizes(), self.scalar_type());
  run(op<"pad_gradient">(), {output(out), call.tensor(0), at.before, at.after, kMode.text});
  return out;
}

constexpr bool kForward = false, kBackward = true, kAntialiased = true;

// The arguments are (self, output_size), input_size for a gradient, align_corners unless the mode
// is a nearest one, and a scale for each axis.
template <Name kMode, size_t kAxes, bool kIsGradient, bool kAntialias = false>
Tensor resample(Call& call) {
  constexpr std::string_view kWord = kMode.text;
  constexpr bool kIsNearest = kWord.starts_with("nearest");
  const Tensor& read = call.tensor(0);
  require(read.dim() == kAxes + 2 && read.size(1) != 0);
  require(read.is_floating_point() || read.scalar_type() == at::kByte);
  const Images images(read, kAxes);
  c10::DimVector size = call[kIsGradient ? 2 : 1].toDimVector();
  if (kIsGradient) {
    require(size.size() == kAxes + 2 && images.sizes().equals(call[1].toDimVector()) &&
            size[0] == read.size(0) && size[1] == read.size(1));
    size.erase(size.begin(), size.begin() + 2);
  }
  require(size.size() == kAxes);
  const bool align_corners = !kIsNearest && call[kIsGradient ? 3 : 2].toBool();
  // In these modes PyTorch leaves alone an axis that keeps its size, whatever its scale.
  constexpr bool kKeeps = kAntialias || kWord == "linear" || kWord == "nearest";
  const auto scale = [&](ptrdiff_t from_end) {
    if (from_end >= std::ssize(size)) return Arg();
    if (kKeeps && size.rbegin()[from_end] == images.sizes().rbegin()[from_end]) return Arg();
    const double given = call.inputs().rbegin()[from_end].toOptional<double>().value_or(0);
    return given > 0 ? Arg(given) : Arg();
  };
  return images.run(
      call, kIsGradient ? op<"resample_gradient">() : op<"resample">(), 1,
      {images.view(), size, kMode.text, align_corners, kAntialias, scale(0), scale(1), scale(2)});
}

// The arguments (input, grid, interpolation_mode, padding_mode, align_corners), from `first` on.
struct Sampling {
  Sampling(const Call& call, size_t first, int64_t axes)
      : in(call.tensor(first)), grid(call.tensor(first + 1)), aligned(call[first + 4].toBool()) {
    const uint64_t mode_index = call[first + 2].toInt(), padding_index = call[first + 3].toInt();
    require(in.dim() == axes + 2 && mode_index < (axes == 2 ? 3U : 2U) && padding_index < 3);
    mode = std::array{"linear", "nearest", "cubic"}[mode_index];
    padding = std::array{"zeros", "border", "reflection"}[padding_index];
  }

  const Tensor &in, &grid;
  bool aligned;
  const char *mode, *padding;
};

template <int64_t kAxes>
Tensor grid_sample(Call& call) {
  const Sampling at(call, 0, kAxes);
  return run_contiguous(call, op<"grid_sample">(),
                        {at.in, at.grid, at.mode, at.padding, at.aligned});
}

template <int64_t kAxes>
Tensor grid_sample_gradients(Call& call) {
  const Sampling at(call, 1, kAxes);
  const Tensor& gradient = call.tensor(0);
  if (call[6].toBoolList()[0]) {
    run_contiguous(call, op<"grid_sample_gradient">(),
                   {gradient, at.grid, at.in.sizes().slice(2), at.mode, at.padding, at.aligned});
  } else {
    call.add_result(Tensor());
  }
  run_contiguous(call, op<"grid_sample_grid_gradient">(),
                 {gradient, at.in, at.grid, at.mode, at.padding, at.aligned});
  return call.results()[0];
}

constexpr Mapping kResampling[] = {
    {"reflection_pad1d", pad<"reflect", 1>},
    {"reflection_pad2d", pad<"reflect", 2>},
    {"reflection_pad3d", pad<"reflect", 3>},
    {"reflection_pad1d_backward", pad_gradient<"reflect", 1>},
    {"reflection_pad2d_backward", pad_gradient<"reflect", 2>},
    {"reflection_pad3d_backward", pad_gradient<"reflect", 3>},
    {"replication_pad1d", pad<"replicate", 1>},
    {"replication_pad2d", pad<"replicate", 2>},
    {"replication_pad3d", pad<"replicate", 3>},
    {"replication_pad1d_backward", pad_gradient<"replicate", 1>},
    {"replication_pad2d_backward", pad_gradient<"replicate", 2>},
    {"replication_pad3d_backward", pad_gradient<"replicate", 3>},
    {"upsample_nearest1d", resample<"nearest", 1, kForward>},
    {"upsample_nearest2d", resample<"nearest", 2, kForward>},
    {"upsample_nearest3d", resample<"nearest", 3, kForward>},
    {"_upsample_nearest_exact1d", resample<"nearest_exact", 1, kForward>},
    {"_upsample_nearest_exact2d", resample<"nearest_exact", 2, kForward>},
    {"_upsample_nearest_exact3d", resample<"nearest_exact", 3, kForward>},
    {"upsample_linear1d", resample<"linear", 1, kForward>},
    {"upsample_bilinear2d", resample<"linear", 2, kForward>},
    {"upsample_trilinear3d", resample<"linear", 3, kForward>},
    {"upsample_bicubic2d", resample<"cubic", 2, kForward>},
    {"_upsample_bilinear2d_aa", resample<"linear", 2, kForward, kAntialiased>},
    {"_upsample_bicubic2d_aa", resample<"cubic", 2, kForward, kAntialiased>},
    {"upsample_nearest1d_backward", resample<"nearest", 1, kBackward>},
    {"upsample_nearest2d_backward", resample<"nearest", 2, kBackward>},
    {"upsample_nearest3d_backward", resample<"nearest", 3, kBackward>},
    {"_upsample_nearest_exact1d_backward", resample<"nearest_exact", 1, kBackward>},
    {"_upsample_nearest_exact2d_backward", resample<"nearest_exact", 2, kBackward>},
    {"_upsample_nearest_exact3d_backward", resample<"nearest_exact", 3, kBackward>},
    {"upsample_linear1d_backward", resample<"linear", 1, kBackward>},
    {"upsample_bilinear2d_backward", resample<"linear", 2, kBackward>},
    {"upsample_trilinear3d_backward", resample<"linear", 3, kBackward>},
    {"upsample_bicubic2d_backward", resample<"cubic", 2, kBackward>},
    {"_upsample_bilinear2d_aa_backward", resample<"linear", 2, kBackward, kAntialiased>},
    {"_upsample_bicubic2d_aa_backward", resample<"cubic", 2, kBackward, kAntialiased>},
    {"grid_sampler_2d", grid_sample<2>},
    {"grid_sampler_2d_backward", grid_sample_gradients<2>},
    {"grid_sampler_3d", grid_sample<3>},
    {"grid_sampler_3d_backward", grid_sample_gradients<3>},
};

const Table resampling_table(kResampling);

}  // namespace
}  // namespace tenon::bridge
