/* Only a hash leaves here, since options may hold secrets. */
#include "run/run_identity.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "store/ledger.h"

static uint64_t mix(uint64_t hash, const void *data, size_t size)
{
    const uint64_t both[] = {hash, hash_bytes(data, size)};
    return hash_bytes(both, sizeof(both));
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return mix(hash, text ?: "", text ? strlen(text) + 1 : 0);
}

static uint64_t mix_texts(uint64_t hash, const char **texts)
{
    array_each(text, texts)
        hash = mix_text(hash, *text);
    return mix_text(hash, NULL);
}

static uint64_t mix_targets(uint64_t hash, const struct target_spec *targets)
{
    const bool switches[] = {targets->subprocesses, targets->all};
    hash = mix(hash, switches, sizeof(switches));
    array_each(pid, targets->pids)
        hash = mix(hash, pid, sizeof(*pid));
    return mix_text(mix_text(mix_text(hash, targets->cgroup), targets->container), targets->match);
}

/* All of the struct, which started zeroed, with its lists by their content. */
static uint64_t mix_sampling(uint64_t hash, const struct sampler_options *sampling)
{
    struct sampler_options plain;
    memcpy(&plain, sampling, sizeof(plain));
    plain.threads = plain.labels = NULL;
    return mix_texts(mix_texts(mix(hash, &plain, sizeof(plain)), sampling->threads),
                     sampling->labels);
}

/* The same words mean other processes on another host, in a container, or for another user. */
static uint64_t mix_viewpoint(uint64_t hash)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct stat namespace = {0};
    gethostname(host, sizeof(host) - 1);
    stat("/proc/self/ns/pid", &namespace);
    const uint64_t ids[] = {namespace.st_ino, geteuid()};
    return mix_text(mix(hash, ids, sizeof(ids)), host);
}

struct run_identity run_identity_of(const struct session_config *config, uint64_t every,
                                    const struct server *server)
{
    uint64_t hash = mix_sampling(mix_targets(0, &config->targets), &config->sampling);
    hash = mix_viewpoint(mix_text(hash, server ? ledger_name_of(&server->destination).text : ""));
    /* No other run launches this very command. */
    pid_t launcher = array_length(config->launch.command) ? getpid() : 0;
    return (struct run_identity){mix(hash, &launcher, sizeof(launcher)), config->duration,
                                 MIN(every ?: NEVER, config->duration)};
}
