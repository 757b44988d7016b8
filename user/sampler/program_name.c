#include "sampler/program_name.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "cpython/image.h"
#include "proc/procfs.h"
#include "proc/thread_name.h"

bool program_is_interpreter(const char *path)
{
    return py_names_interpreter(text_base_name(path));
}

/* The kernel's name is right for a script or a link too, but is cut short. */
static struct program_name choose(const char *comm, const char *file, const char *program)
{
    struct program_name name = {0};
    file = text_base_name(file);
    bool is_cut = strlen(comm) == THREAD_NAME_SIZE - 1 && text_starts_with(file, comm);
    snprintf(name.text, sizeof(name.text), "%s", is_cut ? file : comm);
    name.is_interpreter = py_names_interpreter(name.text) || program_is_interpreter(program);
    return name;
}

struct program_name program_name_at_exec(const struct exec_names *names)
{
    return choose(names->comm, names->file, names->first_argument);
}

void program_name_read(struct program_name *name, pid_t pid)
{
    struct thread_name comm = thread_name_read(pid);
    AUTO_FREE char *file = procfs_executable(pid);
    if (*comm.text && (file || procfs_is_alive(pid)))
        *name = choose(comm.text, file ?: "", file ?: "");
}
