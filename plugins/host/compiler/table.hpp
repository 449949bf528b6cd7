// The host's "compiler" table, for users' kernels. No standard operator needs it.
#pragma once

#include <tenon/plugin/compiler.h>

namespace tenon::host {

// Throws if the machine has no C compiler. It starts no process.
const tenon_compiler_table* compiler_table();

}  // namespace tenon::host
