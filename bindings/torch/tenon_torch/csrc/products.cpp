// Matrix products.
#include "call.hpp"

namespace tenon::bridge {
namespace {

Tensor multiply(Call& call, int64_t rank, const Tensor& a, const Tensor& b, const Tensor& bias,
                ScalarType type) {
  require(a.dim() == rank && b.dim() == rank && (rank == 2 || a.size(0) == b.size(0)));
  c10::DimVector sizes(a.sizes());
  sizes.back() = b.size(-1);
  Tensor out = call.result(sizes, type);
  const OptionsScope precision(a.scalar_type() == at::kFloat ? tf32_option() : 0);
  run(op<"matmul">(), {output(out), a, b, bias, type == a.scalar_type() ? Arg() : Arg(type)});
  return out;
}

template <int64_t kRank>
Tensor product(Call& call) {
  const bool names_dtype = call.inputs().size() > 2;
  return multiply(call, kRank, call.tensor(0), call.tensor(1), {},
                  names_dtype ? call[2].toScalarType() : call.tensor(0).scalar_type());
}

// Other factors are left to the composition.
template <int64_t kRank>
Tensor product_plus(Call& call) {
  require(call[3].toScalar().equal(1) && call[4].toScalar().equal(1), "it scales its terms");
  return multiply(call, kRank, call.tensor(1), call.tensor(2), call.tensor(0),
                  call.tensor(1).scalar_type());
}

constexpr Mapping kProducts[] = {
    {"mm", product<2>},        {"bmm", product<3>},        {"mm.dtype", product<2>},
    {"bmm.dtype", product<3>}, {"addmm", product_plus<2>}, {"baddbmm", product_plus<3>},
};

const Table product_table(kProducts);

}  // namespace
}  // namespace tenon::bridge
