#include "plugins/host/compiler/build.hpp"

#include <tenon/helpers/c_entries.h>

#include <array>
#include <fstream>
#include <sstream>
#include <tenon/helpers/guard.hpp>

namespace tenon::host {
namespace {

namespace fs = std::filesystem;

// None changes a result. Kernels read no errno and no floating-point flag, and cast their pointers.
constexpr std::array kCompileFlags = {
    "-std=c11",
    "-O3",
    "-fPIC",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",
    "-fstack-clash-protection",
    "-Werror=vla",
    "-Werror=implicit-function-declaration",
#ifdef __x86_64__
    "-march=native",
#endif
};

// Only this user can enter it, and it is removed with all that it holds.
class BuildFolder {
 public:
  BuildFolder() {
    const char* parent = secure_getenv("TMPDIR");
    std::string name =
        fs::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp") / "tenon-build-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(),
                              "cannot make " + name + " (TMPDIR says where to build)");
    }
    path_ = name;
  }
  ~BuildFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }
  BuildFolder(const BuildFolder&) = delete;
  BuildFolder& operator=(const BuildFolder&) = delete;

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

std::string contents_of(const fs::path& file) {
  return (std::ostringstream() << std::ifstream(file, std::ios::binary).rdbuf()).str();
}

void save_text(const fs::path& file, const std::string& text) {
  if (std::ofstream(file, std::ios::binary) << text << std::flush) return;
  throw std::system_error(errno, std::generic_category(), "cannot write " + file.string());
}

std::string entries_of(const std::string& preprocessed) {
  char* text = nullptr;
  size_t bytes = 0;
  FILE* out = open_memstream(&text, &bytes);
  if (out == nullptr) throw std::bad_alloc();
  tenon_c_write_entries(out, preprocessed.c_str());
  std::fclose(out);
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return {text, bytes};
}

// The sum of all frames, which bounds any chain of calls without recursion. -fstack-usage leaves
// lines of "function <tab> bytes <tab> kind", in a file whose name is the compiler's choice.
uint64_t stack_usage_in(const fs::path& folder) {
  uint64_t total = 0;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() != ".su") continue;
    std::ifstream lines(file);
    uint64_t bytes = 0;
    for (std::string function; std::getline(lines, function, '\t') && lines >> bytes;) {
      total += bytes;
      std::getline(lines, function);
    }
  }
  return total;
}

}  // namespace

std::string build_identity() {
  std::string text = entries_of("tn_kernel_follows[sizeof(1) > 0]; void f(int* a, int b) {}");
  for (const char* flag : kCompileFlags) text += flag;
  return std::to_string(std::hash<std::string>()(text));
}

LibraryImage build_library(const CompilerCommand& compiler, const std::string& source,
                           std::span<const char* const> options) {
  const BuildFolder folder;
  const fs::path input = folder.path() / "input";
  const fs::path log = folder.path() / "log";
  // Text comes on standard input, so an #include looks in the working directory.
  const auto run = [&](const std::string& text, const char* language, const fs::path& output,
                       std::initializer_list<std::string> more) {
    std::vector<std::string> words(kCompileFlags.begin(), kCompileFlags.end());
    words.insert(words.end(), {"-x", language, "-", "-x", "none", "-o", output});
    words.insert(words.end(), options.begin(), options.end());
    words.insert(words.end(), more);
    save_text(input, text);
    if (compiler.run(words, input, log) && fs::exists(output)) return contents_of(output);
    const std::string said = contents_of(log);
    throw Error(TENON_INVALID_ARGUMENT,
                said.empty() ? "no output and no message from " + compiler.identity() : said);
  };
  // The prelude's macros would garble <math.h>, were the user's text the first to include it.
  const std::string preprocessed =
      run(source, "c", folder.path() / "kernels.i", {"-E", "-include", "math.h"});
  try {
    return {run(preprocessed + entries_of(preprocessed), "cpp-output", folder.path() / "kernels.so",
                {"-fstack-usage", "-shared", "-pipe", "-Wl,-Bsymbolic,-z,defs,-z,now", "-lm"}),
            stack_usage_in(folder.path())};
  } catch (const Error& error) {
    // If the user's text fails alone too, its log is not buried under that of the entries.
    if (error.status() == TENON_INVALID_ARGUMENT) {
      run(preprocessed, "cpp-output", folder.path() / "kernels.s", {"-S"});
    }
    throw;
  }
}

}  // namespace tenon::host
