#include "plugins/host/compiler/library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <tenon/helpers/c_entries.h>

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <tenon/helpers/guard.hpp>

namespace tenon::host {
namespace {

// It goes before the library. The dynamic linker would crash on a file that is cut short, and the
// CPU on an instruction that it lacks.
struct BinaryHeader {
  uint64_t checksum;  // Of all that follows it.
  uint64_t cpu;
  uint64_t stack_bytes;
};

uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// All zero if `bytes` has none at that offset.
template <class T>
T struct_at(std::string_view bytes, uint64_t offset) {
  T value{};
  if (offset + sizeof(T) <= bytes.size()) std::memcpy(&value, &bytes[offset], sizeof(T));
  return value;
}

// TN_SHARED is thread-local, and the C library ends the process if it finds no room for that.
uint64_t thread_local_bytes(std::string_view file) {
  const auto elf = struct_at<ElfW(Ehdr)>(file, 0);
  for (uint64_t i = 0; i < elf.e_phnum; ++i) {
    const auto segment = struct_at<ElfW(Phdr)>(file, elf.e_phoff + i * elf.e_phentsize);
    if (segment.p_type == PT_TLS) return segment.p_memsz;
  }
  return 0;
}

void require_at_most(const char* what, uint64_t limit, uint64_t bytes) {
  if (bytes <= limit) return;
  throw Error(TENON_INVALID_ARGUMENT, std::string(what) + ": expected at most " +
                                          std::to_string(limit) + " bytes in a program, given " +
                                          std::to_string(bytes));
}

// The dynamic linker takes a path that it has seen for the same library, and descriptors' numbers
// come again. So each load spells its path in a new way.
std::string unseen_path_of(int descriptor) {
  static std::atomic<uint64_t> loads;
  std::string path = std::filesystem::canonical("/proc/self/fd");  // A debugger has another self.
  for (uint64_t bits = ++loads; bits != 0; bits /= 2) path += bits % 2 != 0 ? "/." : "/";
  return path + "/" + std::to_string(descriptor);
}

// From memory, so that it needs no folder in which files may be written and run.
void* open_from_memory(std::string_view bytes) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(
      fdopen(memfd_create("tenon-kernels", MFD_CLOEXEC), "w"), std::fclose);
  if (file == nullptr || std::fwrite(bytes.data(), bytes.size(), 1, file.get()) != 1 ||
      std::fflush(file.get()) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot make a file in memory");
  }
  const std::string path = unseen_path_of(fileno(file.get()));
  std::fenv_t mode;  // A library that a user built with -ffast-math changes it.
  std::fegetenv(&mode);
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  std::fesetenv(&mode);
  if (handle == nullptr) throw Error(TENON_FAILED, dlerror());
  return handle;
}

std::string read_cpu_identity() {
  std::string features;
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line) && !line.empty();) {
    for (const char* key : {"vendor_id", "cpu family", "model", "flags", "Features", "CPU "}) {
      if (line.starts_with(key)) features += line;
    }
  }
  return std::to_string(hash_of(features));
}

}  // namespace

const std::string& cpu_identity() {
  static const auto& identity = *new std::string(read_cpu_identity());
  return identity;
}

std::string binary_of(const LibraryImage& image) {
  BinaryHeader header = {.cpu = hash_of(cpu_identity()), .stack_bytes = image.stack_bytes};
  std::string binary = std::string(reinterpret_cast<char*>(&header), sizeof(header)) + image.file;
  header.checksum = hash_of(std::string_view(binary).substr(sizeof(header.checksum)));
  std::memcpy(binary.data(), &header, sizeof(header));
  return binary;
}

Library::Library(std::string_view binary) : handle_(nullptr, dlclose) {
  const auto header = struct_at<BinaryHeader>(binary, 0);
  if (binary.size() <= sizeof(header) ||
      header.checksum != hash_of(binary.substr(sizeof(header.checksum)))) {
    throw Error(TENON_INVALID_ARGUMENT, "the bytes are not a whole binary of the host's");
  }
  if (header.cpu != hash_of(cpu_identity())) {
    throw Error(TENON_INVALID_ARGUMENT, "the binary was built for another kind of CPU");
  }
  const std::string_view file = binary.substr(sizeof(header));
  require_at_most("a thread's own variables", kMaxStackBytes, header.stack_bytes);
  require_at_most("TN_SHARED memory", kMaxSharedBytes, thread_local_bytes(file));
  stack_bytes_ = header.stack_bytes;
  handle_.reset(open_from_memory(file));
}

const tenon_c_kernel* Library::kernel(const std::string& name) const {
  const std::string symbol = TENON_C_KERNEL_PREFIX + name;
  return static_cast<const tenon_c_kernel*>(dlsym(handle_.get(), symbol.c_str()));
}

}  // namespace tenon::host
