// Stands for NVRTC and cuBLASLt of every major version. Its NVRTC is 99.1, knows only sm_90, and
// gives other PTX for each build, whatever the source. It has no function of cuBLASLt.
#include <stdio.h>
#include <stdlib.h>

enum { kPtxBytes = 32 };

static int builds;

int nvrtcVersion(int* major, int* minor) {
  *major = 99;
  *minor = 1;
  return 0;
}

int nvrtcGetNumSupportedArchs(int* count) {
  *count = 1;
  return 0;
}
int nvrtcGetSupportedArchs(int* targets) {
  *targets = 90;
  return 0;
}

int nvrtcCreateProgram(void) { return 0; }
int nvrtcDestroyProgram(void) { return 0; }
int nvrtcCompileProgram(void) { return 0; }
int nvrtcGetCUBINSize(void) { return 0; }

int nvrtcGetPTXSize(void* program, size_t* bytes) {
  (void)program;
  *bytes = kPtxBytes;
  return 0;
}
int nvrtcGetPTX(void* program, char* ptx) {
  (void)program;
  snprintf(ptx, kPtxBytes, "// %d\n.target sm_90", ++builds);
  return 0;
}

#define NEVER_CALLED(name) \
  void name(void) { abort(); }

NEVER_CALLED(nvrtcGetErrorString)
NEVER_CALLED(nvrtcGetProgramLogSize)
NEVER_CALLED(nvrtcGetProgramLog)
NEVER_CALLED(nvrtcGetCUBIN)
