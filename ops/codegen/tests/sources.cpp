#include "ops/codegen/tests/sources.hpp"

#include <set>

#include "ops/codegen/tests/cases.hpp"

namespace tenon::optest {
namespace {

// The case with f32 in place of f64 on the device. It is valid until the next call.
Case in_f32(const Case& call) {
  static const Case* original = nullptr;
  original = &call;
  return {call.name, call.op, [](Samples& samples) {
            Args args = original->args(samples);
            for (Arg& arg : args) {
              Tensor& tensor = arg.tensor;
              if (tensor.dtype != kF64 || tensor.layout == kHostScalar) continue;
              tensor = Tensor::of(kF32, tensor.shape, tensor.values(), tensor.layout);
            }
            return args;
          }};
}

}  // namespace

std::string PortableSource::wide_text() const {
  constexpr std::string_view kNarrow = "index_t tn_i32";
  return std::string(text).replace(text.find(kNarrow), kNarrow.size(), "index_t tn_i64");
}

std::vector<PortableSource> portable_sources(bool has_f64) {
  std::vector<tenon_dtype> dtypes(kStandardDtypes.begin(), kStandardDtypes.end());
  if (!has_f64) std::erase(dtypes, TENON_F64);
  tenon_device_info gpu = small_gpu();
  gpu.dtypes = dtypes.data();
  gpu.dtype_count = dtypes.size();

  std::vector<PortableSource> all;
  std::set<std::string> seen;
  for (const Case& call : cases()) {
    const std::vector<std::string> texts = sources(gpu, has_f64 ? call : in_f32(call));
    EXPECT_FALSE(texts.empty()) << call.name;
    for (const std::string& text : texts) {
      if (seen.insert(text).second) all.push_back({call.name, text});
    }
  }
  for (const PortableSource& source : fused_sources(gpu)) {
    if (seen.insert(source.text).second) all.push_back(source);
  }
  return all;
}

}  // namespace tenon::optest
