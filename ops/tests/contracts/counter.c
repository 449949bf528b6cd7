#include "counter.h"

#include <string.h>
#include <tenon/plugin/compiler.h>
#include <tenon/plugin/patches.h>
#include <tenon/plugin/stream.h>

enum { kMaxOriginals = 3 * 64 };

typedef struct original {
  const void* table;
  void* self;
} original;

static const tenon_host* host;
static _Atomic uint64_t copies, builds, launches, dependent_launches;

driver_counts counter_read(void) {
  return (driver_counts){copies, builds, launches, dependent_launches};
}

static tenon_status copy_now(void* self, void* to, const void* from, uint64_t bytes,
                             tenon_copy_kind kind) {
  const original* inner = self;
  ++copies;
  return ((const tenon_device_table*)inner->table)->copy(inner->self, to, from, bytes, kind);
}

static tenon_status queue_copy(void* self, void* stream, void* to, const void* from, uint64_t bytes,
                               tenon_copy_kind kind) {
  const original* inner = self;
  const tenon_stream_table* table = inner->table;
  ++copies;
  return table->copy(inner->self, stream, to, from, bytes, kind);
}

static tenon_status load(void* self, const void* binary, uint64_t bytes, void** module) {
  const original* inner = self;
  ++builds;
  return ((const tenon_compiler_table*)inner->table)->load(inner->self, binary, bytes, module);
}

static tenon_status launch(void* self, void* stream, void* function,
                           const tenon_launch_config* config, void* const* args) {
  const original* inner = self;
  const tenon_compiler_table* table = inner->table;
  ++launches;
  if ((config->flags & TENON_LAUNCH_DEPENDENT) != 0) ++dependent_launches;
  return table->launch(inner->self, stream, function, config, args);
}

static tenon_status wrap(tenon_draft* draft, const char* name, const void* replacement) {
  static original originals[kMaxOriginals];
  static _Atomic uint32_t used;
  const uint32_t index = used++;
  if (index >= kMaxOriginals) return host->fail(TENON_FAILED, "too many devices to count");
  original* inner = &originals[index];
  const tenon_status status = draft->original(draft, name, &inner->table, &inner->self);
  if (status != TENON_OK || inner->table == NULL) return status;
  return draft->replace(draft, name, replacement, inner);
}

static tenon_status patch_device(void* self, const tenon_patch_target* target, tenon_draft* draft) {
  static const tenon_device_table device = {TENON_SIZED(tenon_device_table), .copy = copy_now};
  static const tenon_stream_table stream = {TENON_SIZED(tenon_stream_table), .copy = queue_copy};
  static const tenon_compiler_table compiler = {TENON_SIZED(tenon_compiler_table), .load = load,
                                                .launch = launch};
  (void)self, (void)target;
  tenon_status status = wrap(draft, TENON_DEVICE_TABLE, &device);
  if (status == TENON_OK) status = wrap(draft, TENON_STREAM_TABLE, &stream);
  if (status == TENON_OK) status = wrap(draft, TENON_COMPILER_TABLE, &compiler);
  return status;
}

static tenon_status get_plugin_table(void* self, const char* name, uint32_t version,
                                     const void** table) {
  static const tenon_patches_table patches = {TENON_SIZED(tenon_patches_table),
                                              .patch_device = patch_device};
  (void)self;
  if (version == 1 && strcmp(name, TENON_PATCHES_TABLE) == 0) *table = &patches;
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_plugin counter = {TENON_PLUGIN_HEADER, .name = "counter",
                                       .get_plugin_table = get_plugin_table};
  host = core;
  *plugin = &counter;
  return TENON_OK;
}
