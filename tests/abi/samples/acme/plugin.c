// The entry point of examples/acme as docs/writing-a-plugin.md leaves it, with every table.
#include <string.h>

#include "tables.h"

const tenon_host* host;

static tenon_status get_table(void* self, void* device, const char* name, uint32_t version,
                              const void** table) {
  (void)self;
  if (version != 1) return TENON_OK;
  if (strcmp(name, TENON_STREAM_TABLE) == 0) *table = &stream_table;
  if (strcmp(name, TENON_EVENT_TABLE) == 0) *table = &event_table;
  if (strcmp(name, TENON_COMPILER_TABLE) == 0) *table = compiler_table(device);
  if (strcmp(name, TENON_KERNELS_TABLE) == 0) *table = &kernels_table;
  return TENON_OK;
}

static tenon_status get_plugin_table(void* self, const char* name, uint32_t version,
                                     const void** table) {
  (void)self;
  if (version == 1 && strcmp(name, TENON_PATCHES_TABLE) == 0) *table = &patches_table;
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_plugin acme = {TENON_PLUGIN_HEADER, .name = "acme", .device = &device_table,
                                    .get_table = get_table, .get_plugin_table = get_plugin_table};
  host = core;
  *plugin = &acme;
  return TENON_OK;
}
