// Attention as one operator.
#include "call.hpp"
#include "tensors.hpp"

namespace tenon::bridge {
namespace {

Tensor attention(Call& call) {
  enum { kQuery, kKey, kValue, kMask, kDropout, kCausal, kScale, kGrouped };
  const Tensor& query = call.tensor(kQuery);
  tenon_tensor key = input(call.tensor(kKey));
  tenon_tensor value = input(call.tensor(kValue));
  require(query.dim() == 4 && key.rank == 4 && value.rank == 4 && call[kDropout].toDouble() == 0);
  require(call[kGrouped].toBool() || key.shape[1] == query.size(1));
  const bool causal = call[kCausal].toBool();
  if (causal) {
    // PyTorch lines the first query up with the first key, and Tenon the last with the last.
    require(call[kMask].isNone() && key.shape[2] == value.shape[2] &&
            key.shape[2] >= query.size(2));
    key.shape[2] = value.shape[2] = query.size(2);
  }
  // Laid out as the query is, the heads can be joined again with no copy.
  Tensor out = value.shape[3] == query.size(3)
                   ? call.result(query.sizes(), query.scalar_type(), dense_strides(query))
                   : call.result({query.size(0), query.size(1), query.size(2), value.shape[3]},
                                 query.scalar_type());
  run(op<"attention">(), {output(out),
                          query,
                          key,
                          value,
                          call[kMask],
                          {},
                          causal,
                          call[kScale].isNone() ? Arg() : Arg(call[kScale].toDouble())});
  return out;
}

constexpr Mapping kInference[] = {
    {"scaled_dot_product_attention", attention},
};

const Table inference_table({}, kInference);

}  // namespace
}  // namespace tenon::bridge
