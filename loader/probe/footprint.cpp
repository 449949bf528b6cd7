#include "loader/probe/footprint.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>
#include <tenon/base.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <set>

#include "loader/files.hpp"

namespace tenon::loader {
namespace {

namespace fs = std::filesystem;

// Takes no lock and allocates nothing: getenv is called inside allocators and after a fork. What
// does not fit is left out.
template <size_t Count, size_t Bytes>
class TextSet {
 public:
  void add(const char* text) {
    const size_t length = std::strlen(text);
    if (length >= Bytes) return;
    for (Slot& slot : slots_) {
      if (!slot.taken.exchange(true)) {
        std::memcpy(slot.text.data(), text, length + 1);
        slot.ready = true;
      }
      if (slot.ready && std::strcmp(slot.text.data(), text) == 0) return;
    }
  }

  std::set<std::string> all() const {
    std::set<std::string> texts;
    for (const Slot& slot : slots_) {
      if (slot.ready) texts.insert(slot.text.data());
    }
    return texts;
  }

 private:
  struct Slot {
    std::atomic<bool> taken;
    std::atomic<bool> ready;
    std::array<char, Bytes> text;
  };
  std::array<Slot, Count> slots_{};
};

constinit TextSet<2048, 128> variables_read;
constinit TextSet<2048, PATH_MAX> files_used;
constinit TextSet<256, PATH_MAX> folders_listed;

// `origin` is the folder of the library whose list this is.
void note_search_path(const char* list, const std::string& origin) {
  for (const auto entry : absl::StrSplit(list, ':', absl::SkipEmpty())) {
    files_used.add(
        absl::StrReplaceAll(entry, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}}).c_str());
  }
}

// A library, and the folders that it has the linker search.
int note_library(dl_phdr_info* library, size_t /*size*/, void* /*context*/) {
  if (std::strchr(library->dlpi_name, '/') == nullptr) return 0;  // The program, or the kernel's.
  files_used.add(library->dlpi_name);
  for (size_t i = 0; i < library->dlpi_phnum; ++i) {
    if (library->dlpi_phdr[i].p_type != PT_DYNAMIC) continue;
    const auto* dynamic =
        reinterpret_cast<const ElfW(Dyn)*>(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
    ElfW(Addr) strings = 0;
    for (const auto* entry = dynamic; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
    }
    if (strings < library->dlpi_addr) strings += library->dlpi_addr;  // If it is read-only.
    for (const auto* entry = dynamic; entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag != DT_RUNPATH && entry->d_tag != DT_RPATH) continue;
      note_search_path(reinterpret_cast<const char*>(strings + entry->d_un.d_val),
                       fs::path(library->dlpi_name).parent_path());
    }
  }
  return 0;
}

// The linker's own files and folders.
void note_linker() {
  files_used.add("/etc/ld.so.cache");
  files_used.add("/etc/ld.so.preload");
  // The linker forgets a list none of whose folders exists, but one may exist tomorrow.
  if (const char* list = std::getenv("LD_LIBRARY_PATH")) note_search_path(list, "");

  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) return;
  std::vector<Dl_serinfo> storage(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(program, RTLD_DI_SERINFO, storage.data()) != 0) return;
  const Dl_serpath* folders = storage.front().dls_serpath;
  for (size_t i = 0; i < sizes.dls_cnt; ++i) files_used.add(folders[i].dls_name);
}

// Vendor-neutral APIs list their drivers in a folder under /etc, or in one that a variable names.
// Other folders that a driver reads, such as its cache, change all the time and choose nothing.
void note_driver_lists() {
  std::set<FileId> named;
  for (const std::string& variable : variables_read.all()) {
    if (const char* value = std::getenv(variable.c_str())) named.insert(file_id(value));
  }
  for (const std::string& folder : folders_listed.all()) {
    if (!folder.starts_with("/etc/") && !named.contains(file_id(folder))) continue;
    files_used.add(folder.c_str());
    std::error_code error;
    for (const fs::path& file : list_folder(folder, error)) files_used.add(file.c_str());
  }
}

template <class Function>
Function* original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

void add_footprint(Outcome& outcome) {
  dl_iterate_phdr(note_library, nullptr);
  note_linker();
  note_driver_lists();
  for (const std::string& file : files_used.all()) outcome.files.push_back(file);
  for (const std::string& variable : variables_read.all()) {
    // Compilers read PWD to name their sources. It would cost a probe in every new folder.
    if (variable != "PWD") outcome.variables.push_back(variable);
  }
}

}  // namespace tenon::loader

TENON_API char* getenv(const char* name) noexcept {
  tenon::loader::variables_read.add(name);
  const size_t length = std::strlen(name);
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') {
      return *entry + length + 1;
    }
  }
  return nullptr;
}

TENON_API char* secure_getenv(const char* name) noexcept {
  return getauxval(AT_SECURE) != 0 ? nullptr : getenv(name);
}

TENON_API DIR* opendir(const char* name) {
  tenon::loader::folders_listed.add(name);
  return tenon::loader::original<DIR*(const char*)>("opendir")(name);
}

// A library that was tried and put away had a say in the result too.
TENON_API int dlclose(void* handle) noexcept {
  dl_iterate_phdr(tenon::loader::note_library, nullptr);
  return tenon::loader::original<int(void*)>("dlclose")(handle);
}
