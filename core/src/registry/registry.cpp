#include "core/src/registry/registry.hpp"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <span>

#include "core/src/memory/faults.hpp"
#include "loader/failure.hpp"
#include "loader/names.hpp"
#include "loader/sized.hpp"

namespace tenon::core {
namespace {

constexpr size_t kMaxTextBytes = 1024;

std::string text_of(const char* text, const std::string& argument, bool required) {
  if (text == nullptr || *text == '\0') {
    if (required) refuse(argument, "a name", text == nullptr ? "null" : "\"\"");
    return "";
  }
  if (strnlen(text, kMaxTextBytes + 1) > kMaxTextBytes) {
    refuse(argument, absl::StrCat("at most ", kMaxTextBytes, " bytes"), "more");
  }
  return text;
}

void check_param(const tenon_param& param, const std::string& argument) {
  constexpr uint32_t kForInputs =
      TENON_PARAM_HOST_SCALAR | TENON_PARAM_IN_PLACE | TENON_PARAM_NO_AUTOCAST;
  constexpr uint32_t kDirection = TENON_PARAM_IN | TENON_PARAM_OUT;
  loader::check_flags(param.flags, kDirection | TENON_PARAM_OPTIONAL | kForInputs, argument);
  if (param.kind == TENON_ARG_NONE || param.kind > TENON_ARG_TEXT) {
    refuse(argument + ".kind", "a TENON_ARG_* value other than NONE", param.kind);
  }
  const bool tensor = param.kind == TENON_ARG_TENSOR || param.kind == TENON_ARG_TENSORS;
  if (tensor && (param.flags & kDirection) == 0) {
    refuse(argument + ".flags", "TENON_PARAM_IN or _OUT on a tensor", "neither");
  }
  if (!tensor && (param.flags & TENON_PARAM_OUT) != 0) {
    refuse(argument + ".flags", "TENON_PARAM_OUT only on a tensor", "it on an attribute");
  }
  if ((param.flags & TENON_PARAM_OUT) != 0 && (param.flags & TENON_PARAM_HOST_SCALAR) != 0) {
    refuse(argument + ".flags", "TENON_PARAM_HOST_SCALAR only on an input", "it on an output");
  }
}

std::unique_ptr<Schema> copy_schema(const tenon_schema* given) {
  auto schema = std::make_unique<Schema>();
  tenon_schema& abi = schema->abi = loader::read_sized(given, "`schema`");
  const auto own = [&](const char*& text, const std::string& argument, bool required) {
    const std::string& kept = schema->strings.emplace_back(text_of(text, argument, required));
    if (text != nullptr) text = kept.c_str();
  };
  loader::check_flags(abi.flags, 0, "`schema`");
  own(abi.name, "schema.name", true);
  own(abi.fault, "schema.fault", false);
  if (abi.version == 0) refuse("schema.version", "1 or more", 0);
  if (abi.autocast > TENON_AUTOCAST_PROMOTE) {
    refuse("schema.autocast", "a TENON_AUTOCAST_* policy", abi.autocast);
  }
  if (abi.param_count > TENON_MAX_ARGS) {
    refuse("schema.param_count", absl::StrCat("at most ", TENON_MAX_ARGS), abi.param_count);
  }
  for (uint32_t i = 0; i < abi.param_count; ++i) {
    const std::string argument = absl::StrCat("schema.params[", i, "]");
    tenon_param& param = schema->params.emplace_back(non_null(abi.params, "schema.params")[i]);
    own(param.name, argument + ".name", true);
    own(param.example, argument + ".example", false);
    check_param(param, argument);
  }
  abi.params = schema->params.data();
  schema->defaults = std::make_unique<Defaults>(schema->params, abi.defaults);
  abi.defaults = schema->defaults->stated();
  return schema;
}

std::unique_ptr<Kernel> copy_kernel(const tenon_kernel* given, const Driver* owner,
                                    const Device* only) {
  const tenon_kernel abi = loader::read_sized(given, "`kernel`");
  std::string source =
      owner != nullptr ? owner->plugin.name : text_of(abi.source, "kernel.source", false);
  if (source.empty()) source = "application";
  loader::check_flags(abi.flags, TENON_KERNEL_NO_CAPTURE, "`kernel`");
  if (abi.op_version == 0) refuse("kernel.op_version", "1 or more", 0);
  if (abi.run == nullptr) refuse("kernel.run", "a function", "null");
  auto kernel = std::make_unique<Kernel>(
      Kernel{abi, text_of(abi.op, "kernel.op", true), text_of(abi.name, "kernel.name", false),
             text_of(abi.device_type, "kernel.device_type", false), source, owner, only});
  if (!kernel->device_type.empty() && !loader::is_plugin_name(kernel->device_type)) {
    refuse("kernel.device_type", "a plugin's name, such as \"host\"",
           absl::StrCat("\"", kernel->device_type, "\""));
  }
  if (kernel->name.empty()) kernel->name = source;
  kernel->abi.op = kernel->op.c_str();
  kernel->abi.name = kernel->name.c_str();
  kernel->abi.source = kernel->source.c_str();
  kernel->abi.device_type = kernel->device_type.empty() ? nullptr : kernel->device_type.c_str();
  return kernel;
}

// What a plugin lists, kept aside until it has listed all.
struct Draft : tenon_registrar {
  const Driver* driver;
  const Device* device;
  std::vector<std::unique_ptr<Schema>> schemas;
  std::vector<std::unique_ptr<Kernel>> kernels;
};

}  // namespace

// An instance holds the lock.
class Registry {
 public:
  Op& op(const std::string& name, uint32_t version) {
    Op*& op = all().by_name[{name, version}];
    if (op == nullptr) op = &all().by_code.emplace_back(name, version, all().by_code.size() + 1);
    return *op;
  }

