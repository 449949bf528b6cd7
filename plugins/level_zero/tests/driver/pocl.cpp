#include "plugins/level_zero/tests/driver/pocl.hpp"

#include "plugins/opencl/driver.hpp"

namespace tenon::test_driver {

using opencl::cl;

struct PoclProgram {
  opencl::Owned<cl_program> handle;
};

namespace {

struct Pocl {
  Pocl() {
    cl_platform_id platform = nullptr;
    opencl::check(cl().clGetPlatformIDs(1, &platform, nullptr), "clGetPlatformIDs");
    opencl::check(cl().clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, nullptr),
                  "clGetDeviceIDs");
    context = opencl::create("clCreateContext", cl().clCreateContext, nullptr, 1, &device, nullptr,
                             nullptr);
  }

  cl_device_id device = nullptr;
  opencl::Owned<cl_context> context;
};

const Pocl& pocl() { return plugin::lazy<Pocl>(); }

std::shared_ptr<PoclProgram> finish_program(opencl::Owned<cl_program> program) {
  if (cl().clBuildProgram(program.get(), 0, nullptr, "", nullptr, nullptr) != CL_SUCCESS) {
    throw Error(TENON_FAILED, opencl::get_text(cl().clGetProgramBuildInfo, program.get(),
                                               pocl().device, CL_PROGRAM_BUILD_LOG));
  }
  return std::make_shared<PoclProgram>(std::move(program));
}

cl_int pass_argument(cl_kernel kernel, cl_uint index, const PoclArgument& argument) {
  if (argument.shared_bytes != 0) {
    return cl().clSetKernelArg(kernel, index, argument.shared_bytes, nullptr);
  }
  if (argument.value.empty()) return cl().clSetKernelArgSVMPointer(kernel, index, argument.address);
  return cl().clSetKernelArg(kernel, index, argument.value.size(), argument.value.data());
}

}  // namespace

std::shared_ptr<PoclProgram> build_on_pocl(std::string_view spirv) {
  // It is of OpenCL 2.1, which is later than the opencl plugin's.
  const auto from_spirv =
      reinterpret_cast<cl_program (*)(cl_context, const void*, size_t, cl_int*)>(
          cl().library.require("clCreateProgramWithIL"));
  return finish_program(opencl::create("clCreateProgramWithIL", from_spirv, pocl().context.get(),
                                       spirv.data(), spirv.size()));
}

std::string binary_of(const PoclProgram& program) {
  return opencl::binary_of(program.handle.get());
}

std::shared_ptr<PoclProgram> load_on_pocl(std::string_view binary) {
  const auto* data = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t bytes = binary.size();
  return finish_program(opencl::create("clCreateProgramWithBinary", cl().clCreateProgramWithBinary,
                                       pocl().context.get(), 1, &pocl().device, &bytes, &data,
                                       nullptr));
}

void run_on_pocl(const PoclProgram& program, const std::string& name,
                 const std::vector<PoclArgument>& arguments, std::array<size_t, 3> group,
                 std::array<size_t, 3> groups) {
  const auto kernel =
      opencl::create("clCreateKernel", cl().clCreateKernel, program.handle.get(), name.c_str());
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    opencl::check(pass_argument(kernel.get(), i, arguments[i]), "clSetKernelArg");
  }
  const std::array global = {group[0] * groups[0], group[1] * groups[1], group[2] * groups[2]};
  const auto queue =
      opencl::create("clCreateCommandQueueWithProperties", cl().clCreateCommandQueueWithProperties,
                     pocl().context.get(), pocl().device, nullptr);
  opencl::check(cl().clEnqueueNDRangeKernel(queue.get(), kernel.get(), 3, nullptr, global.data(),
                                            group.data(), 0, nullptr, nullptr),
                "clEnqueueNDRangeKernel");
  opencl::check(cl().clFinish(queue.get()), "clFinish");
}

}  // namespace tenon::test_driver
