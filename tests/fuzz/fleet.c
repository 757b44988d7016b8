/* ClickHouse's answers, and a store's ledger. The input's first byte picks which, and how. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "fuzz/fuzz.h"
#include "fuzz/stand_ins.h"
#include "servers/clickhouse/clickhouse.h"
#include "store/ledger.h"
#include "store/merge.h"
#include "store/sums.h"

#define WINDOW_NAME "pybpf-20260314T153000.000Z-0000000000000007.pb.gz"
#define WINDOW_ID 7

static struct server server = {.origin = "http://stand-in.invalid",
                               .path = "profiles",
                               .kind = &(struct server_kind){.name = "ClickHouse"},
                               .destination.address = "http://stand-in.invalid/profiles"};

static void load_answers(struct cursor answers, uint8_t choice)
{
    AUTO_ARRAY const char **keys = NULL;
    if (choice & 1)
        array_push(keys, "pid");
    struct selection selection = {.group_by = keys, .keep_labels = choice & 2};
    AUTO(merge_deinit) struct merge merge;
    struct error err = {0};
    expect(merge_init(&merge, &selection, &err));
    stand_ins_begin(answers);
    bool loaded = clickhouse_load(&server, &merge, NULL, NULL, &err) && merge_finish(&merge, &err);
    stand_ins_end();
    if (!loaded) {
        expect_cause(&err);
        return;
    }
    struct clickhouse_batch batch = {0};
    clickhouse_batch_add(&batch, WINDOW_ID, merge.profile);
    clickhouse_batch_deinit(&batch);
}

static void sum_answers(struct cursor answers)
{
    AUTO_ARRAY const char **keys = NULL;
    array_push(keys, "service");
    struct sums_query query = {&(struct selection){.since = 1}, .step = 1000, keys, 1};
    AUTO(sums_destroyp) struct sums *sums = sums_create(&query);
    struct error err = {0};
    stand_ins_begin(answers);
    bool summed = clickhouse_sum(&server, sums, NULL, NULL, &err);
    stand_ins_end();
    if (!summed)
        expect_cause(&err);
    struct sums_table table = sums_tabulate(sums);
    sums_table_deinit(&table);
}

/* Gives what the ledger says was sent, and notes one part more. */
static uint32_t advance_ledger(const char *folder)
{
    AUTO(store_close) struct store store = STORE_CLOSED;
    AUTO(ledger_close) struct ledger ledger = LEDGER_CLOSED;
    AUTO_ARRAY struct window_file *windows = NULL;
    struct error err;
    expect(store_open(&store, folder, &err));
    UNUSED AUTO_CLOSE int window = store_open_file(&store, WINDOW_NAME, O_CREAT);
    expect(ledger_open(&ledger, &store, &server.destination, &windows, &err));
    uint32_t parts = ledger_state(&ledger, WINDOW_ID);
    expect(ledger_note(&ledger, WINDOW_ID, parts + 1, &err));
    return parts;
}

static void overwrite_ledger(const char *folder, struct cursor content)
{
    AUTO_FREE char *pattern = xasprintf("%s/.pybpf-sent-????????????????", folder);
    AUTO(globfree) glob_t found = {0};
    expect(glob(pattern, 0, NULL, &found) == 0);
    AUTO_CLOSE int fd = open(found.gl_pathv[0], O_WRONLY | O_TRUNC | O_CLOEXEC);
    expect(write_fully(fd, content.at, cursor_left(&content)) == 0);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

/* However damaged a ledger is, it must not lose what is noted next. */
static void read_ledger(struct cursor content)
{
    char folder[] = "/dev/shm/pybpf-fuzz-XXXXXX"; /* where syncing takes no time */
    expect(mkdtemp(folder));
    advance_ledger(folder);
    overwrite_ledger(folder, content);
    uint32_t before = advance_ledger(folder);
    uint32_t after = advance_ledger(folder);
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    expect(after == before + 1);
}

void fuzz_fleet(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    uint8_t choice = cursor_u8(&input);
    if (choice == 'L')
        read_ledger(input);
    else if (choice == 'S')
        sum_answers(input);
    else if (size)
        load_answers(input, choice);
}
