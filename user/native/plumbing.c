/* Lists of what to hide. Anything that they do not know stays visible. */
#include "native/plumbing.h"

#include <fnmatch.h>

#include "base/text.h"
#include "base/util.h"

/* Leading underscores are ignored in all of these. */
static const char *const public_calls[] = {
    "PyEval_*",      "PyObject_Call*",   "PyObject_*[vV]ectorcall*", "PyObject_FastCall*",
    "PyVectorcall*", "PyFunction_*all*", "PyCFunction_*all*",        "PyObject_MakeTpCall",
};

static const char *const cython_calls[] = {
    "Pyx_*Call*",          "Pyx_CyFunction_*",   "pyx_FusedFunction_*",
    "Pyx_Coroutine_Send*", "Pyx_Generator_Next",
};

/* clang-format off */
static const char *const interpreter_internals[] = {
    /* Evaluation */
    "TAIL_CALL_*", "PyFrame_*", "PyEvalFrame*", "PyThreadState_P*Frame", "frame_dealloc",
    "clear_thread_frame", "initialize_locals", "Py_Specialize_*", "Py_*StackRef*", "PyJIT*",
    "Py_HandlePending", "*eval_frame*", "py_trampoline_evaluator",
    /* Calls */
    "*[vV]ector[cC]all*", "*[fF]ast[cC]all*", "cfunction_*", "call_function*", "do_call*",
    "ext_do_call", "fast_function", "function_call", "method_call", "instancemethod_call",
    "methoddescr_call", "wrapperdescr_*call", "wrapper_call", "wrap_*", "type_call", "slot_*",
    "call_method", "call_maybe", "call_unbound*", "call_attribute", "callmethod", "object_vacall",
    "PyMethodDef_Raw*", "partial_call", "property_descr_[gs]et", "Py_CheckFunctionResult",
    "Py*Call*_StackRef*",
    /* Operators and attributes, which only pick the type's own function */
    "PyObject_[GS]etAttr*", "PyObject_Generic[GS]etAttr*", "PyObject_[GS]etItem",
    "PyObject_RichCompare*", "do_richcompare", "binary_op1", "binary_iop1",
    /* Generators and coroutines */
    "gen_send*", "gen_iternext", "gen_throw", "PyGen_*[sS]end", "PyIter_Send", "PyIter_Next",
    "async_gen_asend_*", "coro_wrapper_*", "context_run", "PyForIter_*",
    /* Starting programs, modules and threads */
    "start", "main", "Py_Main", "Py_BytesMain", "Py_UnixMain", "Py_RunMain", "pymain_*", "PyRun_*",
    "pyrun_*", "run_mod", "run_eval_code_obj", "PyImport_ImportModuleLevel*", "import_name",
    "import_find_and_load*", "t_bootstrap", "thread_run", "pythread_wrapper", "ThreadHandle_run",
};
/* clang-format on */

static bool matches_any(const char *name, const char *const *patterns, size_t count)
{
    name += strspn(name, "_");
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

bool plumbing_in_extension(const char *name)
{
    return matches_any(name, public_calls, COUNT_OF(public_calls)) ||
           matches_any(name, cython_calls, COUNT_OF(cython_calls));
}

bool plumbing_in_interpreter(const char *name)
{
    return plumbing_in_extension(name) ||
           matches_any(name, interpreter_internals, COUNT_OF(interpreter_internals));
}

bool plumbing_is_c_library(const char *path)
{
    static const char *const names[] = {"libc.so*", "libc-2.*", "libpthread[.-]*", "ld-musl-*"};
    return matches_any(text_base_name(path), names, COUNT_OF(names));
}
