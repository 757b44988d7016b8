#include "support/capped.h"

#include "support/recording.h"
#include "support/test.h"

static const char *const *capped_pybpf(unsigned mib)
{
    if (pybpf_is_sanitized())
        mib = 0; /* its shadow memory counts as data */
    const char *data = mib ? textf("--data=%zu", mib * MIB) : "--data=unlimited";
    return words_join(ARGS(require_tool("prlimit"), data, textf("--cpu=%d", CAP_CPU_SECONDS)),
                      ARGS("--core=0", pybpf_path()));
}

struct process *start_capped(unsigned mib, const char *const arguments[])
{
    return process_start(words_join(capped_pybpf(mib), arguments), NULL);
}

struct process *run_capped_script(unsigned mib, const char *script)
{
    const char *const *argv = words_join(ARGS("sh", "-c", script, "sh"), capped_pybpf(mib));
    return process_wait(process_start(argv, &(struct process_options){.folder = scratch_folder()}));
}
