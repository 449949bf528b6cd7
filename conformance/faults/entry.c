// All that one fault's plugin file holds: the name FAULT, and the faults that lie in its symbols.
#include <tenon/plugin.h>

void tenon_reference_plant(const char* name);
tenon_status tenon_reference_entry(const tenon_host* host, const tenon_plugin** plugin);

__attribute__((constructor)) static void plant(void) { tenon_reference_plant(FAULT); }

#ifdef FAULT_exports_a_helper
TENON_API int round_up(int value) { return (value + 255) / 256 * 256; }
#endif

#ifdef FAULT_needs_a_newer_driver
void acme_driver_reset_v2(void);
__attribute__((used)) static void reset(void) { acme_driver_reset_v2(); }
#endif

#ifdef FAULT_entry_is_mangled
TENON_API tenon_status mangled_entry(const tenon_host* host, const tenon_plugin** plugin) __asm__(
    "_Z18tenon_plugin_entryPK10tenon_hostPPK12tenon_plugin");
#define tenon_plugin_entry mangled_entry
#endif

tenon_status tenon_plugin_entry(const tenon_host* host, const tenon_plugin** plugin) {
  return tenon_reference_entry(host, plugin);
}
