-- A window's samples without their processes and threads: one row for each set of the other labels
-- and kind of time. It holds nothing that pybpf_samples does not, and may be dropped at any time.
-- A window's rows arrive in one insert and repeat their keys when it is sent again.
--
-- The labels `endpoint`, `pid`, `tid`, `thread_ident` and `thread_name` have their keys here, and
-- empty values. `total_ns` is split by endpoint, and then again by endpoint and stack. `service`
-- and `app` repeat the row's labels, so that the rows of each lie together and are ranked without
-- reading an array. `host` is the window's, and `sample_rows` counts its rows in pybpf_samples.
CREATE TABLE IF NOT EXISTS pybpf_sums (
    day Date,
    start_ns UInt64,
    window_id UInt64,
    duration_ns UInt64,
    mode String,
    rate UInt32,
    sampler String,
    overrun UInt64,
    torn UInt64,
    unreadable UInt64,
    cut UInt64,
    position UInt32,
    label_keys Array(String),
    label_values Array(String),
    host String,
    sample_rows UInt32,
    service String,
    app String,
    kind String,
    total_ns UInt64,
    endpoints Array(String),
    endpoint_ns Array(UInt64),
    stack_endpoints Array(String),
    stack_ids Array(UInt64),
    stack_samples Array(UInt64),
    stack_ns Array(UInt64)
) ENGINE = ReplacingMergeTree() PARTITION BY day
ORDER BY (service, app, start_ns, window_id, position) SETTINGS index_granularity = 1024;
