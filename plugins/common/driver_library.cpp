#include "plugins/common/driver_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <tenon/helpers/guard.hpp>

#include "plugin_api/text/typed.hpp"

namespace tenon::plugin {
namespace {

std::string path_of(void* handle) {
  link_map* map = nullptr;
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return "an unknown file";
  std::array<char, PATH_MAX> resolved{};
  return realpath(map->l_name, resolved.data()) != nullptr ? resolved.data() : map->l_name;
}

// A relative folder would let the working directory choose the library.
bool is_searched(const std::string& folder) { return folder.starts_with('/'); }

void add_files(std::vector<std::string>& files, const std::string& folder,
               const std::vector<std::string>& names) {
  if (!is_searched(folder)) return;
  for (const std::string& name : names) {
    std::string file = folder;
    file.append("/").append(name);
    if (access(file.c_str(), F_OK) == 0) files.push_back(std::move(file));
  }
}

// Where the dynamic linker looks, apart from its cache.
void add_linker_folders(std::vector<std::string>& folders) {
  void* program = dlopen(nullptr, RTLD_NOW);
  Dl_serinfo size;
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return;
  std::vector<Dl_serinfo> room(size.dls_size / sizeof(Dl_serinfo) + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, room.data()) != 0) return;
  const Dl_serpath* paths = room[0].dls_serpath;
  for (unsigned i = 0; i < size.dls_cnt; ++i) folders.emplace_back(paths[i].dls_name);
}

}  // namespace

DriverLibrary::DriverLibrary(const std::string& what, const std::vector<std::string>& names,
                             const std::vector<std::string>& folders,
                             const std::string& first_folder) {
  std::vector<std::string> candidates;
  for (const std::string& name : names) {
    if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr) candidates.push_back(name);
  }
  add_files(candidates, first_folder, names);
  candidates.insert(candidates.end(), names.begin(), names.end());
  std::string searched = is_searched(first_folder) ? "; also looked in " + first_folder : "";
  for (const std::string& folder : folders) {
    if (!is_searched(folder) || folder == first_folder) continue;
    searched.append(searched.empty() ? "; also looked in " : ", ").append(folder);
    add_files(candidates, folder, names);
  }
  std::string causes;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (handle_ != nullptr) {
      path_ = path_of(handle_);
      return;
    }
    const char* cause = dlerror();
    causes.append(causes.empty() ? "" : "; ").append(cause != nullptr ? cause : candidate);
  }
  throw Error(TENON_NOT_FOUND, what + " was not found (" + causes + searched + ")");
}

std::string DriverLibrary::stamp() const {
  struct stat file{};
  if (stat(path_.c_str(), &file) != 0) return path_;
  return path_ + " " + std::to_string(file.st_size) + " " + std::to_string(file.st_mtim.tv_sec) +
         "." + std::to_string(file.st_mtim.tv_nsec);
}

void* DriverLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* DriverLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) {
    throw Error(TENON_NOT_FOUND, path_ + " has no function " + symbol + ", so it is too old");
  }
  return address;
}

std::string folder_named_by(const char* variable) {
  const char* given = secure_getenv(variable);
  std::string folder = text::typed_path(given != nullptr ? given : "").value_or("");
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  return folder;
}

std::string locate_library(const std::string& name, std::vector<std::string> folders) {
  add_linker_folders(folders);
  std::vector<std::string> files;
  for (const std::string& folder : folders) add_files(files, folder, {name});
  return files.empty() ? "" : files.front();
}

}  // namespace tenon::plugin
