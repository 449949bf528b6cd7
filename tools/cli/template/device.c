// The six functions that make a chip a Tenon device. tenon/plugin.h has the contract of each.
// The heap stands in for the chip: replace each body with your SDK's calls.
#include <stdlib.h>
#include <string.h>

#include "tables.h"

// Start the driver here. If it is missing, fail with TENON_NOT_FOUND and say what was looked for.
static tenon_status count_chips(void* self, uint32_t* count) {
  (void)self;
  *count = 1;
  return TENON_OK;
}

// Every field but the size is optional, and what is handed out must stay valid.
static tenon_status describe_chip(void* self, uint32_t index, const tenon_device_info** info) {
  static const tenon_device_info heap = {
      TENON_SIZED(tenon_device_info),
      .flags = TENON_DEVICE_THREAD_SAFE,  // Only if your SDK is.
      .name = "The heap, in place of a chip",
  };
  (void)self, (void)index;
  *info = &heap;
  return TENON_OK;
}

// `*device` is the first argument of every later call: your SDK's context, say.
static tenon_status open_chip(void* self, uint32_t index, void** device) {
  (void)self, (void)index;
  *device = NULL;
  return TENON_OK;
}

// The host need not be able to read the address. If your SDK gives handles and not addresses, see
// tenon/helpers/address_map.h.
static tenon_status allocate(void* device, uint64_t bytes, void** address) {
  (void)device;
  void* memory = malloc(bytes);
  if (memory == NULL) return host->fail(TENON_OUT_OF_MEMORY, "malloc found no room");
  *address = memory;
  return TENON_OK;
}

static tenon_status release(void* device, void* address) {
  (void)device;
  free(address);
  return TENON_OK;
}

// Return only once the bytes have arrived. `kind` says which side is the device's.
static tenon_status copy(void* device, void* to, const void* from, uint64_t bytes,
                         tenon_copy_kind kind) {
  (void)device, (void)kind;
  memcpy(to, from, bytes);
  return TENON_OK;
}

const tenon_device_table device_table = {
    TENON_SIZED(tenon_device_table),
    .count = count_chips,
    .describe = describe_chip,
    .open = open_chip,
    .allocate = allocate,
    .free = release,
    .copy = copy,
};
