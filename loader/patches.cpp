#include "loader/patches.hpp"

#include <type_traits>

#include "loader/failure.hpp"
#include "loader/loader.hpp"
#include "loader/sized.hpp"

namespace tenon::loader {
namespace {

// Calls a plugin, and throws what it fails with or throws.
template <class Call>
void call_hook(const std::string& what, const Call& call) {
  forget_cause();
  if (const tenon_status status = guard(fail, call)) throw_failure(status, what);
}

// A frozen table, and a plain C one that forwards to it.
template <class Table>
struct Original {
  explicit Original(const Table& table) : frozen(table), abi(table.abi) {
    abi.size = sizeof(abi);
    if constexpr (std::is_same_v<Table, DeviceTable>) abi = {.size = sizeof(abi)};
    Table::each_slot([&]<auto Function, auto Member>(const char*, bool) {
      abi.*Function = nullptr;
      if (!(frozen.*Member)) return;
      abi.*Function = [](void* self, auto... args) {
        return (static_cast<const Original*>(self)->frozen.*Member)(args...);
      };
    });
  }

  const Table frozen;
  typename Table::Abi abi;
};

class Draft : public tenon_draft {
 public:
  Draft(bool own, Tables tables, Layers& layers)
      : tenon_draft{TENON_SIZED(tenon_draft), .original = get_original, .replace = replace_slots},
        own_(own),
        tables_(std::move(tables)),
        layers_(layers) {}

  // Throws the first failure of a call that the hook made.
  std::vector<std::string> commit(Tables& tables) {
    if (failure_) throw Error(*failure_);
    require(tables_.stream.native() || !(tables_.event.native() || tables_.graph.native()),
            "\"event\" and \"graph\" need a native \"stream\" table");
    tables = std::move(tables_);
    return std::move(replaced_);
  }

 private:
  template <class Act>
  tenon_status on_table(const char* name, const Act& act) noexcept {
    const tenon_status status = guard(fail, [&] {
      bool found = false;
      const auto visit = [&]<class Table>(Table& table) {
        if (name == nullptr || std::string_view(name) != Table::kName) return;
        found = true;
        act(table);
      };
      tables_.each(visit);
      visit(tables_.observer);
      if (!found) throw Error(TENON_NOT_FOUND, "there is no such table");
    });
    if (status != TENON_OK && !failure_) {
      failure_ = Error(status,
                       absl::StrCat("table \"", name != nullptr ? name : "", "\": ", last_error()));
    }
    return status;
  }

  static tenon_status get_original(tenon_draft* self, const char* name, const void** abi,
                                   void** abi_self) {
    Draft& draft = *static_cast<Draft*>(self);
    return draft.on_table(name, [&]<class Table>(const Table& table) {
      require(abi != nullptr && abi_self != nullptr,
              "`table` and `self`: expected pointers, given null");
      *abi = *abi_self = nullptr;
      if (table.provider == Provider::kAbsent) return;
      const auto kept = std::make_shared<Original<Table>>(table);
      draft.layers_.push_back(kept);
      *abi = &kept->abi;
      *abi_self = kept.get();
    });
  }

  static tenon_status replace_slots(tenon_draft* self, const char* name, const void* given,
                                    void* given_self) {
    Draft& draft = *static_cast<Draft*>(self);
    return draft.on_table(name, [&](auto& table) { draft.apply(table, given, given_self); });
  }

  template <class Table>
  void apply(Table& table, const void* given, void* self) {
    if (std::is_same_v<Table, KernelsTable> && !own_) {
      throw Error(TENON_UNSUPPORTED, "its kernels are listed already: use `patch_kernel`");
    }
    if (table.provider == Provider::kAbsent || std::is_same_v<Table, AutocastTable>) {
      const typename Table::Abi whole = validate<Table>(given);
      table = {};
      provide(table, Provider::kNative, whole, self);
      replaced_.emplace_back(Table::kName);
    } else {
      const auto abi = read_checked(static_cast<const typename Table::Abi*>(given), 0, "the table");
      const size_t before = replaced_.size();
      Table::each_slot([&]<auto Function, auto>(const char* slot, bool) {
        if (abi.*Function != nullptr) replaced_.push_back(absl::StrCat(Table::kName, ".", slot));
      });
      require(replaced_.size() != before, "it fills no slot");
      if constexpr (std::is_same_v<Table, DeviceTable>) {
        if (abi.count != nullptr || abi.describe != nullptr || abi.open != nullptr) {
          throw Error(TENON_UNSUPPORTED, "`count`, `describe` and `open` have run already");
        }
      }
      bind_slots(table, abi, self);
    }
    table.patched = true;
  }

  const bool own_;
  Tables tables_;
  Layers& layers_;
  std::vector<std::string> replaced_;
  std::optional<Error> failure_;
};

}  // namespace

std::optional<Hooks> Hooks::of(const Plugin& plugin) {
  const tenon_plugin& descriptor = plugin.descriptor;
  if (descriptor.get_plugin_table == nullptr) return std::nullopt;
  const void* given = nullptr;
  call_hook("it failed to give its \"patches\" table", [&] {
    return descriptor.get_plugin_table(descriptor.self, TENON_PATCHES_TABLE, kTableVersion, &given);
  });
  if (given == nullptr) return std::nullopt;
  const std::string what = "its \"patches\" table";
  const auto abi = read_checked(static_cast<const tenon_patches_table*>(given), 0, what);
  require(abi.patch_device != nullptr || abi.patch_kernel != nullptr, what,
          " has neither `patch_device` nor `patch_kernel`");
  return Hooks(abi, descriptor.self);
}

std::vector<std::string> Hooks::patch_device(const tenon_patch_target& target, bool own,
                                             Tables& tables, Layers& layers) const {
  if (abi_.patch_device == nullptr) return {};
  Draft draft(own, tables, layers);
  std::vector<std::string> replaced;
  call_hook(absl::StrCat("its hook failed on ", target.id), [&] {
    const tenon_status status = abi_.patch_device(self_, &target, &draft);
    if (status == TENON_OK) replaced = draft.commit(tables);
    return status;
  });
  return replaced;
}

std::optional<tenon_kernel> Hooks::patch_kernel(const tenon_patch_target& target,
                                                const tenon_kernel& original) const {
  if (abi_.patch_kernel == nullptr) return std::nullopt;
  std::optional<tenon_kernel> patched;
  call_hook(absl::StrCat("its hook failed on a kernel for ", original.op, " on ", target.id), [&] {
    const tenon_kernel* replacement = nullptr;
    const tenon_status status = abi_.patch_kernel(self_, &target, &original, &replacement);
    if (status != TENON_OK || replacement == nullptr) return status;
    const tenon_kernel given =
        read_checked(replacement, TENON_KERNEL_NO_CAPTURE, "the replacement");
    require(given.run != nullptr, "the replacement lacks `run`");
    patched = given;
    return status;
  });
  return patched;
}

}  // namespace tenon::loader
