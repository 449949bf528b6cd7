// More of the fake driver: functions that cuDNN must find before it plans a compiled kernel.
enum { kNotSupported = 801 };

#define REFUSES(name) \
  int name(void) { return kNotSupported; }
#define SUCCEEDS(name) \
  int name(void) { return 0; }

REFUSES(cuCtxGetLimit)
REFUSES(cuCtxPopCurrent)
REFUSES(cuCtxPushCurrent)
REFUSES(cuLaunchCooperativeKernel)
REFUSES(cuLibraryLoadFromFile)
REFUSES(cuLinkAddData)
REFUSES(cuLinkComplete)
REFUSES(cuLinkCreate)
REFUSES(cuLinkDestroy)
REFUSES(cuOccupancyMaxPotentialClusterSize)

SUCCEEDS(cuKernelGetAttribute)
SUCCEEDS(cuKernelSetAttribute)
SUCCEEDS(cuLibraryUnload)

static char something;

int cuLibraryLoadData(void** library) {
  *library = &something;
  return 0;
}

int cuLibraryGetKernel(void** kernel) { return cuLibraryLoadData(kernel); }
