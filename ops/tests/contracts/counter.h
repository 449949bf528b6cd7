// A patch that counts what reaches the drivers, over all devices.
#ifndef TENON_OPS_CONTRACT_TESTS_COUNTER_H_
#define TENON_OPS_CONTRACT_TESTS_COUNTER_H_

#include <tenon/base.h>

typedef struct driver_counts {
  uint64_t copies;
  uint64_t builds;  // Programs that were loaded.
  uint64_t launches;
  uint64_t dependent_launches;
} driver_counts;

TENON_API driver_counts counter_read(void);

#endif  // TENON_OPS_CONTRACT_TESTS_COUNTER_H_
