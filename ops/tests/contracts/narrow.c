// A patch under which every function allows fewer threads than any device does, and a number that
// is no power of two.
#include <string.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/patches.h>

static tenon_status allow_few(void* self, void* function, uint32_t* threads) {
  (void)self, (void)function;
  *threads = 24;
  return TENON_OK;
}

static tenon_status narrow_device(void* self, const tenon_patch_target* target,
                                  tenon_draft* draft) {
  static const tenon_compiler_table compiler = {TENON_SIZED(tenon_compiler_table),
                                                .max_block_threads = allow_few};
  const void* original = NULL;
  (void)target;
  const tenon_status status = draft->original(draft, TENON_COMPILER_TABLE, &original, &self);
  if (status != TENON_OK || original == NULL) return status;
  return draft->replace(draft, TENON_COMPILER_TABLE, &compiler, NULL);
}

static tenon_status find_table(void* self, const char* name, uint32_t version, const void** table) {
  static const tenon_patches_table patches = {TENON_SIZED(tenon_patches_table),
                                              .patch_device = narrow_device};
  (void)self;
  if (version == 1 && strcmp(name, TENON_PATCHES_TABLE) == 0) *table = &patches;
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_plugin narrow = {TENON_PLUGIN_HEADER, .name = "narrow",
                                      .get_plugin_table = find_table};
  (void)core;
  *plugin = &narrow;
  return TENON_OK;
}
