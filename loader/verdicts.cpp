#include "loader/verdicts.hpp"

#include <absl/strings/str_cat.h>
#include <sys/utsname.h>
#include <tenon/base.h>
#include <unistd.h>

#include <cstdlib>

#include "loader/cache_file.hpp"
#include "loader/fields.hpp"
#include "loader/files.hpp"
#include "loader/names.hpp"
#include "loader/spawn.hpp"

namespace tenon::loader {
namespace {

using WallClock = std::chrono::system_clock;

// Only a digest, as the values are none of the cache's business.
std::string values_of(const std::vector<std::string>& variables) {
  FieldWriter writer;
  for (const std::string& variable : variables) {
    const char* value = std::getenv(variable.c_str());
    writer.text(variable).number(value != nullptr ? 1 : 0).text(value != nullptr ? value : "");
  }
  return digest(writer.bytes());
}

}  // namespace

Verdicts::Verdicts(std::filesystem::path folder, std::filesystem::path helper)
    : folder_(std::move(folder)), helper_(std::move(helper)) {
  // Machines that share a home folder may not share an instruction set or a kernel driver.
  utsname machine{};
  uname(&machine);
  FieldWriter writer;
  writer.text("verdict").text(kProtocol).number(TENON_ABI_MAJOR).number(TENON_ABI_MINOR);
  writer.text(machine.nodename).text(machine.release).number(geteuid()).text(helper_.native());
  setting_ = writer.list(linker_variables()).bytes();
}

std::string Verdicts::key(const Trial& trial) const {
  FieldWriter writer;
  writer.number(trial.size());
  for (const Step& step : trial) writer.text(action_word(step.action)).text(step.library);
  return setting_ + writer.bytes();
}

std::optional<Outcome> Verdicts::find(const Trial& trial) {
  const std::string name = key(trial);
  const auto variables = read_cached(folder_, name);
  if (!variables) return std::nullopt;
  const auto verdict = read_cached(folder_, name + values_of(FieldReader(*variables).list()));
  return verdict ? check(*verdict) : std::nullopt;
}

std::optional<Outcome> Verdicts::check(std::string_view verdict) {
  FieldReader reader(verdict);
  Outcome outcome = {.kind = Outcome::kPassed, .name = reader.text(), .files = reader.list()};
  const std::vector<std::string> stamps = reader.list();
  if (!reader.whole() || stamps.size() != outcome.files.size() || !is_plugin_name(outcome.name)) {
    return std::nullopt;
  }
  for (size_t i = 0; i < stamps.size(); ++i) {
    const auto [known, is_new] = stamps_.try_emplace(outcome.files[i]);
    if (is_new) known->second = stamp(outcome.files[i]).text;
    if (known->second != stamps[i]) return std::nullopt;
  }
  return outcome;
}

bool Verdicts::keep(const Trial& trial, const Outcome& outcome, WallClock::time_point began,
                    std::string& error) {
  if (folder_.empty()) return true;
  std::vector<std::string> files = outcome.files;
  files.push_back(helper_);
  std::vector<std::string> stamps;
  for (const std::string& file : files) {
    const Stamp now = stamp(file);
    // A time in the future is a file server's clock, and says nothing about the trial.
    if (now.changed > began && now.changed <= WallClock::now()) return false;
    stamps.push_back(stamps_[file] = now.text);
  }
  const std::string name = key(trial);
  error = write_cached(folder_, name + values_of(outcome.variables),
                       FieldWriter().text(outcome.name).list(files).list(stamps).bytes());
  if (error.empty()) {
    error = write_cached(folder_, name, FieldWriter().list(outcome.variables).bytes());
  }
  return true;
}

}  // namespace tenon::loader
