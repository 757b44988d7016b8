-- One row for each incident. `pprof` is all of it, as a profile without samples, and is what pybpf
-- reads back. The columns before it are for queries: `stack` is that of the first thread, outermost
-- frame first, and `cause` is a stall's cause, a death's signal, or 'oom'. `left_out` is the
-- window's count of incidents that found no room, and is on each of its rows.
CREATE TABLE IF NOT EXISTS pybpf_incidents (
    day Date,
    start_ns UInt64,
    window_id UInt64,
    mode String,
    left_out UInt64,
    position UInt32,
    time_ns UInt64,
    kind String,
    cause String,
    length_ns UInt64,
    label_keys Array(String),
    label_values Array(String),
    stack Array(String),
    pprof String
) ENGINE = ReplacingMergeTree() PARTITION BY day ORDER BY (start_ns, window_id, position);
