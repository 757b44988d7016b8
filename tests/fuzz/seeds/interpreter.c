/* Just enough of an interpreter, with Cython's marks and method tables, for pybpf to take it for
 * one. Macros choose the version and which symbols give it away. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define KEEP __attribute__((used))

void outside(const void *first, const void *second);

static void *interp_head, *interpreter_lock;
static int collecting;
static long gil_mutex[6];
void *_PyThreadState_Current;
#ifdef VERSION
const unsigned long Py_Version = VERSION;
#endif
#ifdef RUNTIME
__attribute__((section(".PyRuntime"))) unsigned long _PyRuntime[256] = {RUNTIME};
#endif

static inline __attribute__((always_inline)) void inlined(const char *text)
{
    outside(text, &collecting);
}

void __pyx_pf_4demo_4spin_up(void)
{
    inlined("\n  /* \"demo.pyx\":12\n");
    outside(&interp_head, &interpreter_lock);
}

void __pyx_pw_4demo_5spin_up(void)
{
    outside(0, 0);
}

void *PyInterpreterState_Head(void)
{
    return interp_head;
}

void *_PyThreadState_UncheckedGet(char *runtime)
{
    return *(void **)(runtime + 1368);
}

int PyGC_Collect(void)
{
    return collecting;
}

unsigned _PyCode_New(void)
{
    static unsigned next_version = 1;
    return next_version++;
}

void _PyEval_FiniThreads(void)
{
    outside(gil_mutex, 0);
}

#ifdef LITERAL
void Py_GetVersion(void)
{
    outside(LITERAL, 0);
}
#endif

static void built_in(void)
{
    outside(0, 0);
}

KEEP static struct {
    const char *name;
    void (*function)(void);
    long flags;
    const char *doc;
} methods[] = {{"built_in", built_in, 4, "\0003.11.2 (main) [GCC]"}, {0}};
