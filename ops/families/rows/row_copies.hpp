// gather_rows and scatter_rows by the device's own copies, where it has no kernel for them. The
// host would need the whole table, however few rows the call touches.
#pragma once

namespace tenon::ops {

void register_row_copies();

}  // namespace tenon::ops
