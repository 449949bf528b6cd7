// Prints what callers and kernels rely on in each standard operator's schema, as pins.
#include <inttypes.h>
#include <stdio.h>
#include <tenon/ops.h>

enum { kCapacity = 4096 };

static void print_signature(const tenon_schema* schema) {
  printf("%s %" PRIu32 " = flags %" PRIu32 ", autocast %" PRIu32 ",", schema->name, schema->version,
         schema->flags, schema->autocast);
  for (uint32_t i = 0; i < schema->param_count; ++i) {
    const tenon_param* param = &schema->params[i];
    printf(" %s(kind %" PRIu32 ", flags %" PRIu32 ")", param->name, param->kind, param->flags);
  }
  printf("\n");
}

// On lines of their own, so that an operator may gain a default.
static void print_default(const tenon_schema* schema, uint32_t index) {
  const tenon_arg* value = &schema->defaults[index];
  if (value->kind == TENON_ARG_NONE) return;
  printf("%s %" PRIu32 " default of %s = kind %" PRIu32 ",", schema->name, schema->version,
         schema->params[index].name, value->kind);
  if (value->kind == TENON_ARG_INT) {
    printf(" %" PRId64, value->as.integer);
  } else if (value->kind == TENON_ARG_FLOAT) {
    printf(" %.17g", value->as.real);
  } else if (value->kind == TENON_ARG_DTYPE) {
    printf(" %" PRIu32, value->as.dtype);
  } else if (value->kind == TENON_ARG_TEXT) {
    printf(" \"%.*s\"", (int)value->count, value->as.text);
  } else if (value->count == TENON_EVERY_AXIS) {
    printf(" every axis");
  } else {
    for (uint32_t i = 0; i < value->count; ++i) printf(" %" PRId64, value->as.integers[i]);
  }
  printf("\n");
}

static void print(const tenon_schema* schema) {
  print_signature(schema);
  for (uint32_t i = 0; schema->defaults != NULL && i < schema->param_count; ++i) {
    print_default(schema, i);
  }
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
