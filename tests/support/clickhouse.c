/* ClickHouse cannot pick its own ports, so each test takes loopback addresses of its own. */
#include "support/clickhouse.h"

#include <sys/stat.h>

#include "support/test.h"

#define HTTP_PORT "18123"
#define SHARD "<shard><replica><host>%s</host><port>19000</port></replica></shard>"
#define CONFIG                                                                                     \
    "<yandex><logger><level>information</level><console>1</console></logger>"                      \
    "<listen_host>%s</listen_host><http_port>" HTTP_PORT "</http_port><tcp_port>19000</tcp_port>"  \
    "<path>%s/</path><mark_cache_size>5368709120</mark_cache_size>"                                \
    "<timezone>Asia/Tokyo</timezone><users_config>users.xml</users_config>"                        \
    "<remote_servers><pair>" SHARD SHARD "</pair></remote_servers></yandex>"
#define USER(name, password, profile)                                                              \
    "<" name "><password>" password "</password><networks><ip>127.0.0.0/8</ip></networks>"         \
    "<profile>" profile "</profile><quota>default</quota></" name ">"

static const char *const users[] = {
    USER("default", "", "default"),
    USER("writer", CLICKHOUSE_PASSWORD, "default"),
    USER("reader", "", "readonly"),
    USER("inserter", "", "no_ddl"),
};

static const char *installed(const char *name)
{
    const char *folder = getenv("PYBPF_CLICKHOUSE") ?: "/var/cache/pybpf/clickhouse";
    const char *path = textf("%s/%s", folder, name);
    if (!file_exists(path))
        missing(path);
    return path;
}

static const char *host_of(int shard)
{
    unsigned id = (unsigned)getpid() * 2 + shard;
    return textf("127.%u.%u.%u", 1 + (id >> 16), id >> 8 & 0xff, id & 0xff);
}

struct clickhouse clickhouse_start(int shard)
{
    const char *program = installed("debian/usr/sbin/clickhouse-server");
    const char *folder = scratch_path(textf("shard%d", shard));
    mkdir(folder, 0700);
    scratch_write(textf("shard%d/users.xml", shard),
                  textf("<yandex><profiles><default/><readonly><readonly>1</readonly></readonly>"
                        "<no_ddl><allow_ddl>0</allow_ddl></no_ddl></profiles>"
                        "<quotas><default/></quotas><users>%s%s%s%s</users></yandex>",
                        users[0], users[1], users[2], users[3]));
    const char *config =
        scratch_write(textf("shard%d/config.xml", shard),
                      textf(CONFIG, host_of(shard), folder, host_of(0), host_of(1)));
    setenv("no_proxy", "*", true);
    struct process *server = START(program, textf("--config-file=%s", config));
    process_wait_for(server, "Ready for connections");
    return (struct clickhouse){textf("%s:" HTTP_PORT, host_of(shard)), server};
}

struct clickhouse chdb_start(void)
{
    setenv("no_proxy", "*", true);
    struct process *server = START(require_tool("node"), target_path("chdb_server.js"),
                                   installed("node_modules/chdb"), scratch_folder());
    long port = strtol(process_wait_for(server, "listening on "), NULL, 10);
    return (struct clickhouse){textf("127.0.0.1:%ld", port), server};
}

const char *clickhouse_url(struct clickhouse server, const char *database)
{
    return textf("clickhouse+http://%s/%s", server.address, database);
}

const char *clickhouse_sql(struct clickhouse server, const char *sql)
{
    struct process *curl = RUN("curl", "--silent", "--fail-with-body", "--data-binary", sql,
                               textf("http://%s/", server.address));
    cr_assert_eq(curl->status, 0, "%s: %s", sql, curl->out);
    return curl->out;
}
