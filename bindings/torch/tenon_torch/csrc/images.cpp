#include "images.hpp"

#include <c10/core/MemoryFormat.h>

namespace tenon::bridge {

c10::DimVector per_axis(const IValue& list, size_t axes) {
  c10::DimVector entries = list.toDimVector();
  if (entries.size() == 1) entries.resize(axes, int64_t{entries[0]});
  return entries;
}

std::vector<int64_t> image_strides(IntArrayRef sizes, bool channels_last) {
  if (!channels_last) return {};
  return sizes.size() == 4 ? c10::get_channels_last_strides_2d(sizes)
                           : c10::get_channels_last_strides_3d(sizes);
}

Images::Images(const Tensor& self, size_t axes)
    : has_batch_(self.sizes().size() == axes + 2),
      channels_last_(has_batch_ && self.suggest_memory_format() != at::MemoryFormat::Contiguous),
      view_(view_of(self)) {
  require(view_.rank == axes + 2);
}

tenon_tensor Images::batched(tenon_tensor view) const {
  if (has_batch_) return view;
  require(view.rank < TENON_MAX_RANK);
  std::copy_backward(view.shape, view.shape + view.rank, view.shape + view.rank + 1);
  std::copy_backward(view.strides, view.strides + view.rank, view.strides + view.rank + 1);
  view.shape[0] = 1;
  view.strides[0] = 0;
  ++view.rank;
  return view;
}

Tensor Images::run(Call& call, tenon_op* op, uint32_t outputs,
                   std::initializer_list<Arg> inputs) const {
  run_inferred(op, outputs, inputs, [&](const tenon_tensor& described) {
    const IntArrayRef sizes =
        IntArrayRef(described.shape, described.rank).slice(has_batch_ ? 0 : 1);
    const std::vector strides = image_strides(sizes, channels_last_);
    return batched(output(call.add_result(sizes, scalar_type_of(described.dtype), strides)));
  });
  return call.results()[0];
}

}  // namespace tenon::bridge
