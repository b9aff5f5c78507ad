jsi_layer(jsi_device_log SOURCES log.c windows.c USES jsi_handover)

# A device's runtime may open a back end in a process that has loaded nothing else of ours.
set(CMAKE_INSTALL_RPATH "$ORIGIN")
jsi_plugin(jsi-devices SOURCES polling.c recorder.c USES jsi-sampler jsi_device_log Threads::Threads)
jsi_plugin(jsi-nccl SOURCES nccl/plugin.c USES jsi-sampler jsi_handover Threads::Threads)
target_link_options(jsi-nccl PRIVATE LINKER:-z,nodelete) # NCCL closes it with its last communicator

find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(OPENCL_INCLUDE_DIR)
    jsi_plugin(jsi-opencl SOURCES opencl/commands.c opencl/layer.c opencl/queues.c
               USES jsi-devices jsi-sampler jsi_handover Threads::Threads)
    target_include_directories(jsi-opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
    # A loader may close its layers, but the recorder calls this one at the end.
    target_link_options(jsi-opencl PRIVATE LINKER:-z,nodelete)
else()
    message(STATUS "The OpenCL headers were not found: --gpu will not record OpenCL")
endif()

set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
set(places include extras/CUPTI/include targets/x86_64-linux/include targets/sbsa-linux/include)
find_path(CUPTI_INCLUDE_DIR cupti_activity.h HINTS ${toolkits} PATH_SUFFIXES ${places})
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${toolkits} PATH_SUFFIXES ${places})
if(CUPTI_INCLUDE_DIR AND CUDA_INCLUDE_DIR)
    file(STRINGS ${CUDA_INCLUDE_DIR}/cuda.h cuda_version REGEX "^#define CUDA_VERSION +(1[2-9]|[2-9][0-9])[0-9][0-9][0-9]")
endif()
if(cuda_version)
    jsi_plugin(jsi-cuda SOURCES cuda/activity.c cuda/calls.c cuda/handover.c cuda/injection.c cuda/names.c
               USES jsi-devices jsi-sampler jsi_device_log Threads::Threads ${CMAKE_DL_LIBS})
    target_include_directories(jsi-cuda SYSTEM PRIVATE ${CUPTI_INCLUDE_DIR} ${CUDA_INCLUDE_DIR})
    get_filename_component(cupti_home ${CUPTI_INCLUDE_DIR} DIRECTORY)
    target_compile_definitions(jsi-cuda PRIVATE JSI_CUPTI_HOME="${cupti_home}")
else()
    message(STATUS "CUPTI 12 or later was not found: --gpu will not record CUDA")
endif()
