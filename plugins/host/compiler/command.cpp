#include "plugins/host/compiler/command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <functional>
#include <set>
#include <tenon/helpers/guard.hpp>

#include "plugin_api/text/typed.hpp"

namespace tenon::host {
namespace {

namespace fs = std::filesystem;

bool is_program(const fs::path& file) {
  std::error_code ignored;
  return fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0;
}

// Every program that `name` may stand for, the best first. The working directory is not searched.
std::vector<fs::path> programs_called(const fs::path& name) {
  std::vector<fs::path> files;
  if (name.has_parent_path()) {
    files.push_back(fs::absolute(name));
  } else {
    const char* path = secure_getenv("PATH");
    for (const auto folder : text::typed_list(path != nullptr ? path : "/usr/bin:/bin", ":")) {
      if (folder.starts_with('/')) files.push_back(folder / name);
    }
  }
  std::erase_if(files, std::not_fn(is_program));
  return files;
}

std::vector<std::string> default_command() {
  for (const char* name : {"cc", "gcc", "clang", "c++", "g++", "clang++"}) {
    if (!programs_called(name).empty()) return {name};
  }
  throw Error(TENON_UNSUPPORTED,
              "kernels of your own need a C compiler, and PATH has no cc, gcc or clang. Install "
              "GCC or Clang (on Debian: apt install gcc libc6-dev), or name one in "
              "TENON_HOST_COMPILER");
}

// The setting is one program, whose path may have blanks, or else words such as "ccache gcc".
std::vector<std::string> named_command(std::string_view setting) {
  const fs::path whole = text::typed_path(setting).value_or("");
  if (!programs_called(whole).empty()) return {whole};
  std::vector<std::string> words;
  for (const std::string_view word : text::typed_list(text::bare(setting), " \t")) {
    words.emplace_back(text::typed_path(word).value_or(word));
  }
  if (!words.empty() && programs_called(words[0]).empty()) words[0] = text::typed_word(words[0]);
  if (!words.empty() && !programs_called(words[0]).empty()) return words;
  throw Error(TENON_UNSUPPORTED,
              "TENON_HOST_COMPILER: expected on, off, or the name or path of a C compiler that is "
              "installed, given \"" +
                  std::string(setting) + '"');
}

std::vector<std::string> chosen_command() {
  const char* setting = secure_getenv("TENON_HOST_COMPILER");
  if (setting == nullptr || text::bare(setting).empty()) return default_command();
  const std::optional<bool> on = text::typed_switch(setting);
  if (!on) return named_command(setting);
  if (*on) return default_command();
  throw Error(TENON_UNSUPPORTED, "TENON_HOST_COMPILER turns it off");
}

// A wrapper such as ccache stands before the real compiler on PATH, so every match counts.
std::string stamps_of(const std::vector<std::string>& words) {
  std::set<std::string> stamps;
  for (const std::string& word : words) {
    for (const fs::path& file : programs_called(word)) {
      struct stat about = {};
      stat(file.c_str(), &about);
      stamps.insert(std::to_string(about.st_size) + "@" + std::to_string(about.st_mtim.tv_sec) +
                    "." + std::to_string(about.st_mtim.tv_nsec));
    }
  }
  std::string text;
  for (const std::string& stamp : stamps) text += " " + stamp;
  return text;
}

// Unlike fork(), this is safe among threads and runs no handler of pthread_atfork().
pid_t spawn_program(std::vector<std::string> words, const fs::path& input, const fs::path& log) {
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  // Ctrl-C must reach it from any thread, and it must be able to wait for its own children.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  pid_t child = 0;
  const int error = posix_spawn(&child, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + words[0]);
  return child;
}

}  // namespace

CompilerCommand::CompilerCommand() : words_(chosen_command()) {
  const std::string stamps = stamps_of(words_);
  words_[0] = programs_called(words_[0]).at(0);
  for (const std::string& word : words_) identity_ += word + " ";
  identity_ += fs::canonical(words_[0]).string() + stamps;
}

bool CompilerCommand::run(const std::vector<std::string>& arguments, const fs::path& input,
                          const fs::path& log) const {
  std::vector<std::string> words = words_;
  words.insert(words.end(), arguments.begin(), arguments.end());
  const pid_t child = spawn_program(std::move(words), input, log);
  int status = 0;  // It stays so if the program reaps its children, and the outputs must tell.
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) {
    throw Error(WTERMSIG(status) == SIGINT ? TENON_INTERRUPTED : TENON_FAILED,
                words_[0] + " was ended by signal " + std::to_string(WTERMSIG(status)));
  }
  return status == 0;
}

}  // namespace tenon::host
