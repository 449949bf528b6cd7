// tenon run: starts a command whose PyTorch uses Tenon, and ends with what ran where.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <tenon/cpp/device.hpp>

#include "plugin_api/text/typed.hpp"
#include "tools/cli/commands.hpp"

namespace tenon::tools {
namespace {

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// In a child, so that this process holds none of the device's memory while the command runs.
int check_default_device() {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    try {
      start_runtime();
      Device::current();
      _exit(kFine);
    } catch (const std::exception& error) {
      complain(error.what());
      _exit(dynamic_cast<const UsageError*>(&error) != nullptr ? kWrongUse : kFailed);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (!WIFEXITED(status)) throw std::runtime_error("the device's driver crashed as it started");
  return WEXITSTATUS(status);
}

void switch_pytorch_on() {
  const std::string given = variable_or_empty("TENON_TORCH");
  const std::string word = text::typed_word(given);
  const std::optional<bool> only_registers = text::typed_switch(given);
  if (!only_registers && !word.empty() && word != "cuda") {
    throw UsageError("TENON_TORCH: expected on, cuda or off, given \"" + given + "\"");
  }
  setenv("TENON_TORCH", only_registers.value_or(false) ? "on" : "cuda", 1);
  unsetenv("TORCH_DEVICE_BACKEND_AUTOLOAD");
  // A build tree has its Python package beside bin/.
  const auto python = std::filesystem::canonical("/proc/self/exe").parent_path() / "../python";
  if (std::filesystem::exists(python / "_tenon_autoload.py")) {
    const std::string before = variable_or_empty("PYTHONPATH");
    const std::string folder = python.lexically_normal();
    setenv("PYTHONPATH", (before.empty() ? folder : before + ":" + folder).c_str(), 1);
  }
}

// Each process that registers adds two lines, in bindings/torch/tenon_torch/_report.py.
class RunReport {
 public:
  RunReport() {
    const int file = mkstemp(path_.data());
    if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot make " + path_);
    close(file);
    setenv("TENON_RUN_REPORT", path_.c_str(), 1);
  }
  ~RunReport() { unlink(path_.c_str()); }
  RunReport(const RunReport&) = delete;
  RunReport& operator=(const RunReport&) = delete;

  Json sum() const {
    int started = 0;
    int finished = 0;
    std::map<std::string, Json> used;
    std::map<std::string, int64_t> fallbacks;
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line);) {
      const Json entry = Json::parse(line, nullptr, /*allow_exceptions=*/false);
      started += entry.contains("started") ? 1 : 0;
      if (!entry.contains("devices")) continue;
      ++finished;
      for (const Json& device : entry.at("devices")) {
        Json& kept = used.try_emplace(device.at("id"), device).first->second;
        kept["peak_bytes"] = std::max(kept.at("peak_bytes"), device.at("peak_bytes"));
      }
      for (const auto& each : entry.at("fallbacks").items()) {
        fallbacks[each.key()] += each.value().get<int64_t>();
      }
    }
    Json listed = Json::array();
    for (const auto& [id, device] : used) listed.push_back(device);
    return {{"processes", started},
            {"unreported", std::max(started - finished, 0)},
            {"devices", listed},
            {"fallbacks", fallbacks}};
  }

 private:
  std::string path_ =
      std::filesystem::absolute(std::filesystem::temp_directory_path() / "tenon-run-XXXXXX");
};

void print_what_ran(const Json& sum) {
  if (sum.at("processes") == 0) {
    complain("PyTorch did not use Tenon: it was not imported, or by a Python that lacks `tenon`");
    return;
  }
  for (const Json& device : sum.at("devices")) {
    const uint64_t peak = device.at("peak_bytes");  // The program may have reset it.
    complain("ran on " + device.at("id").get<std::string>() + " (" +
             device.at("name").get<std::string>() + ")" +
             (peak == 0 ? "" : ", with up to " + memory_text(peak)));
  }
  for (const auto& each : sum.at("fallbacks").items()) {
    complain("fell back to the CPU: " + each.key() + ", " + each.value().dump() +
             (each.value() == 1 ? " time" : " times"));
  }
  if (sum.at("unreported") != 0) {
    complain(sum.at("unreported").dump() + " of " + sum.at("processes").dump() +
             " processes gave no account, as one that is killed does not");
  } else if (sum.at("devices").empty()) {
    complain("nothing ran on a device: the program kept its tensors on the CPU");
  } else if (sum.at("fallbacks").empty()) {
    complain("no operator fell back to the CPU");
  }
}

// Gives the status of waitpid(), or nothing if the command cannot be started, which is in errno.
// Signals that a process sends to this one go on to the command. A terminal's reach it anyway.
std::optional<int> run_to_end(std::vector<std::string> command) {
  sigset_t awaited;
  sigset_t before;
  sigemptyset(&awaited);
  for (const int each : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    sigaddset(&awaited, each);
  }
  sigprocmask(SIG_BLOCK, &awaited, &before);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &before);
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0], nullptr, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (failure != 0) {
    errno = failure;
    return std::nullopt;
  }
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    siginfo_t sent{};
    const int number = sigwaitinfo(&awaited, &sent);
    if (number > 0 && number != SIGCHLD && sent.si_code != SI_KERNEL) kill(child, number);
  }
  return status;
}

}  // namespace

int run_on_tenon(const RunOptions& options, bool json) {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, no exit code would be kept.
  if (!options.device.empty()) setenv("TENON_DEVICE", options.device.c_str(), 1);
  switch_pytorch_on();
  if (const int code = check_default_device(); code != kFine) return code;
  const RunReport report;
  const std::optional<int> status = run_to_end(options.command);
  if (!status) {
    const int cause = errno;
    complain("cannot run " + options.command[0] + ": " + std::strerror(cause));
    return cause == ENOENT ? 127 : 126;
  }
  json ? print_json(report.sum()) : print_what_ran(report.sum());
  return WIFEXITED(*status) ? WEXITSTATUS(*status) : 128 + WTERMSIG(*status);
}

}  // namespace tenon::tools
