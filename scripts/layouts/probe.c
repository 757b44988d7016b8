/* Measures one CPython's headers for generate.py. It is compiled to assembly and never run, so a
 * cross compiler serves as well. Each name is a member of struct py_layout. */
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <stdint.h>

#define SINCE(minor) (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION >= (minor))

#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if SINCE(13) && !SINCE(14)
#include <internal/pycore_optimizer.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe.h>
#endif
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#elif SINCE(8)
#include <internal/pycore_pystate.h>
#elif SINCE(7)
#include <internal/pystate.h>
#endif
#if !SINCE(11)
#include <longintrepr.h>
#endif

#define EMIT(table, name, value)                                                                   \
    __asm__ volatile("\n.ascii \"@" table " " #name " %c0\"" : : "i"((long)(value)))
#define VALUE(name, value) EMIT("FIELD", name, value)
#define FIELD(name, type, member) VALUE(name, offsetof(type, member))
/* Where a running interpreter publishes its own value for `name`. */
#define PUBLISHED(name, member) EMIT("PUBLISHED", name, offsetof(_Py_DebugOffsets, member))
/* The lowest bit of a bit field, within the 32 bits of `word`. The optimiser folds it. */
#define BIT(name, type, word, member)                                                              \
    VALUE(name, ({                                                                                 \
              union {                                                                              \
                  uint32_t bits;                                                                   \
                  __typeof__(((type *)0)->word) fields;                                            \
              } probe = {0};                                                                       \
              probe.fields.member = 1;                                                             \
              probe.bits;                                                                          \
          }))

#if SINCE(6) && !SINCE(11)
/* These releases install no header for the keys of a dict. */
struct _dictkeysobject {
    Py_ssize_t dk_refcnt;
    Py_ssize_t dk_size;
    void *dk_lookup;
    Py_ssize_t dk_usable;
    Py_ssize_t dk_nentries;
    char dk_indices[];
};
#endif

#if !SINCE(7)
/* Nor do these for a generation of the collector. */
struct gc_generation {
    PyGC_Head head;
    int threshold;
    int count;
};
#endif

void probe_build(void)
{
    VALUE(major, PY_MAJOR_VERSION);
    VALUE(minor, PY_MINOR_VERSION);
#ifdef Py_GIL_DISABLED
    VALUE(free_threaded, 1);
#else
    VALUE(free_threaded, 0);
#endif
}

#define BEFORE_INTERPRETERS(member)                                                                \
    (offsetof(_PyRuntimeState, interpreters.head) - offsetof(_PyRuntimeState, member))

void probe_runtime(void)
{
#if SINCE(7)
    FIELD(runtime.interpreters, _PyRuntimeState, interpreters.head);
    VALUE(gil.size, sizeof(struct _gil_runtime_state));
    VALUE(runtime.initialized, BEFORE_INTERPRETERS(initialized));
#endif
#if SINCE(9)
    VALUE(runtime.finalizing, BEFORE_INTERPRETERS(_finalizing));
#elif SINCE(7)
    VALUE(runtime.finalizing, BEFORE_INTERPRETERS(finalizing));
#endif
#if SINCE(7) && !SINCE(12)
    FIELD(runtime.gil_holder, _PyRuntimeState, gilstate.tstate_current);
    FIELD(runtime.gil, _PyRuntimeState, ceval.gil);
#endif
#if SINCE(7) && !SINCE(9)
    FIELD(runtime.gc_collecting, _PyRuntimeState, gc.collecting);
#endif
#ifdef Py_GIL_DISABLED
    FIELD(gil.enabled, struct _gil_runtime_state, enabled);
#endif
}

void probe_interpreter(void)
{
    FIELD(walk.interp_next, PyInterpreterState, next);
#if SINCE(11)
    FIELD(walk.interp_threads, PyInterpreterState, threads.head);
#else
    FIELD(walk.interp_threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(7)
    FIELD(interp.id, PyInterpreterState, id);
#endif
#if SINCE(9)
    FIELD(interp.gc, PyInterpreterState, gc);
    FIELD(interp.gc_collecting, struct _gc_runtime_state, collecting);
#endif
#if SINCE(12)
    FIELD(interp.modules, PyInterpreterState, imports.modules);
    FIELD(interp.gil, PyInterpreterState, ceval.gil);
#else
    FIELD(interp.modules, PyInterpreterState, modules);
#endif
#if SINCE(14)
    FIELD(walk.interp_code_epoch, PyInterpreterState, _code_object_generation);
#elif SINCE(13)
    FIELD(walk.interp_code_epoch, PyInterpreterState, func_state.next_version);
    VALUE(interp.type_tag_word,
          offsetof(PyInterpreterState, types.next_version_tag) / sizeof(void *));
    VALUE(interp.singleton_word,
          offsetof(PyInterpreterState, static_objects.singletons.hamt_empty) / sizeof(void *));
#endif
#ifdef Py_GIL_DISABLED
    FIELD(interp.own_gil, PyInterpreterState, _gil);
    FIELD(walk.interp_stopper, PyInterpreterState, stoptheworld.requester);
#endif
}

#define IN_GC(member) offsetof(struct _gc_runtime_state, member)

void probe_collector(void)
{
    VALUE(walk.gc_has_refs, !SINCE(8));
#if SINCE(15)
    VALUE(walk.gc_frame, IN_GC(frame) - IN_GC(collecting));
#elif !defined(Py_GIL_DISABLED)
    VALUE(walk.gc_generation_size, sizeof(struct gc_generation));
#if SINCE(14) /* whose patch releases name the three differently */
    VALUE(walk.gc_generations,
          (IN_GC(collecting) - IN_GC(permanent_generation) + 3 * sizeof(struct gc_generation)) &
              ~7);
#elif SINCE(7)
    /* Rounded, since Debian aligns them less: see walk_find_youngest. */
    VALUE(walk.gc_generations, (IN_GC(collecting) - IN_GC(generations)) & ~7);
#endif
#endif
}

void probe_jit(void)
{
#if SINCE(14) && !defined(Py_GIL_DISABLED)
    FIELD(walk.thread_executor, PyThreadState, current_executor);
#elif SINCE(13) && !defined(Py_GIL_DISABLED)
    VALUE(walk.interp_optimizer_word, offsetof(PyInterpreterState, optimizer) / sizeof(void *));
    FIELD(walk.code_executors, PyCodeObject, co_executors);
#ifdef __x86_64__ /* elsewhere a return address need not be on the stack */
    FIELD(walk.executor_code, _PyExecutorObject, jit_code);
#endif
#endif
}

void probe_thread(void)
{
    FIELD(walk.thread_next, PyThreadState, next);
    FIELD(walk.thread_interp, PyThreadState, interp);
    FIELD(walk.thread_id, PyThreadState, thread_id);
#if SINCE(13)
    FIELD(walk.thread_frame, PyThreadState, current_frame);
#elif SINCE(11)
    FIELD(walk.thread_cframe, PyThreadState, cframe);
    FIELD(walk.cframe_current, _PyCFrame, current_frame);
    FIELD(walk.cframe_previous, _PyCFrame, previous);
#else
    FIELD(walk.thread_frame, PyThreadState, frame);
#endif
#if SINCE(10) && !SINCE(11)
    FIELD(walk.thread_cframe, PyThreadState, cframe);
    FIELD(walk.cframe_previous, CFrame, previous);
#endif
#if SINCE(11)
    FIELD(thread.native_id, PyThreadState, native_thread_id);
    FIELD(walk.thread_chunk, PyThreadState, datastack_chunk);
    FIELD(walk.thread_top, PyThreadState, datastack_top);
    FIELD(walk.chunk_previous, _PyStackChunk, previous);
    FIELD(walk.chunk_size, _PyStackChunk, size);
    FIELD(walk.chunk_data, _PyStackChunk, data);
#endif
#if SINCE(15)
    FIELD(walk.thread_base_frame, PyThreadState, base_frame);
#endif
}

void probe_thread_task(void)
{
#if SINCE(7)
    FIELD(walk.thread_context, PyThreadState, context);
#endif
#if SINCE(14)
    VALUE(thread.size, sizeof(PyThreadState));
    FIELD(walk.thread_running_task, _PyThreadStateImpl, asyncio_running_task);
    PUBLISHED(thread.size, thread_state.size);
#endif
}

void probe_thread_status(void)
{
#if SINCE(12)
    FIELD(walk.thread_active, PyThreadState, _status);
    BIT(walk.active_mask, PyThreadState, _status, active);
#endif
#if SINCE(14)
    FIELD(walk.thread_holds_gil, PyThreadState, holds_gil);
    VALUE(walk.holds_gil_mask, 1);
#elif SINCE(13)
    FIELD(walk.thread_holds_gil, PyThreadState, _status);
    BIT(walk.holds_gil_mask, PyThreadState, _status, holds_gil);
#elif SINCE(12)
    FIELD(walk.thread_holds_gil, PyThreadState, _status);
    BIT(walk.holds_gil_mask, PyThreadState, _status, active);
#endif
}

void probe_frame(void)
{
#if SINCE(11)
    FIELD(walk.frame_previous, _PyInterpreterFrame, previous);
    FIELD(walk.frame_owner, _PyInterpreterFrame, owner);
    FIELD(walk.frame_locals, _PyInterpreterFrame, localsplus);
#else
    FIELD(walk.frame_previous, PyFrameObject, f_back);
    FIELD(walk.frame_code, PyFrameObject, f_code);
    FIELD(walk.frame_position, PyFrameObject, f_lasti);
    FIELD(walk.frame_locals, PyFrameObject, f_localsplus);
#endif
#if SINCE(13)
    FIELD(walk.frame_code, _PyInterpreterFrame, f_executable);
    FIELD(walk.frame_position, _PyInterpreterFrame, instr_ptr);
#elif SINCE(11)
    FIELD(walk.frame_code, _PyInterpreterFrame, f_code);
    FIELD(walk.frame_position, _PyInterpreterFrame, prev_instr);
#elif SINCE(10)
    FIELD(walk.frame_depth, PyFrameObject, f_stackdepth);
#else
    FIELD(walk.frame_stack_top, PyFrameObject, f_stacktop);
#endif
#if SINCE(11) && !SINCE(12)
    FIELD(walk.frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(walk.frame_tlbc_index, _PyInterpreterFrame, tlbc_index);
#endif
    VALUE(walk.position_shift, SINCE(10) && !SINCE(11));
    VALUE(walk.reference_tags, SINCE(14) ? 3 : 0);
}

void probe_code(void)
{
    FIELD(walk.code_name, PyCodeObject, co_name);
    FIELD(walk.code_filename, PyCodeObject, co_filename);
    FIELD(walk.code_first_line, PyCodeObject, co_firstlineno);
    FIELD(code.flags, PyCodeObject, co_flags);
    FIELD(code.arguments, PyCodeObject, co_argcount);
#if SINCE(0)
    FIELD(code.keyword_arguments, PyCodeObject, co_kwonlyargcount);
#endif
#if SINCE(10)
    FIELD(walk.code_lines, PyCodeObject, co_linetable);
#else
    FIELD(walk.code_lines, PyCodeObject, co_lnotab);
#endif
#if SINCE(11)
    FIELD(walk.code_qualname, PyCodeObject, co_qualname);
    FIELD(walk.code_bytecode, PyCodeObject, co_code_adaptive);
    FIELD(code.basic_size, PyCodeObject, co_code_adaptive);
    FIELD(code.first_traceable, PyCodeObject, _co_firsttraceable);
    FIELD(code.local_names, PyCodeObject, co_localsplusnames);
    FIELD(code.local_kinds, PyCodeObject, co_localspluskinds);
#else
    VALUE(code.basic_size, sizeof(PyCodeObject));
    FIELD(code.local_names, PyCodeObject, co_varnames);
    FIELD(code.cell_names, PyCodeObject, co_cellvars);
    FIELD(code.free_names, PyCodeObject, co_freevars);
#endif
#if SINCE(12)
    FIELD(walk.code_version, PyCodeObject, co_version);
    FIELD(code.frame_words, PyCodeObject, co_framesize);
#endif
#if SINCE(11) && !SINCE(13)
    FIELD(code.local_count, PyCodeObject, co_nlocalsplus);
    FIELD(code.stack_size, PyCodeObject, co_stacksize);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(walk.code_tlbc, PyCodeObject, co_tlbc);
#endif
}

void probe_text(void)
{
    FIELD(walk.bytes_data, PyBytesObject, ob_sval);
#if SINCE(0)
    FIELD(walk.text_length, PyASCIIObject, length);
    VALUE(walk.text_ascii_data, sizeof(PyASCIIObject));
    VALUE(text.compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(text.data_pointer, PyUnicodeObject, data);
    FIELD(text.state, PyASCIIObject, state);
    BIT(text.kind_unit, PyASCIIObject, state, kind);
    BIT(text.compact_mask, PyASCIIObject, state, compact);
    BIT(text.ascii_mask, PyASCIIObject, state, ascii);
#else
    FIELD(walk.text_length, PyStringObject, ob_size);
    FIELD(walk.text_ascii_data, PyStringObject, ob_sval);
    FIELD(text.data_pointer, PyUnicodeObject, str);
#endif
}

void probe_objects(void)
{
    FIELD(walk.object_type, PyObject, ob_type);
    FIELD(walk.object_size, PyVarObject, ob_size);
    VALUE(object.payload, sizeof(PyObject));
    FIELD(object.tuple_items, PyTupleObject, ob_item);
    FIELD(object.list_items, PyListObject, ob_item);
#if SINCE(12)
    FIELD(object.long_digits, PyLongObject, long_value.ob_digit);
#else
    FIELD(object.long_digits, PyLongObject, ob_digit);
#endif
    FIELD(type.name, PyTypeObject, tp_name);
    FIELD(type.basic_size, PyTypeObject, tp_basicsize);
    FIELD(type.item_size, PyTypeObject, tp_itemsize);
    FIELD(type.flags, PyTypeObject, tp_flags);
    FIELD(type.dict_offset, PyTypeObject, tp_dictoffset);
    FIELD(type.members, PyTypeObject, tp_members);
    FIELD(type.base, PyTypeObject, tp_base);
    FIELD(type.version, PyTypeObject, tp_version_tag);
    FIELD(set.used, PySetObject, used);
    FIELD(set.mask, PySetObject, mask);
    FIELD(set.table, PySetObject, table);
    FIELD(set.entry_key, setentry, key);
}

void probe_coroutine(void)
{
#if SINCE(11)
    FIELD(coroutine.frame, PyCoroObject, cr_iframe);
#elif SINCE(0)
    FIELD(coroutine.frame, PyCoroObject, cr_frame);
#endif
#if SINCE(14)
    FIELD(coroutine.stack_top, _PyInterpreterFrame, stackpointer);
#elif SINCE(11)
    FIELD(coroutine.stack_top, _PyInterpreterFrame, stacktop);
#elif SINCE(10)
    FIELD(coroutine.stack_top, PyFrameObject, f_stackdepth);
    FIELD(coroutine.stack_first, PyFrameObject, f_valuestack);
#else
    FIELD(coroutine.stack_top, PyFrameObject, f_stacktop);
#endif
}

void probe_dict(void)
{
    FIELD(dict.used, PyDictObject, ma_used);
#if SINCE(0)
    FIELD(dict.keys, PyDictObject, ma_keys);
    FIELD(dict.values, PyDictObject, ma_values);
    FIELD(keys.count, PyDictKeysObject, dk_nentries);
    FIELD(keys.indices, PyDictKeysObject, dk_indices);
#else
    FIELD(dict.keys, PyDictObject, ma_table);
    FIELD(dict.mask, PyDictObject, ma_mask);
#endif
#if SINCE(11)
    FIELD(keys.log2_index_bytes, PyDictKeysObject, dk_log2_index_bytes);
    FIELD(keys.kind, PyDictKeysObject, dk_kind);
    FIELD(dict.first_value, PyDictValues, values);
    FIELD(type.shared_keys, PyHeapTypeObject, ht_cached_keys);
#elif SINCE(0)
    FIELD(keys.size, PyDictKeysObject, dk_size);
#endif
#if SINCE(12) && !SINCE(13)
    VALUE(object.dict_before, 3 * sizeof(void *)); /* only an inline function says so */
#elif SINCE(11)
    VALUE(object.dict_before, -MANAGED_DICT_OFFSET);
#endif
}

void probe_published(void)
{
#if SINCE(13)
    PUBLISHED(runtime.interpreters, runtime_state.interpreters_head);
    PUBLISHED(walk.interp_next, interpreter_state.next);
    PUBLISHED(walk.interp_threads, interpreter_state.threads_head);
    PUBLISHED(interp.id, interpreter_state.id);
    PUBLISHED(interp.gc, interpreter_state.gc);
    PUBLISHED(interp.gc_collecting, gc.collecting);
    PUBLISHED(interp.modules, interpreter_state.imports_modules);
    PUBLISHED(interp.gil, interpreter_state.ceval_gil);
    PUBLISHED(walk.thread_next, thread_state.next);
    PUBLISHED(walk.thread_interp, thread_state.interp);
    PUBLISHED(walk.thread_id, thread_state.thread_id);
    PUBLISHED(thread.native_id, thread_state.native_thread_id);
    PUBLISHED(walk.thread_frame, thread_state.current_frame);
    PUBLISHED(walk.thread_chunk, thread_state.datastack_chunk);
    PUBLISHED(walk.thread_active, thread_state.status);
    PUBLISHED(walk.frame_previous, interpreter_frame.previous);
    PUBLISHED(walk.frame_code, interpreter_frame.executable);
    PUBLISHED(walk.frame_position, interpreter_frame.instr_ptr);
    PUBLISHED(walk.frame_owner, interpreter_frame.owner);
    PUBLISHED(walk.frame_locals, interpreter_frame.localsplus);
    PUBLISHED(walk.code_name, code_object.name);
    PUBLISHED(walk.code_qualname, code_object.qualname);
    PUBLISHED(walk.code_filename, code_object.filename);
    PUBLISHED(walk.code_lines, code_object.linetable);
    PUBLISHED(walk.code_first_line, code_object.firstlineno);
    PUBLISHED(walk.code_bytecode, code_object.co_code_adaptive);
    PUBLISHED(code.arguments, code_object.argcount);
    PUBLISHED(code.local_names, code_object.localsplusnames);
    PUBLISHED(code.local_kinds, code_object.localspluskinds);
    PUBLISHED(walk.object_type, pyobject.ob_type);
    PUBLISHED(walk.object_size, bytes_object.ob_size);
    PUBLISHED(object.tuple_items, tuple_object.ob_item);
    PUBLISHED(object.list_items, list_object.ob_item);
    PUBLISHED(walk.bytes_data, bytes_object.ob_sval);
    PUBLISHED(walk.text_length, unicode_object.length);
    PUBLISHED(walk.text_ascii_data, unicode_object.asciiobject_size);
    PUBLISHED(text.state, unicode_object.state);
    PUBLISHED(type.name, type_object.tp_name);
    PUBLISHED(type.flags, type_object.tp_flags);
    PUBLISHED(dict.keys, dict_object.ma_keys);
    PUBLISHED(dict.values, dict_object.ma_values);
#endif
#if SINCE(14)
    PUBLISHED(walk.interp_code_epoch, interpreter_state.code_object_generation);
#elif SINCE(13)
    PUBLISHED(interp.words, interpreter_state.size);
    PUBLISHED(runtime.words, runtime_state.size);
#endif
#ifdef Py_GIL_DISABLED
    PUBLISHED(interp.own_gil, interpreter_state.gil_runtime_state);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    PUBLISHED(walk.frame_tlbc_index, interpreter_frame.tlbc_index);
    PUBLISHED(walk.code_tlbc, code_object.co_tlbc);
#endif
#if SINCE(15)
    PUBLISHED(walk.thread_base_frame, thread_state.base_frame);
#endif
}
