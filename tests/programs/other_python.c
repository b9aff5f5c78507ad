/* Passes for a Python of the future, whose thread state is no memory at all. */
#include "common.h"

char PyCode_Type;

KEPT const char *Py_GetVersion(void) { return "3.99.0 (main)"; }
KEPT int Py_IsInitialized(void) { return 1; }
KEPT void *PyGILState_GetThisThreadState(void) { return (void *)8; }
KEPT void _PyEval_EvalFrameDefault(void) { BURN(0.3); } /* NOLINT(bugprone-reserved-identifier): Python's name */

int main(void) {
    _PyEval_EvalFrameDefault();
    return 0;
}
