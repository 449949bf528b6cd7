// The plugin's one export, and the optional tables that it hands out.
#include <string.h>

#include "tables.h"

const tenon_host* host;

// The tables of an opened device. Tenon emulates each one that is left null.
static tenon_status get_table(void* self, void* device, const char* name, uint32_t version,
                              const void** table) {
  (void)self, (void)device, (void)name;
  *table = NULL;
  if (version != 1) return TENON_OK;
  // Tables of a device go here.
  return TENON_OK;
}

// The tables that belong to no device.
static tenon_status get_plugin_table(void* self, const char* name, uint32_t version,
                                     const void** table) {
  (void)self, (void)name;
  *table = NULL;
  if (version != 1) return TENON_OK;
  // Tables of the plugin go here.
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_plugin description = {
      TENON_PLUGIN_HEADER,     .name = "acme",         .version = "1.0.0",
      .device = &device_table, .get_table = get_table, .get_plugin_table = get_plugin_table,
  };
  host = core;
  *plugin = &description;
  return TENON_OK;
}
