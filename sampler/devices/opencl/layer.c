#include "sampler/devices/opencl/layer.h"

cl_icd_dispatch jsi_opencl;

JSI_EXPORT cl_int clGetLayerInfo(cl_layer_info wanted, size_t size, void *value, size_t *needed) {
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (wanted != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (needed) *needed = sizeof version;
    return CL_SUCCESS;
}

JSI_EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *next, cl_uint *own_entries,
                              const cl_icd_dispatch **own) {
    static cl_icd_dispatch layer;
    size_t size = JSI_MIN(entries * sizeof(void *), sizeof layer);
    /* Set up a second time, the layer would lead to itself. */
    if (!next || !own_entries || !own || layer.clFinish) return CL_INVALID_VALUE;
    memcpy(&jsi_opencl, next, size);
    layer = jsi_opencl;
    jsi_wrap_queues(&layer);
    jsi_wrap_commands(&layer);
    *own_entries = (cl_uint)(size / sizeof(void *));
    *own = &layer;
    return CL_SUCCESS;
}
