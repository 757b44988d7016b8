/* Starts the stand-in for Pyroscope. */
#include "support/pyroscope.h"

#include "support/test.h"
#include "support/windows.h"

struct pyroscope pyroscope_start(const char *certificate, const char *key)
{
    setenv("no_proxy", "*", true);
    struct process *server =
        START_TARGET(python_default(), "pyroscope_server.py", scratch_folder(), certificate, key);
    long port = strtol(process_wait_for(server, "port "), NULL, 10);
    const char *scheme = certificate ? "https" : "http";
    return (struct pyroscope){textf("pyroscope+%s://127.0.0.1:%ld", scheme, port), server};
}

const char *pyroscope_received(void)
{
    return report_raw(
        RUN("sh", "-c", "$0 report -f raw \"$1\"/*.pb.gz", pybpf_path(), scratch_folder()));
}