  // Null if the operator has a schema already. It gets its schema and handle in one step, so that
  // whoever is told that it exists can find it.
  static Op* add(std::unique_ptr<Schema> schema) {
    Op& op = Registry().op(schema->abi.name, schema->abi.version);
    tenon_op* handle = make_handle<tenon_op>(op);
    if (const Registry registry; op.schema_ == nullptr) {
      const char* meaning = schema->abi.fault;
      fault_meanings()[op.code_] =
          absl::StrCat(op.name(), ": ", meaning != nullptr ? meaning : "its kernel met bad data");
      op.schema_ = std::move(schema);
      op.handle_ = handle;
      return &op;
    }
    take_object(handle, "op");
    return nullptr;
  }

  void add(std::unique_ptr<Kernel> kernel) {
    Op& target = op(kernel->op, kernel->abi.op_version);
    const auto place = std::ranges::find_if(target.kernels_, [&](const auto& other) {
      return other->abi.priority <= kernel->abi.priority;
    });
    target.kernels_.insert(place, std::move(kernel));
    ++target.revision_;
  }

  void collect(const Op& op, const Device& device, std::vector<const Kernel*>& found) const {
    for (const auto& kernel : op.kernels_) {
      if (kernel->owner != nullptr && kernel->owner->rejected) continue;
      const bool for_type =
          kernel->device_type.empty() || kernel->device_type == device.driver().plugin.name;
      if (kernel->only != nullptr ? kernel->only == &device : for_type)
        found.push_back(kernel.get());
    }
  }

  // "version 2 on host", for the kernels of every version of the operator.
  std::set<std::string> kernel_targets(const std::string& name) {
    std::set<std::string> targets;
    for (const Op* op : versions_of(name)) {
      for (const auto& kernel : op->kernels_) {
        if (kernel->owner != nullptr && kernel->owner->rejected) continue;
        const std::string& type = kernel->device_type;
        const std::string where = kernel->only != nullptr ? kernel->only->id() : type;
        targets.insert(
            absl::StrCat("version ", op->version(), " on ", where.empty() ? "any device" : where));
      }
    }
    return targets;
  }

  // In rising order, with those that have no schema yet.
  std::vector<Op*> versions_of(const std::string& name) {
    const auto& ops = all().by_name;
    std::vector<Op*> found;
    for (auto at = ops.lower_bound({name, 0}); at != ops.end() && at->first.first == name; ++at) {
      found.push_back(at->second);
    }
    return found;
  }

  void revise_all() {
    for (Op& known : all().by_code) ++known.revision_;
  }

