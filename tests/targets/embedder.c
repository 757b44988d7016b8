/* Embeds Python and runs its argument. Naming libpython's variables makes the linker copy them. */
#include <Python.h>

extern char _PyRuntime;

int main(int argc, char **argv)
{
    if (argc != 2 || _PyRuntime != 0 || PyCode_Type.tp_basicsize == 0)
        return 2;
    Py_Initialize();
    return PyRun_SimpleString(argv[1]);
}
