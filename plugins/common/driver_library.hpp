// A vendor's library, opened at run time so that a machine without it gets a reason and not a link
// error.
#pragma once

#include <string>
#include <vector>

namespace tenon::plugin {

// The library is never closed, so this is a plain handle.
class DriverLibrary {
 public:
  // Opens the first of `names`, which are versioned ("libcuda.so.1"), that the process has loaded
  // already, or else that `first_folder` holds, the dynamic linker finds, or one of `folders`
  // holds. Throws TENON_NOT_FOUND with all that was tried. `what` is for messages: "the NVIDIA
  // driver".
  DriverLibrary(const std::string& what, const std::vector<std::string>& names,
                const std::vector<std::string>& folders = {}, const std::string& first_folder = "");

  // The file that was opened, with links resolved.
  const std::string& path() const { return path_; }

  // The path, with the file's size and time. An upgrade in place changes it.
  std::string stamp() const;

  std::string folder() const { return path_.substr(0, path_.rfind('/')); }

  // Null if the library has no such symbol.
  void* find(const char* symbol) const;

  // Throws TENON_NOT_FOUND if it has none.
  void* require(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  std::string path_;
};

// The folder that the environment variable names, with no slash at its end, or else "".
std::string folder_named_by(const char* variable);

// The path of the library `name` in `folders`, on the library path or in the system's folders, or
// else "". It is not opened, so none of its code runs.
std::string locate_library(const std::string& name, std::vector<std::string> folders);

}  // namespace tenon::plugin

// These declare the members of a symbol table: a struct whose first member is `DriverLibrary
// library`. Each has the name and type that the vendor's header gives it. Where the header renames
// a function by a macro (cuMemAlloc to cuMemAlloc_v2), the symbol of that name is the one bound.
#define TENON_SYMBOL(name) TENON_BIND_SYMBOL(name, name, require)
#define TENON_OPTIONAL_SYMBOL(name) TENON_BIND_SYMBOL(name, name, find)
// The same under a name of ours, for code that serves several vendors.
#define TENON_SYMBOL_AS(member, name) TENON_BIND_SYMBOL(member, name, require)

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a declarator.
#define TENON_BIND_SYMBOL(member, name, lookup) \
  decltype(&::name) member = reinterpret_cast<decltype(&::name)>(library.lookup(#name))
// NOLINTEND(bugprone-macro-parentheses)
