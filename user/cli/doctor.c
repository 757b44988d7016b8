/* `pybpf doctor`: what works on this host, what does not, and the remedy. */
#include "base/array.h"
#include "capture/checks.h"
#include "cli/commands.h"

int doctor_run(const struct options *options)
{
    bool healthy = check_host();
    array_each(pid, options->session.targets.pids)
        healthy &= check_process(*pid, &options->session.targets.python_version);
    return healthy ? STATUS_OK : STATUS_FAILED;
}
