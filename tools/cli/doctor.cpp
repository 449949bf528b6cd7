// tenon doctor: the load report, as a page to paste into a bug report.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <tenon/cpp/runtime.hpp>

#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

std::string text(const Json& object, const char* key) { return object.at(key).get<std::string>(); }

Json read_report() {
  try {
    return Json::parse(load_report(TENON_REPORT_OPEN_DEVICES));
  } catch (const Error& error) {
    // A bad value in one of the TENON_* variables kept the runtime from starting.
    if (error.status() == TENON_INVALID_ARGUMENT) throw UsageError(error.what());
    throw;
  }
}

// A file that could not be opened may have no name.
std::string title(const Json& plugin) {
  return text(plugin, "name").empty() ? "(no name)" : text(plugin, "name");
}

void print_section(const char* heading, const std::vector<Row>& rows) {
  std::cout << '\n' << heading << '\n';
  print_table(rows.empty() ? std::vector<Row>{{"none"}} : rows, "  ");
}

std::vector<Row> environment() {
  std::vector<Row> rows;
  for (const char* name :
       {"TENON_PLUGIN_PATH", "TENON_DISABLE", "TENON_PATCHES", "TENON_DEVICE", "TENON_FALLBACK",
        "TENON_CACHE_DIR", "TENON_PROBE_TIMEOUT_MS", "TENON_LOG", "TENON_DEPENDENT_LAUNCH",
        "TENON_HOST_COMPILER", "LD_LIBRARY_PATH"}) {
    if (const char* value = std::getenv(name)) rows.push_back({name, value});
  }
  return rows;
}

std::vector<Row> settings(const Json& report) {
  std::vector<Row> rows;
  for (const auto& entry : report.at("settings").items()) {
    const Json& value = entry.value();
    const std::string shown = value.is_string() ? value.get<std::string>() : value.dump();
    if (!shown.empty() && !value.empty()) rows.push_back({entry.key(), shown});
  }
  return rows;
}

std::vector<Row> searched(const Json& report) {
  std::vector<Row> rows;
  for (const Json& place : report.at("searched")) {
    const std::string note = text(place, "note");
    rows.push_back(
        {text(place, "origin"), text(place, "path") + (note.empty() ? "" : " (" + note + ")")});
  }
  return rows;
}

void print_plugin(const Json& plugin) {
  std::vector<Row> rows;
  const auto add = [&](const char* label, const std::string& value) {
    if (!value.empty()) rows.push_back({label, value});
  };
  add("file", text(plugin, "path"));
  add("manifest", text(plugin, "manifest"));
  add("version", text(plugin, "version"));
  add("why", text(plugin, "reason"));
  add("to do", text(plugin, "advice"));
  if (text(plugin, "state") == "loaded" && !plugin.at("started").get<bool>()) {
    add("devices", "none listed: it has none, or they must be asked for by name");
  }
  for (const Json& device : plugin.at("devices")) {
    const std::string error = text(device, "error");
    add("device", text(device, "id") + "  " + text(device, "name") +
                      (error.empty() ? "" : "  (cannot be opened: " + error + ")"));
  }
  for (const Json& note : plugin.at("notes")) add("note", note.get<std::string>());
  std::cout << "\nPlugin " << printable(title(plugin)) << ": " << printable(text(plugin, "state"))
            << '\n';
  print_table(rows, "  ");
}

bool is_ignored(const Json& plugin) { return text(plugin, "state") == "ignored"; }

// A folder may hold many files that are no plugins, so those of one reason are listed together.
std::vector<Row> ignored(const Json& plugins) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> paths;
  for (const Json& plugin : plugins) {
    if (!is_ignored(plugin)) continue;
    paths[{text(plugin, "reason"), text(plugin, "advice")}].push_back(text(plugin, "path"));
  }
  std::vector<Row> rows;
  for (const auto& [cause, files] : paths) {
    for (const std::string& file : files) rows.push_back({"file", file});
    rows.push_back({"why", cause.first});
    if (!cause.second.empty()) rows.push_back({"to do", cause.second});
  }
  return rows;
}

// A row for each submodule, and a column for each plugin that has an open device.
std::vector<Row> submodules(const Json& plugins) {
  std::vector<Row> rows;
  for (const Json& plugin : plugins) {
    if (plugin.at("submodules").empty()) continue;
    if (rows.empty()) rows.push_back({""});
    const size_t column = rows[0].size();
    rows[0].push_back(title(plugin));
    for (const auto& entry : plugin.at("submodules").items()) {
      auto row = std::find_if(rows.begin() + 1, rows.end(),
                              [&](const Row& other) { return other[0] == entry.key(); });
      if (row == rows.end()) row = rows.insert(row, {entry.key()});
      row->resize(column, "-");
      row->push_back(entry.value().get<std::string>());
    }
  }
  return rows;
}

std::vector<Row> patches(const Json& plugins) {
  std::vector<Row> rows;
  for (const Json& plugin : plugins) {
    for (const Json& patch : plugin.at("patches")) {
      rows.push_back({title(plugin), patch.get<std::string>()});
    }
  }
  return rows;
}

}  // namespace

ExitCode doctor(bool json) {
  const Json report = read_report();
  if (json) {
    print_json(report);
    return kFine;
  }
  const Json& plugins = report.at("plugins");
  std::cout << "Tenon " << text(report, "version") << ", ABI " << text(report, "abi") << '\n';
  for (const Json& error : report.at("errors")) {
    std::cout << "Error: " << printable(error.get<std::string>()) << '\n';
  }
  print_section("Environment", environment());
  print_section("Settings in force", settings(report));
  print_section("Searched, in order", searched(report));
  if (std::all_of(plugins.begin(), plugins.end(), is_ignored)) {
    std::cout << "\nNo plugin was found. Name a plugin's folder or file in TENON_PLUGIN_PATH.\n";
  }
  for (const Json& plugin : plugins) {
    if (!is_ignored(plugin)) print_plugin(plugin);
  }
  print_section("Ignored", ignored(plugins));
  print_section("Submodules", submodules(plugins));
  print_section("Patches", patches(plugins));
  return kFine;
}

}  // namespace tenon::tools
