// Stands for cuBLASLt. It has no algorithm, and remembers how the last product was to be computed.
#include <stdlib.h>

static int compute_type;

int cublasLtFakeComputeType(void) { return compute_type; }

int cublasLtMatmulDescCreate(void** operation, int compute, int scale) {
  (void)operation;
  (void)scale;
  compute_type = compute;
  return 0;
}

#define SUCCEEDS(name) \
  int name(void) { return 0; }

SUCCEEDS(cublasLtCreate)
SUCCEEDS(cublasLtMatmulDescDestroy)
SUCCEEDS(cublasLtMatmulDescSetAttribute)
SUCCEEDS(cublasLtMatrixLayoutCreate)
SUCCEEDS(cublasLtMatrixLayoutDestroy)
SUCCEEDS(cublasLtMatrixLayoutSetAttribute)
SUCCEEDS(cublasLtMatmulPreferenceCreate)
SUCCEEDS(cublasLtMatmulPreferenceDestroy)
SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
SUCCEEDS(cublasLtMatmulAlgoGetHeuristic)

void cublasLtGetStatusName(void) { abort(); }
void cublasLtMatmul(void) { abort(); }
