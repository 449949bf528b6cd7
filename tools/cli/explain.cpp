// tenon explain: which kernel would run a typical call of an operator, and why no other.
#include <tenon/ops.h>

#include "plugin_api/text/typed.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/example_call.hpp"

namespace tenon::tools {
namespace {

Op find_op(const std::string& name) {
  check(tenon_ops_register());
  tenon_op* handle = nullptr;
  // A plugin's operator may have capitals in its name.
  for (const std::string& spelling :
       {name, std::string(text::bare(name)), text::typed_name(name)}) {
    if (tenon_op_find(spelling.c_str(), 0, &handle) == TENON_OK) return Op(handle);
  }
  std::string names;
  for (const Op op : Op::list()) names += std::string(names.empty() ? "" : ", ") + op.schema().name;
  throw UsageError("OP: expected one of " + names + "; given \"" + name + "\"");
}

tenon_dtype named_dtype(const std::string& name) {
  std::string word = text::typed_word(name);
  // As NumPy and PyTorch spell them: "uint8", "bfloat16".
  for (const auto& [full, brief] :
       {std::pair("uint", "u"), {"int", "i"}, {"float", "f"}, {"bfloat", "bf"}}) {
    if (word.starts_with(full)) word.replace(0, std::string_view(full).size(), brief);
  }
  const tenon_dtype dtype = parse_dtype(word);
  if (dtype != TENON_NO_DTYPE) return dtype;
  std::string names;
  for (const std::string_view known : kStandardDtypeNames) {
    names.append(names.empty() ? "" : ", ").append(known);
  }
  throw UsageError("--dtype: expected one of " + names + "; given \"" + name + "\"");
}

bool accepts(Op op, Device device, tenon_dtype dtype) {
  try {
    const ExampleCall call(op, device, dtype);
    return true;
  } catch (const Error&) {
    return false;
  }
}

tenon_dtype typical_dtype(Op op, Device device) {
  return !accepts(op, device, TENON_F32) && accepts(op, device, TENON_I32) ? TENON_I32 : TENON_F32;
}

void print(const Json& explanation) {
  const auto text = [](const Json& object, const char* key) {
    return printable(object.at(key).get<std::string>());
  };
  std::cout << text(explanation, "call") << "\n\n";
  std::vector<Row> rows = {{"KERNEL", "FROM", "PRIORITY", "DEVICE", "VERDICT"}};
  bool decomposed = false;
  for (const Json& kernel : explanation.at("candidates")) {
    decomposed |= kernel.at("verdict") == "chosen" && kernel.at("decomposition") == true;
    const std::string reason = text(kernel, "reason");
    rows.push_back({text(kernel, "name"), text(kernel, "source"), kernel.at("priority").dump(),
                    text(kernel, "device"),
                    text(kernel, "verdict") + (reason.empty() ? "" : ": " + reason)});
  }
  if (rows.size() > 1) {
    print_table(rows);
    std::cout << '\n';
  }
  if (explanation.at("runs_on").is_null()) {
    std::cout << "It does not run: " << text(explanation, "reason") << '\n';
  } else if (explanation.at("runs_on") == explanation.at("device")) {
    std::cout << "It runs on " << text(explanation, "device")
              << (decomposed ? ", as a decomposition into other operators" : "") << ".\n";
  } else {
    std::cout << "It falls back to " << text(explanation, "runs_on") << ", as no kernel of "
              << text(explanation, "device") << " takes it.\n";
  }
}

}  // namespace

ExitCode explain(const ExplainOptions& options, bool json) {
  const tenon_dtype asked =
      options.dtype.empty() ? tenon_dtype{TENON_NO_DTYPE} : named_dtype(options.dtype);
  const Op op = find_op(options.op);
  const Device device = options.device.empty() ? Device::current() : Device(options.device);
  const ExampleCall call(op, device, asked == TENON_NO_DTYPE ? typical_dtype(op, device) : asked);
  Json explanation = Json::parse(op.explain(device, call.args()));
  explanation["call"] = call.text();
  if (json) {
    print_json(explanation);
  } else {
    print(explanation);
  }
  return kFine;
}

}  // namespace tenon::tools
