// The loader takes only a driver that has all of the first version's tables. These stay empty.
#define UNUSED_TABLE(name)                                                                   \
  __attribute__((visibility("default"))) int name##ProcAddrTable(int version, void* table) { \
    (void)version;                                                                           \
    (void)table;                                                                             \
    return 0;                                                                                \
  }

UNUSED_TABLE(zeGetCommandQueue)
UNUSED_TABLE(zeGetFence)
UNUSED_TABLE(zeGetImage)
UNUSED_TABLE(zeGetPhysicalMem)
UNUSED_TABLE(zeGetSampler)
UNUSED_TABLE(zeGetVirtualMem)

UNUSED_TABLE(zetGetCommandList)
UNUSED_TABLE(zetGetContext)
UNUSED_TABLE(zetGetDebug)
UNUSED_TABLE(zetGetDevice)
UNUSED_TABLE(zetGetKernel)
UNUSED_TABLE(zetGetMetric)
UNUSED_TABLE(zetGetMetricGroup)
UNUSED_TABLE(zetGetMetricQuery)
UNUSED_TABLE(zetGetMetricQueryPool)
UNUSED_TABLE(zetGetMetricStreamer)
UNUSED_TABLE(zetGetModule)
UNUSED_TABLE(zetGetTracerExp)

UNUSED_TABLE(zesGetDiagnostics)
UNUSED_TABLE(zesGetEngine)
UNUSED_TABLE(zesGetFabricPort)
UNUSED_TABLE(zesGetFan)
UNUSED_TABLE(zesGetFirmware)
UNUSED_TABLE(zesGetFrequency)
UNUSED_TABLE(zesGetLed)
UNUSED_TABLE(zesGetPerformanceFactor)
UNUSED_TABLE(zesGetPower)
UNUSED_TABLE(zesGetPsu)
UNUSED_TABLE(zesGetRas)
UNUSED_TABLE(zesGetScheduler)
UNUSED_TABLE(zesGetStandby)
UNUSED_TABLE(zesGetTemperature)
