// A plugin that the command must survive: its text is full of terminal controls, its first device
// loses what is copied to it, and its second cannot be opened.
#include <stdlib.h>
#include <string.h>
#include <tenon/plugin.h>

// Clear the screen, a new line, a C1 control, a byte that is not UTF-8, and a bidi override.
#define UNRULY "<\x1b[2J\n\xc2\x9b\xff\xe2\x80\xae>"

static const tenon_host* host;

static tenon_status count_devices(void* self, uint32_t* count) {
  (void)self;
  *count = 2;
  return TENON_OK;
}

static tenon_status describe_device(void* self, uint32_t index, const tenon_device_info** info) {
  static const tenon_device_info both = {TENON_SIZED(tenon_device_info), .name = "name" UNRULY,
                                         .architecture = UNRULY, .memory_bytes = 3ULL << 29};
  (void)self, (void)index;
  *info = &both;
  return TENON_OK;
}

static tenon_status open_device(void* self, uint32_t index, void** device) {
  *device = self;
  return index == 0 ? TENON_OK : host->fail(TENON_FAILED, "cause" UNRULY);
}

static tenon_status allocate_memory(void* device, uint64_t bytes, void** address) {
  (void)device;
  *address = malloc(bytes);
  return *address == NULL ? host->fail(TENON_OUT_OF_MEMORY, "the heap is full") : TENON_OK;
}

static tenon_status free_memory(void* device, void* address) {
  (void)device;
  free(address);
  return TENON_OK;
}

// Every byte reads as UNRULY_BYTE, or as 0.
static tenon_status copy_memory(void* device, void* to, const void* from, uint64_t bytes,
                                tenon_copy_kind kind) {
  const char* byte = getenv("UNRULY_BYTE");
  (void)device, (void)from, (void)kind;
  memset(to, byte == NULL ? 0 : (int)strtol(byte, NULL, 0), bytes);
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* core, const tenon_plugin** plugin) {
  static const tenon_device_table device = {
      TENON_SIZED(tenon_device_table),
      .count = count_devices,
      .describe = describe_device,
      .open = open_device,
      .allocate = allocate_memory,
      .free = free_memory,
      .copy = copy_memory,
  };
  static const tenon_plugin unruly = {TENON_PLUGIN_HEADER, .priority = -1000, .name = "unruly",
                                      .version = "version" UNRULY, .device = &device};
  host = core;
  *plugin = &unruly;
  return TENON_OK;
}
