#include "loader/tables.hpp"

#include <algorithm>
#include <span>

#include "loader/loader.hpp"

namespace tenon::loader {
namespace {

constexpr uint32_t kMaxAutocastDtypes = 256;

// `get` asks the plugin for a table by name.
template <class Table, class Get>
void fetch(Table& table, void* self, const Get& get) {
  const void* given = nullptr;
  forget_cause();
  tenon_status status = guard(fail, [&] { return get(Table::kName, &given); });
  if (status != TENON_OK) {
    table.reason = take_cause(status);
  } else if (given != nullptr) {
    status = guard(fail, [&] { provide(table, Provider::kNative, validate<Table>(given), self); });
    if (status != TENON_OK) table.reason = "the plugin's table was refused: " + take_cause(status);
  }
}

template <class Table>
void drop_without_streams(Table& table, const Tables& tables) {
  if (!table.native() || tables.stream.native()) return;
  table = {};
  table.reason = "the plugin's table was refused: it needs a native \"stream\" table";
}

}  // namespace

void check_fields(const tenon_compiler_table& abi) {
  require(abi.language != nullptr, "`language` is null");
  require(abi.identity != nullptr, "`identity` is null");
  require(abi.prelude == nullptr || abi.dialect_version != 0,
          "it has a `prelude` and no `dialect_version`");
}

void check_fields(const tenon_autocast_table& abi) {
  require(abi.dtypes != nullptr && abi.dtype_count != 0 && abi.dtype_count <= kMaxAutocastDtypes,
          "expected 1 to ", kMaxAutocastDtypes, " `dtypes`");
  const std::span dtypes(abi.dtypes, abi.dtype_count);
  require(std::ranges::count(dtypes, abi.default_dtype) != 0,
          "`default_dtype` is not among its `dtypes`");
}

Tables fetch_tables(const Plugin& plugin, void* device) {
  Tables tables;
  provide(tables.device, Provider::kNative, plugin.device_table, device);
  const tenon_plugin& descriptor = plugin.descriptor;
  if (descriptor.get_table == nullptr) return tables;
  tables.each([&](auto& table) {
    if (table.native()) return;
    fetch(table, device, [&](const char* name, const void** given) {
      return descriptor.get_table(descriptor.self, device, name, kTableVersion, given);
    });
  });
  drop_without_streams(tables.event, tables);
  drop_without_streams(tables.graph, tables);
  return tables;
}

KernelsTable fetch_plugin_kernels(const Plugin& plugin) {
  KernelsTable table;
  const tenon_plugin& descriptor = plugin.descriptor;
  if (descriptor.get_plugin_table == nullptr) return table;
  fetch(table, descriptor.self, [&](const char* name, const void** given) {
    return descriptor.get_plugin_table(descriptor.self, name, kTableVersion, given);
  });
  return table;
}

}  // namespace tenon::loader
