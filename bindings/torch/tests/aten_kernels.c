// A plugin that brings only kernels: four of ATen's operators and one product, for the host's
// devices. Their results are not PyTorch's, so that a test can tell who computed them.
#include <tenon/plugin/kernels.h>

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { kOut, kSelf, kLambd };

static const tenon_host* host;

static tenon_status like_self(void* self, const tenon_call* call, tenon_inference* inference) {
  (void)self;
  inference->outputs[kOut] = *call->args[kSelf].as.tensor;
  return TENON_OK;
}

// The options of the call: 1 if it is deterministic, plus 2 if it allows TF32.
static float options_of(const tenon_call* call) {
  return (float)(((call->flags & TENON_CALL_DETERMINISTIC) != 0 ? 1 : 0) +
                 ((call->flags & TENON_CALL_ALLOW_TF32) != 0 ? 2 : 0));
}

// out = self + 100 + the options, and + lambd where the operator has one.
static tenon_status add_hundred(void* self, void* state, const tenon_call* call) {
  (void)self, (void)state;
  const tenon_tensor* out = call->args[kOut].as.tensor;
  const tenon_tensor* in = call->args[kSelf].as.tensor;
  if (in->dtype != TENON_F32 || in->rank != 1) {
    return host->fail(TENON_DECLINED, "only vectors of f32");
  }
  const double more = call->arg_count > kLambd ? call->args[kLambd].as.real : 0;
  for (int64_t i = 0; i < in->shape[0]; ++i) {
    const float value = ((const float*)in->address)[i * in->strides[0]];
    ((float*)out->address)[i * out->strides[0]] = (float)(value + 100 + options_of(call) + more);
  }
  return TENON_OK;
}

static tenon_status multiply(void* self, void* state, const tenon_call* call) {
  (void)self, (void)state;
  *(float*)call->args[kOut].as.tensor->address = options_of(call);
  return TENON_OK;
}

// Only f32 with k = 997, which no other test multiplies.
static tenon_status take_one_product(void* self, const tenon_call* call, void** state) {
  (void)self, (void)state;
  const tenon_tensor* a = call->args[kSelf].as.tensor;
  const bool taken = a->dtype == TENON_F32 && a->rank == 2 && a->shape[1] == 997;
  return taken ? TENON_OK : host->fail(TENON_DECLINED, "only one product");
}

// The same for a convolution, with that many channels.
static tenon_status take_one_convolution(void* self, const tenon_call* call, void** state) {
  (void)self, (void)state;
  const tenon_tensor* in = call->args[kSelf].as.tensor;
  const bool taken = in->dtype == TENON_F32 && in->shape[1] == 997;
  return taken ? TENON_OK : host->fail(TENON_DECLINED, "only one convolution");
}

static tenon_status add_operator(tenon_registrar* registrar, const char* name, uint32_t params) {
  static const tenon_param kParams[] = {
      {"out", TENON_ARG_TENSOR, TENON_PARAM_OUT, NULL},
      {"self", TENON_ARG_TENSOR, TENON_PARAM_IN, "[8]"},
      {"lambd", TENON_ARG_FLOAT, 0, "0.5"},
  };
  const tenon_schema schema = {
      TENON_SIZED(tenon_schema), .name = name,          .version = 1,
      .params = kParams,         .param_count = params, .check = like_self};
  const tenon_kernel kernel = {TENON_SIZED(tenon_kernel), .op = name, .op_version = 1,
                               .device_type = "host", .run = add_hundred};
  const tenon_status status = registrar->add_schema(registrar, &schema);
  return status != TENON_OK ? status : registrar->add_kernel(registrar, &kernel);
}

static tenon_status list_kernels(void* self, tenon_registrar* registrar) {
  (void)self;
  tenon_status status = add_operator(registrar, "aten::hardshrink", 3);
  if (status == TENON_OK) status = add_operator(registrar, "aten::i0", 2);
  // This one lacks ATen's `n`.
  if (status == TENON_OK) status = add_operator(registrar, "aten::polygamma", 2);
  // The table has a row for this one.
  if (status == TENON_OK) status = add_operator(registrar, "aten::acosh", 2);
  // The bridge has a composition for this one, which no other composition calls.
  if (status == TENON_OK) status = add_operator(registrar, "aten::sinc", 2);
  const char* another = getenv("ALSO_DEFINE");  // NOLINT(concurrency-mt-unsafe)
  if (status == TENON_OK && another != NULL) status = add_operator(registrar, another, 2);
  tenon_kernel product = {TENON_SIZED(tenon_kernel),
                          .op = "matmul",
                          .op_version = 1,
                          .priority = 1,
                          .device_type = "host",
                          .prepare = take_one_product,
                          .run = multiply};
  if (status == TENON_OK) status = registrar->add_kernel(registrar, &product);
  product.op = "convolution", product.prepare = take_one_convolution;
  return status != TENON_OK ? status : registrar->add_kernel(registrar, &product);
}

static tenon_status get_table(void* self, const char* name, uint32_t version, const void** table) {
  static const tenon_kernels_table kernels = {TENON_SIZED(tenon_kernels_table),
                                              .list = list_kernels};
  (void)self, (void)version;
  if (strcmp(name, TENON_KERNELS_TABLE) == 0) *table = &kernels;
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_plugin self = {TENON_PLUGIN_HEADER, .name = "aten_kernels",
                                    .get_plugin_table = get_table};
  host = core;
  *plugin = &self;
  return TENON_OK;
}
