// Prints a line for each standard operator: its name, its autocast policy, and its arguments as
// docs/operators.md writes them.
#include <stdio.h>
#include <tenon/ops.h>

enum { kCapacity = 1024 };

static void print(const tenon_schema* schema) {
  printf("%s %u ", schema->name, schema->autocast);
  for (uint32_t i = 0; i < schema->param_count; ++i) {
    const tenon_param* param = &schema->params[i];
    printf("%s%s%s%s", i > 0 ? ", " : "", param->name,
           (param->flags & TENON_PARAM_OPTIONAL) != 0 ? "?" : "",
           (param->flags & TENON_PARAM_HOST_SCALAR) != 0 ? "~" : "");
  }
  printf("\n");
}

int main(void) {
  const tenon_options no_plugins = {TENON_SIZED(tenon_options),
                                    .flags = TENON_OPTIONS_NO_DEFAULT_FOLDERS, .plugin_path = ""};
  tenon_op* ops[kCapacity];
  uint32_t count = 0;
  if (tenon_init(&no_plugins) != TENON_OK || tenon_ops_register() != TENON_OK ||
      tenon_op_list(ops, kCapacity, &count) != TENON_OK || count > kCapacity) {
    return 1;
  }
  for (uint32_t i = 0; i < count; ++i) {
    const tenon_schema* schema = NULL;
    if (tenon_op_schema(ops[i], &schema) != TENON_OK) return 1;
    print(schema);
  }
  return 0;
}