  struct Ops {
    std::deque<Op> by_code;
    std::map<std::pair<std::string, uint32_t>, Op*> by_name;
  };
  Ops& all() {
    static auto* const ops = new Ops;
    return *ops;
  }

 private:
  std::lock_guard<std::mutex> lock_{table_mutex()};
};

std::vector<const Kernel*> Op::kernels_for(const Device& device) const {
  std::vector<const Kernel*> found;
  Registry().collect(*this, device, found);
  return found;
}

std::vector<const Kernel*> all_kernels_for(const Device& device) {
  Registry registry;
  std::vector<const Kernel*> found;
  for (const Op& op : registry.all().by_code) registry.collect(op, device, found);
  return found;
}

std::atomic<uint64_t>& Op::fallbacks(const Device& device) {
  const std::lock_guard lock(table_mutex());
  for (auto& [counted, count] : fallbacks_) {
    if (counted == &device) return count;
  }
  return fallbacks_.emplace_back(&device, 0).second;
}

Op& register_schema(const tenon_schema* schema) {
  auto copy = copy_schema(schema);
  const std::string name = absl::StrCat(copy->abi.name, " version ", copy->abi.version);
  Op* op = Registry::add(std::move(copy));
  if (op == nullptr) fail(TENON_ALREADY_EXISTS, "operator ", name, " is already defined");
  return *op;
}

void register_kernel(const tenon_kernel* kernel) {
  auto copy = copy_kernel(kernel, nullptr, nullptr);
  Registry().add(std::move(copy));
}

void register_plugin_kernels(loader::KernelsTable& table, const Driver& driver,
                             const Device* device) {
  if (!table.list) return;
  const tenon_registrar registrar = {
      TENON_SIZED(tenon_registrar),
      .add_kernel =
          [](tenon_registrar* self, const tenon_kernel* kernel) {
            Draft& draft = *static_cast<Draft*>(self);
            return guard(loader::fail, [&] {
              draft.kernels.push_back(copy_kernel(kernel, draft.driver, draft.device));
            });
          },
      .add_schema =
          [](tenon_registrar* self, const tenon_schema* schema) {
            Draft& draft = *static_cast<Draft*>(self);
            return guard(loader::fail, [&] {
              auto copy = copy_schema(schema);
              loader::require_prefix(copy->abi.name);
              draft.schemas.push_back(std::move(copy));
            });
          },
  };
  Draft draft{registrar, &driver, device};
  const tenon_status status = guard(loader::fail, [&] { return table.list(&draft); });
  if (status != TENON_OK) {
    table = {};
    table.reason = "the plugin failed to list its kernels: " + loader::take_cause(status);
    return;
  }
  for (auto& schema : draft.schemas) Registry::add(std::move(schema));
  for (auto& kernel : draft.kernels) Registry().add(std::move(kernel));
}

void forget_kernel_choices() { Registry().revise_all(); }

std::vector<Op*> defined_ops() {
  Registry registry;
  std::vector<Op*> ops;
  for (const auto& [name, op] : registry.all().by_name) {
    if (op->handle() != nullptr && (op->schema().flags & TENON_SCHEMA_INTERNAL) == 0) {
      ops.push_back(op);
    }
  }
  return ops;
}

Op* find_op(const std::string& name, uint32_t version) {
  Op* found = nullptr;
  for (Op* op : Registry().versions_of(name)) {
    if (op->handle() != nullptr && (version == 0 || op->version() == version)) found = op;
  }
  return found;
}

void throw_no_op(const std::string& name, uint32_t version) {
  const auto is_standard = [](const Op* op) { return !loader::has_prefix(op->name()); };
  std::string cause;
  if (const Op* newest = find_op(name, 0)) {
    cause = absl::StrCat(": its newest is ", newest->version());
  } else if (!loader::has_prefix(name) && std::ranges::none_of(defined_ops(), is_standard)) {
    cause = ": the standard ones exist only after tenon_ops_register()";
  }
  fail(TENON_NOT_FOUND, "there is no operator \"", name, "\"",
       version != 0 ? absl::StrCat(" of version ", version) : "", cause);
}

std::string kernel_targets(const Op& op) {
  return absl::StrJoin(Registry().kernel_targets(op.name()), ", ");
}

}  // namespace tenon::core
