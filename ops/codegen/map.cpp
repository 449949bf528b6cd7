// The kernel that stores an expression at every element.
#include <algorithm>

#include "ops/codegen/expression.hpp"

namespace tenon::ops::portable {
namespace {

constexpr std::string_view kMap =
#include "map.tn.inc"
    ;

// Fewer elements are not worth a second launch for those after the last whole pack.
constexpr int64_t kWorthATail = 1 << 18;

struct Map {
  const Expression& expression;
  std::span<const Result> results;
  bool specialized;

  // The outputs after the first follow the expression's operands.
  size_t operand_of(size_t result) const {
    return result == 0 ? 0 : expression.operands() + result - 1;
  }

  // One launch over `nest`, in packs of `vec` along its innermost axis, from `skipped` along it.
  void add_pass(Plan& plan, Nest nest, int64_t vec, int64_t skipped) const {
    const Nest::Axis inner = nest.pop();
    nest.add(in_steps(inner, vec));

    Step& step = plan.add_step(expression.name(""), specialized);
    std::string sets;
    std::string stores;
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [out, value] = results[i];
      step.parameter(numbered("out#", i), out.advanced(skipped * inner.strides[operand_of(i)]));
      step.setting(numbered("OUT#", i), out.dtype());
      const std::string bits = "bits_" + dtype_name(holder_of(value.dtype)) + "(" + value.name;
      sets += numbered("set_element(&results[#], j, OUT#, " + bits + ", OUT#)); ", i);
      const std::string place = numbered("at[#]", operand_of(i));
      stores += numbered("store(out#, " + place + ", OUT#, VEC, results[#]); ", i);
    }
    step.constant("RESULTS", std::ssize(results)).macro("SET_RESULTS(results, j)", sets);
    step.macro("STORE_RESULTS(results, at)", stores);
    expression.define(step, inner, vec, skipped);

    // Memory is kept busy by some 32 bytes in flight for each thread.
    const Target& target = plan.target();
    const int64_t count = nest.count();
    const bool plenty = specialized && !target.is_cpu && !expression.is_long() &&
                        count >= 4 * target.busy_threads();
    const int64_t batch = plenty ? (vec > 1 ? 2 : 4) : 1;
    step.constant("VEC", vec).constant("BATCH", batch);
    step.nest("ITEMS", nest, operand_of(results.size())).text(kMap);
    step.launch_threads(ceil_div(count, batch));
  }
};

}  // namespace

void plan_map(Plan& plan, const Expression& expression, std::span<const Result> results) {
  const tenon_tensor& domain = results[0].out.tensor;
  const int64_t count = element_count(domain);
  const Map map{expression, results, expression.specializes(plan.target(), count)};
  Nest nest;
  for (uint32_t axis = 0; axis < domain.rank; ++axis) {
    Nest::Axis loop = expression.along(domain, axis);
    for (size_t i = 1; i < results.size(); ++i) {
      loop.strides[map.operand_of(i)] = results[i].out.stride(axis);
    }
    nest.add(loop);
  }
  nest.sort().merge();

  Nest outer = nest;
  const Nest::Axis inner = outer.pop();
  int64_t vec = expression.pack_size(inner);
  for (const Result& result : results) vec = std::min(vec, pack_size({&result.out}));
  bool packs = expression.is_large(plan.target(), count) && expression.packs(vec, inner, outer);
  for (size_t i = 0; i < results.size(); ++i) {
    const size_t operand = map.operand_of(i);
    packs = packs && inner.strides[operand] == 1 && results[i].out.aligns(vec, outer, operand);
  }
  const int64_t tail = inner.size % vec;
  if (!packs || (tail != 0 && (inner.size < vec || count < kWorthATail))) {
    map.add_pass(plan, nest, 1, 0);
    return;
  }
  nest.axes[nest.rank - 1].size -= tail;
  map.add_pass(plan, nest, vec, 0);
  if (tail == 0) return;
  nest.axes[nest.rank - 1].size = tail;
  map.add_pass(plan, nest, 1, inner.size - tail);
}

}  // namespace tenon::ops::portable
