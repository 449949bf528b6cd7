// Users' operators, from a signature and the source of their kernels.
#include <tenon/ops/custom.h>

#include "parts.hpp"
#include "sources.hpp"

namespace tenon::python {
namespace {

using Text = Hinted<"str">;
using Policy = Hinted<"typing.Literal['untouched', 'lower', 'fp32', 'promote']">;

// A C string that is null for None.
class OptionalText {
 public:
  OptionalText(const char* argument, nb::handle value) {
    if (value.is_none()) return;
    text_ = string_of(argument, value);
    c_text(("`" + std::string(argument) + "`").c_str(), *text_);
  }
  operator const char*() const { return text_ ? text_->c_str() : nullptr; }

 private:
  std::optional<std::string> text_;
};

tenon_autocast_policy policy_of(const std::string& name) {
  if (name == "untouched") return TENON_AUTOCAST_UNTOUCHED;
  if (name == "lower") return TENON_AUTOCAST_LOWER;
  if (name == "fp32") return TENON_AUTOCAST_FP32;
  if (name == "promote") return TENON_AUTOCAST_PROMOTE;
  detail::refuse("`autocast`", "\"untouched\", \"lower\", \"fp32\" or \"promote\"", name);
}

OperatorObject define_operator(const std::string& signature, uint32_t version,
                               const Policy& autocast, const Text& fault) {
  start();
  const OptionalText fault_text("fault", fault);
  const tenon_custom_definition definition = {
      TENON_SIZED(tenon_custom_definition), .signature = c_text("`signature`", signature),
      .version = version, .autocast = policy_of(string_of("autocast", autocast)),
      .fault = fault_text};
  return nb::borrow(PyOperator::of(Op(detail::fetch<tenon_op*>(tenon_custom_define, &definition))));
}

void implement(const PyOperator& self, const SourceLike& source, const Text& grid,
               const ShapeLike& block, const Text& function, const Text& language,
               const Text& device_type, const Text& architecture, const Text& where,
               const Options& options, uint32_t shared_bytes, bool dependent, bool deterministic) {
  const Source read(source, !language.is_none(), options);
  const OptionalText texts[] = {
      {"function", function},         {"language", language}, {"device_type", device_type},
      {"architecture", architecture}, {"where", where},       {"grid", grid}};
  tenon_custom_implementation implementation = {
      TENON_SIZED(tenon_custom_implementation),
      .flags = deterministic ? 0 : uint32_t{TENON_KERNEL_NONDETERMINISTIC},
      .source = &read.get(),
      .function = texts[0],
      .language = texts[1],
      .device_type = texts[2],
      .architecture = texts[3],
      .where = texts[4],
      .grid = texts[5],
      .shared_bytes = shared_bytes,
      .launch_flags = dependent ? uint32_t{TENON_LAUNCH_DEPENDENT} : 0};
  read_extent("block", block, implementation.block);
  check(tenon_custom_implement(self.op().get(), &implementation));
}

}  // namespace

void bind_definitions(nb::module_& module, nb::class_<PyOperator>& type) {
  module.def("define_operator", define_operator, "signature"_a, nb::kw_only(), "version"_a = 1,
             "autocast"_a = "untouched", "fault"_a = nb::none(),
             "Registers an operator such as \"acme::scale(out y: f32[n], x: f32[n], k: f32)\".\n\n"
             "Give it kernels with implement(). `fault` is what it means if one reports a fault.");
  type.def("implement", implement, "source"_a, nb::kw_only(), "grid"_a = nb::none(),
           "block"_a = 256, "function"_a = nb::none(), "language"_a = nb::none(),
           "device_type"_a = nb::none(), "architecture"_a = nb::none(), "where"_a = nb::none(),
           "options"_a = nb::tuple(), "shared_bytes"_a = 0, "dependent"_a = false,
           "deterministic"_a = true,
           "Adds a kernel to an operator from define_operator().\n\n"
           "`source` is text in the portable dialect or in `language`, or a binary. `grid` is in "
           "the signature's sizes, such as \"n / 256\". Give `deterministic=False` if the same "
           "inputs may give other bits.");
}

}  // namespace tenon::python
