// Prints what callers and kernels rely on in each standard operator's schema, one to a line.
#include <inttypes.h>
#include <stdio.h>
#include <tenon/ops.h>

enum { kCapacity = 4096 };

static void print(const tenon_schema* schema) {
  printf("%s %" PRIu32 " = flags %" PRIu32 ", autocast %" PRIu32 ",", schema->name, schema->version,
         schema->flags, schema->autocast);
  for (uint32_t i = 0; i < schema->param_count; ++i) {
    const tenon_param* param = &schema->params[i];
    printf(" %s(kind %" PRIu32 ", flags %" PRIu32 ")", param->name, param->kind, param->flags);
  }
  printf("\n");
}

int main(void) {
  static tenon_op* ops[kCapacity];
  uint32_t count = 0;
  const tenon_options no_plugins = {TENON_SIZED(tenon_options),
                                    .flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS, .plugin_path = ""};
  tenon_status status = tenon_init(&no_plugins);
  if (status == TENON_OK) status = tenon_ops_register();
  if (status == TENON_OK) status = tenon_op_list(ops, kCapacity, &count);
  if (count > kCapacity) status = tenon_fail(TENON_FAILED, "there are too many operators");
  for (uint32_t i = 0; status == TENON_OK && i < count; ++i) {
    const tenon_schema* schema = NULL;
    status = tenon_op_schema(ops[i], &schema);
    if (status == TENON_OK) print(schema);
  }
  if (status != TENON_OK) fprintf(stderr, "%s\n", tenon_last_error());
  return status != TENON_OK;
}
