// The TileLoop of each kind of unit. One that this CPU lacks is null.
#pragma once

#include "tile_product.hpp"

namespace tenon::host {

// On Intel's tile registers. It asks Linux for them, and is null if Linux refuses. The answer holds
// for every thread, and for forked children.
TileLoop amx_loop();

// On the vectors of AVX-512 BF16.
TileLoop pair_vector_loop();

}  // namespace tenon::host
