#include "sampler/python/interpreter.h"

#include "base/hash.h"

#include <dlfcn.h>

typedef struct object object;

/* All are in the stable ABI, apart from PyGILState_Check, which has not changed since 3.4. */
static struct {
    int (*Py_IsInitialized)(void);
    int (*PyGILState_Check)(void);
    void (*Py_IncRef)(object *);
    void (*Py_DecRef)(object *);
    object *(*PyErr_Occurred)(void);
    void (*PyErr_Clear)(void);
    object *(*PyEval_GetFrame)(void);
    object *(*PyFrame_GetCode)(object *);
    int (*PyFrame_GetLineNumber)(object *);
    object *(*PyObject_GetAttr)(object *, object *);
    object *(*PyObject_GetAttrString)(object *, const char *);
    long (*PyLong_AsLong)(object *);
    object *(*PyUnicode_InternFromString)(const char *);
    object *(*PyUnicode_EncodeFSDefault)(object *);
    char *(*PyBytes_AsString)(object *);
    object *_Py_NoneStruct; /* NOLINT(bugprone-reserved-identifier): Python's name for it */
} python;

static object *caller_name, *instruction_name;

#define FIND(name) (python.name = dlsym(RTLD_DEFAULT, #name))

bool jsi_find_python(void) {
    bool found = FIND(Py_IsInitialized) && FIND(PyGILState_Check) && FIND(Py_IncRef) && FIND(Py_DecRef) &&
                 FIND(PyErr_Occurred) && FIND(PyErr_Clear) && FIND(PyEval_GetFrame) && FIND(PyFrame_GetCode) &&
                 FIND(PyFrame_GetLineNumber) && FIND(PyObject_GetAttr) && FIND(PyObject_GetAttrString) &&
                 FIND(PyLong_AsLong) && FIND(PyUnicode_InternFromString) && FIND(PyUnicode_EncodeFSDefault) &&
                 FIND(PyBytes_AsString) && FIND(_Py_NoneStruct);
    dlerror();
    return found;
}

bool jsi_python_is_held(void) { return python.Py_IsInitialized() && python.PyGILState_Check(); }

/* Takes over a result, and clears the error that came in its place. */
static object *checked(object *result) {
    if (!result) python.PyErr_Clear();
    return result;
}

/* These two return a reference to a frame, or null. The program's pending exception must not be lost. */
static object *innermost_frame(void) {
    if (!python.Py_IsInitialized() || python.PyErr_Occurred()) return NULL;
    if (!caller_name) caller_name = checked(python.PyUnicode_InternFromString("f_back"));
    if (!instruction_name) instruction_name = checked(python.PyUnicode_InternFromString("f_lasti"));
    object *frame = caller_name && instruction_name ? python.PyEval_GetFrame() : NULL;
    python.Py_IncRef(frame);
    return frame;
}

static object *step_outward(object *frame) {
    object *caller = checked(python.PyObject_GetAttr(frame, caller_name));
    python.Py_DecRef(frame);
    if (caller != python._Py_NoneStruct) return caller;
    python.Py_DecRef(caller);
    return NULL;
}

/* By instruction, since finding a line means going through the function's whole table. */
uint64_t jsi_python_stack_key(uint32_t depth) {
    uint64_t key = 0;
    object *frame = innermost_frame();
    for (; frame && depth > 0; depth--, frame = step_outward(frame)) {
        object *code = python.PyFrame_GetCode(frame);
        object *instruction = checked(python.PyObject_GetAttr(frame, instruction_name));
        key = jsi_hash_pair(key + (uintptr_t)code, instruction ? (uint64_t)python.PyLong_AsLong(instruction) : 0);
        python.Py_DecRef(instruction);
        python.Py_DecRef(code);
    }
    python.Py_DecRef(frame);
    return key;
}

/* A reference to bytes, or null. */
static object *text_of(object *code, const char *attribute) {
    object *text = checked(python.PyObject_GetAttrString(code, attribute));
    object *bytes = text ? checked(python.PyUnicode_EncodeFSDefault(text)) : NULL;
    python.Py_DecRef(text);
    return bytes;
}

/* The reference to the code is kept: its address is part of a key, and so must never be another function's. */
static jsi_raw_frame name_frame(object *frame) {
    object *code = python.PyFrame_GetCode(frame), *file = text_of(code, "co_filename");
    object *function = text_of(code, "co_qualname");
    if (!function) function = text_of(code, "co_name");
    int line = python.PyFrame_GetLineNumber(frame);
    jsi_raw_frame named = {.offset = (uint64_t)JSI_MAX(line, 0)};
    if (file && function && jsi_names_lock_for_program()) {
        const char *file_text = python.PyBytes_AsString(file), *function_text = python.PyBytes_AsString(function);
        named.module = jsi_name_script_function(file_text, function_text);
        jsi_names_unlock();
    }
    python.Py_DecRef(file);
    python.Py_DecRef(function);
    return named;
}

uint32_t jsi_name_python_stack(uint32_t depth, jsi_raw_frame *frames, bool *whole) {
    uint32_t count = 0;
    object *frame = innermost_frame();
    for (; frame && count < depth; frame = step_outward(frame)) frames[count++] = name_frame(frame);
    *whole = !frame;
    python.Py_DecRef(frame);
    return count;
}
