// Every standard operator through the core, and autocast.
#include <tenon/helpers/dtype.hpp>

#include "conformance/suite/core.hpp"
#include "conformance/suite/objects.hpp"
#include "conformance/suite/operator_runner.hpp"
#include "conformance/suite/settings.hpp"
#include "conformance/suite/subject.hpp"

namespace tenon::conform {
namespace {

// Values meet every dtype. Other aspects seldom depend on it, and each new one may cost a build.
optest::Dtypes dtypes_to_try(const Recipe& recipe, Aspect aspect, Depth depth) {
  optest::Dtypes dtypes = recipe.by_popularity();
  const bool on_values = aspect == Aspect::kValues || aspect == Aspect::kEdgeValues;
  if (depth != Depth::kSlice && on_values) return dtypes;
  dtypes.resize(depth == Depth::kFull && recipe.leads ? 2 : 1);
  return dtypes;
}

// False if the recipe is left out.
bool check_aspect(OperatorRunner& runner, const Recipe& recipe, Aspect aspect) {
  const bool same_kernel = aspect == Aspect::kValues || aspect == Aspect::kEdgeValues;
  if (runner.depth() == Depth::kSlice && !recipe.leads && !same_kernel) return false;
  for (const Dtype dtype : dtypes_to_try(recipe, aspect, runner.depth())) {
    const bool for_grid = aspect == Aspect::kValues;
    if (for_grid) {
      for_each_call(recipe, Aspect::kPlain, dtype, runner.depth(), [&](const Args& args) {
        const auto [worker, passed] = runner.check(recipe.op, dtype, args);
        if (passed) fill_cell(recipe.op, dtype, worker, true);
      });
    }
    for_each_call(recipe, for_grid ? Aspect::kVariants : aspect, dtype, runner.depth(),
                  [&](const Args& args) { runner.check(recipe.op, dtype, args); });
  }
  return true;
}

TENON_CASE(Operators, WorkInPlace, .rule = "OP-5", .route = kCore, .parallel = true) {
  OperatorRunner runner(chosen_device());
  for (const Recipe& recipe : all_recipes()) check_aspect(runner, recipe, Aspect::kInPlace);
}

TENON_CASE(Operators, ReachElementsFarApart, .rule = "OP-7", .route = kCore) {
  if (settings().quick) skip("--quick leaves it out");
  Device& device = chosen_device();
  OperatorRunner runner(device);
  // The tensors span over 2^31 elements, of which a few are touched.
  constexpr uint64_t kBytes = 4 * kGiB + kMiB;
  if (!device.has_room(kBytes) || !Buffer::if_it_fits(device, kBytes)) {
    skip("the device has no room for an allocation of more than 4 GiB");
  }
  for (const Recipe& recipe : all_recipes()) {
    if (!recipe.leads) continue;
    for_each_call(recipe, Aspect::kFarApart, optest::kF16, runner.depth(),
                  [&](const Args& args) { runner.check(recipe.op, optest::kF16, args); });
  }
  optest::require(tenon_memory_trim(runner.rig().device()));
}

TENON_CASE(Operators, ReplayInAGraph, .rule = "OP-8", .route = kCore) {
  Device& device = chosen_device();
  OperatorRunner runner(device);
  if (!device.tables.graph.native()) credit(Worker::kEmulated);
  for (const Recipe& recipe : all_recipes()) {
    const Dtype dtype = recipe.by_popularity()[0];
    runner.check(recipe.op, dtype, recipe.plain(dtype, {1, 7, 67}), [&](const optest::Call& call) {
      const auto graph = runner.rig().capture([&] { call.issue(); });
      // The second replay shows what the first has used up.
      optest::require(tenon_graph_launch(graph.get(), runner.rig().stream()));
      call.load();
      optest::require(tenon_graph_launch(graph.get(), runner.rig().stream()));
    });
  }
}

TENON_CASE(Autocast, TableIsWhole, .rule = "AUT-1") { expect_whole(&Tables::autocast); }

TENON_CASE(Autocast, DtypesAreFloatsOfTheDevice, .rule = "AUT-2") {
  const Device& device = device_with(&Tables::autocast);
  const tenon_autocast_table& table = device.tables.autocast.abi;
  for (const tenon_dtype dtype : std::span(table.dtypes, table.dtype_count)) {
    const uint32_t code = TENON_DTYPE_CODE(dtype);
    expect(code != TENON_CODE_INT && code != TENON_CODE_UINT && code != TENON_CODE_BOOL &&
               device.computes(dtype),
           "an entry of autocast.dtypes", "a floating dtype that the description lists",
           dtype_name(dtype));
  }
}

TENON_CASE(Autocast, AProductRunsInTheDefaultDtype, .rule = "AUT-3", .route = kCore) {
  Device& device = own_device();
  OperatorRunner runner(device);
  tenon_submodule_state state = TENON_SUBMODULE_ABSENT;
  optest::require(tenon_device_submodule(core_handle(device), TENON_AUTOCAST_TABLE, &state));
  if (state == TENON_SUBMODULE_EMULATED) credit(Worker::kEmulated);
  uint32_t enabled = 0;
  tenon_dtype low = TENON_NO_DTYPE;
  optest::require(tenon_autocast_get(core_handle(device), &enabled, &low));
  if (!optest::half(low)) skip("the standard operators do not compute on " + dtype_name(low));

  // The reference gets the inputs as they should be once they are cast.
  std::array<optest::Tensor, 2> wide;
  Args args = {optest::Out{}};
  for (optest::Tensor& input : wide) {
    input = samples().random(optest::kF32, {32, 32});
    runner.rig().upload(input);
    args.emplace_back(optest::Tensor::of(low, input.shape, input.values()));
  }
  runner.check("matmul", low, args, [&](const optest::Call& call) {
    optest::Boxed boxed = call.box();
    for (size_t i = 0; i < wide.size(); ++i) boxed.views[i + 1] = runner.rig().view(wide[i]);
    optest::require(tenon_autocast_push(core_handle(device), 1, TENON_NO_DTYPE));
    optest::require(tenon_op_call_autocast(optest::find_operator("matmul"), runner.rig().stream(),
                                           boxed.args.data(), 3));
    optest::require(tenon_autocast_pop());
  });
}

}  // namespace

void declare_operator_cases() {
  const auto declare = [](const Recipe& recipe, const char* group, const char* rule,
                          Aspect aspect) {
    const auto body = [&recipe, aspect] {
      OperatorRunner runner(chosen_device());
      if (!check_aspect(runner, recipe, aspect)) {
        skip("--quick leaves it out where kernels have to be built");
      }
    };
    all_cases().push_back({absl::StrCat(group, ".", recipe.op), rule, kCore, body, true});
  };
  for (const Recipe& recipe : all_recipes()) {
    declare(recipe, "Values", "OP-1", Aspect::kValues);
    declare(recipe, "Layouts", "OP-2", Aspect::kLayouts);
    declare(recipe, "Shapes", "OP-3", Aspect::kShapes);
    if (recipe.edge_values) declare(recipe, "EdgeValues", "OP-4", Aspect::kEdgeValues);
    if (recipe.faults) declare(recipe, "Faults", "OP-6", Aspect::kFaults);
  }
}

}  // namespace tenon::conform
