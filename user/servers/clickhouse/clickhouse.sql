-- One row for each stack and set of labels in a window. A window that is sent twice repeats its
-- keys, so merges, and FINAL until then, keep one copy. The window's own facts are on each of its
-- rows, where they compress to almost nothing and arrive in the same insert.
CREATE TABLE IF NOT EXISTS pybpf_samples (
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
    stack_id UInt64,
    samples UInt64,
    nanoseconds UInt64
) ENGINE = ReplacingMergeTree() PARTITION BY day ORDER BY (start_ns, window_id, position);

-- Each stack once a day, however many hosts saw it, outermost frame first. Its id is its hash.
CREATE TABLE IF NOT EXISTS pybpf_stacks (
    day Date,
    stack_id UInt64,
    kinds Array(String),
    names Array(String),
    files Array(String),
    short_files Array(String),
    binaries Array(String),
    lines Array(UInt32),
    first_lines Array(UInt32)
) ENGINE = ReplacingMergeTree() PARTITION BY day ORDER BY stack_id;
