// Stand-ins for the optional tables that a plugin lacks.
#pragma once

#include "loader/tables.hpp"

namespace tenon::core {

// Fills every table that is absent, so that each slot but the optional ones can be called. The
// stand-ins call other slots of `tables`, which must stay where it is.
void emulate_missing(loader::Tables& tables);

}  // namespace tenon::core
