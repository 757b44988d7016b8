/* Puts symbols, DWARF and Cython's marks together. */
#include "native/naming.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"
#include "native/demangle.h"

/* What to hide. Anything that these lists do not know stays visible. Leading underscores are
 * ignored. */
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
        /* In a UTF-8 locale, fnmatch begins by converting both. */
        if (strncmp(patterns[i], name, strcspn(patterns[i], "*[")) == 0 &&
            fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

bool is_plumbing(const char *name, bool in_interpreter)
{
    if (matches_any(name, public_calls, COUNT_OF(public_calls)) ||
        matches_any(name, cython_calls, COUNT_OF(cython_calls)))
        return true;
    return in_interpreter &&
           (text_ends_with(name, "@plt") ||
            matches_any(name, interpreter_internals, COUNT_OF(interpreter_internals)));
}

/* The function that holds a site. */
struct function {
    uint64_t start;
    char name[FUNCTION_NAME_MAX]; /* "" when unknown */
    bool is_builtin;              /* the name is Python's, not C's */
};

static void name_stub(struct module *module, struct function *function)
{
    const char *target = stub_target(module->file, function->start);
    char name[FUNCTION_NAME_MAX];
    if (!target)
        return;
    demangle(target, name);
    snprintf(function->name, sizeof(function->name), "%.1000s@plt", name);
}

static void find_function(const struct site *site, struct space *space, struct function *function)
{
    struct module *module = site->module;
    /* A signal handler returns to the trampoline's first instruction, with no call before it. */
    uint64_t address = site->address + site->rule.is_signal_frame;
    function->name[0] = '\0';
    function->is_builtin = false;
    const char *symbol;
    if ((function->start = stub_start(module->file, address))) {
        name_stub(module, function);
    } else if ((symbol = module_symbol(module, address, space, &function->start))) {
        demangle(symbol, function->name);
    } else {
        if (site->rule.kind == RULE_SIMPLE || site->rule.kind == RULE_GENERAL)
            function->start = cfi_function_start(module->file, address);
        if (!function->start)
            function->start = address;
        const char *builtin = map_get_pointer(&module->builtins, function->start);
        function->is_builtin = builtin;
        snprintf(function->name, sizeof(function->name), "%s", builtin ? builtin : "");
    }
}

static bool function_is_plumbing(struct module *module, const struct function *function)
{
    if (function->is_builtin || !function->name[0])
        return false;
    if (!map_find(&module->plumbing, function->start))
        map_put(&module->plumbing, function->start, is_plumbing(function->name, module->evaluator));
    return *map_find(&module->plumbing, function->start);
}

/* From 2.0 greenlet exports the first two. */
static enum site_role role_by_name(const char *name)
{
    if (text_equal(name, "greenlet::UserGreenlet::inner_bootstrap"))
        return SITE_GREENLET_ROOT;
    if (text_equal(name, "greenlet::Greenlet::g_switchstack"))
        return SITE_GREENLET_SWITCH;
    if (text_equal(name, "slp_switch"))
        return SITE_GREENLET_JUMP;
    /* Mostly inlined into a trampoline, whose name has it too. */
    return strstr(name, "slp_restore_state") ? SITE_GREENLET_RESTORE : SITE_ORDINARY;
}

enum site_role site_find_role(struct site *site, struct space *space)
{
    struct function function;
    find_function(site, space, &function);
    if (site->module->evaluator && text_equal(function.name, site->module->evaluator))
        site->role = SITE_EVALUATOR;
    else if (site->module->evaluator && !function.name[0])
        site->role = SITE_NAMELESS;
    else if (function_is_plumbing(site->module, &function))
        site->role = SITE_PLUMBING;
    else
        site->role = role_by_name(function.name);
    return site->role;
}

static void set_source(struct place *place, struct module *module, const struct source_call *call)
{
    if (!call->file)
        return;
    bool is_relative = call->file[0] != '/' && call->directory && call->directory[0] == '/';
    AUTO_FREE char *path = is_relative ? xasprintf("%.4096s/%.4096s", call->directory, call->file)
                                       : xasprintf("%.4096s", call->file);
    place->file = module_keep_text(module, path);
    place->line = call->line;
    place->first_line = call->first_line;
}

static void translate_cython(struct place *place, struct module *module, struct space *space)
{
    const char *name = cython_function_name(place->name, &module->functions);
    if (!name)
        return;
    place->is_wrapper = cython_is_wrapper(place->name);
    char maker[FUNCTION_NAME_MAX];
    bool is_generator = cython_name_generator(place->name, &module->functions, maker);
    place->name = is_generator ? module_keep_text(module, maker) : name;
    if (!place->line)
        return;
    const char *generated = place->file;
    const char *file = generated;
    cython_translate(&module->cython, space, &file, &place->line);
    place->file = module_keep_text(module, file);
    cython_translate(&module->cython, space, &generated, &place->first_line);
}

static struct place make_place(struct module *module, const struct function *function,
                               const struct source_call *call, bool is_inlined)
{
    struct place place = {.file = "", .binary = module->path, .build_id = module->build_id};
    uint64_t available;
    elf_file_offset(module->file, function->start, &place.offset, &available);
    char name[FUNCTION_NAME_MAX];
    if (!is_inlined && function->name[0])
        memcpy(name, function->name, sizeof(name));
    else if (call->symbol)
        demangle(call->symbol, name);
    else
        snprintf(name, sizeof(name), "0x%" PRIx64, place.offset);
    place.name = module_keep_text(module, name);
    place.is_plumbing = is_inlined && is_plumbing(name, module->evaluator);
    set_source(&place, module, call);
    return place;
}

struct place *site_find_places(struct site *site, struct space *space, bool with_plumbing)
{
    struct module *module = site->module;
    struct function function;
    find_function(site, space, &function);
    struct source_call calls[INLINED_MAX];
    /* The line table of an interpreter that was optimised as a whole takes 100 MiB to read, and
     * unpacking the C library's DWARF costs as much as ten thousand samples. */
    bool wants_source = with_plumbing || !(module->evaluator || module->is_c_library);
    struct debug_info *info = wants_source ? module_debug_info(module, space) : NULL;
    size_t count = info ? debug_info_calls(info, site->address, calls) : 0;
    if (count == 0)
        calls[count++] = (struct source_call){0};
    for (size_t i = count; i-- > 0;) {
        struct place place = make_place(module, &function, &calls[i], i > 0);
        translate_cython(&place, module, space);
        place_finish(&place);
        array_push(site->places, place);
    }
    return site->places;
}
