// Fusions that between them reach what only generated kernels have: constants, casts between
// values, several outputs, many operands, no input at all, and an expression under a reduction.
#include <tenon/fusion.hpp>

#include "ops/codegen/tests/sources.hpp"
#include "ops/graph/api.hpp"
#include "ops/graph/generated.hpp"
#include "ops/graph/stage_call.hpp"

namespace tenon::optest {
namespace {

// Each input of rank 2 is [kRows, kColumns], and each of rank 0 a host scalar.
constexpr int64_t kRows = 64;
constexpr int64_t kColumns = 1024;

struct FusedCase {
  const char* name;
  std::vector<std::pair<tenon_dtype, uint32_t>> inputs;
  std::vector<fusion::Value> (*outputs)(fusion::Fusion&, const std::vector<fusion::Value>&);
};

std::vector<FusedCase> fused_cases() {
  using fusion::Fusion;
  using Values = std::vector<fusion::Value>;
  return {
      {"AChainWithThreeOutputs",
       {{TENON_BF16, 2}, {TENON_I16, 2}, {TENON_F32, 1}, {TENON_F64, 0}},
       [](Fusion&, const Values& in) -> Values {
         const fusion::Value scaled = silu(in[0] * in[3] + 0.5);
         return {scaled, scaled + in[2], (in[1] * in[1]).cast(TENON_F16) - scaled};
       }},
      {"ASumOfManyOperands", std::vector(8, std::pair<tenon_dtype, uint32_t>(TENON_F16, 2)),
       [](Fusion& f, const Values& in) -> Values {
         fusion::Value total = f.constant(1);
         for (const fusion::Value& next : in) total = total * next;
         return {sum(total, {1})};
       }},
      {"AConstant",
       {},
       [](Fusion& f, const Values&) -> Values {
         return {f.full({kRows, kColumns}, TENON_F16, 3)};
       }},
  };
}

}  // namespace

std::vector<PortableSource> fused_sources(const tenon_device_info& pretended) {
  namespace planner = ops::fusion;
  const Device host("host:0");
  const ops::portable::Target target(pretended);
  std::vector<PortableSource> all;
  for (const FusedCase& one : fused_cases()) {
    fusion::Fusion f;
    std::vector<fusion::Value> values;
    std::vector<tenon_tensor> inputs;
    for (const auto& [dtype, rank] : one.inputs) {
      values.push_back(f.input(dtype, rank));
      inputs.push_back({.device = rank == 0 ? nullptr : host.get(), .dtype = dtype});
      const std::array shape = {kRows, kColumns};
      detail::set_shape("`shape`", inputs.back(), std::span<const int64_t>(shape).last(rank));
    }
    for (const fusion::Value& output : one.outputs(f, values)) f.output(output);

    const planner::Graph& graph = f.get()->graph;
    const std::vector<tenon_tensor> outputs = f.infer(host, inputs);
    const std::array args = {arg::tensors(outputs), arg::tensors(inputs), arg::integers({}),
                             arg::none(), arg::integers(graph.words())};
    const planner::Run run(args.data(), host.get());
    const planner::Schedule schedule = planner::make_schedule(graph, run, 0);
    for (const planner::Stage& stage : schedule.stages) {
      const planner::StageCall call(schedule, stage, {run}, {.device = host.get()});
      ops::portable::Plan plan(call.get(), target);
      planner::plan_loop(plan, stage);
      for (const ops::portable::Step& step : plan.steps()) all.push_back({one.name, step.source()});
    }
  }
  return all;
}

}  // namespace tenon::optest
