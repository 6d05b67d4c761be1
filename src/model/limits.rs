//! Every stated limit. `docs/reference/limits.md` says what happens beyond each.

use std::time::Duration;

pub const CLUSTERS: usize = 1000;
pub const LABELS_PER_CLUSTER: usize = 64;
pub const PODS_PER_CLUSTER: usize = 1024;
pub const SAMPLES_IN_A_WINDOW: usize = 100_000;
pub const POD_CHANGES: usize = 4096;
pub const ROUTE_BACKENDS: usize = 64;
pub const SHIFTS: usize = 200;
pub const LABEL_BYTES: usize = 256;
pub const REPLY_HEAD_BYTES: usize = 64 << 10;
/// The most headers in an HTTP/1.1 reply.
pub const REPLY_HEADERS: usize = 100;
pub const DEFAULT_REPLY_BYTES: usize = 1 << 20;
pub const REPLY_BYTES: usize = 1 << 30;

/// How much of a page is read for its assets.
pub const PAGE_BYTES: usize = 1 << 20;
pub const ASSETS_PER_PAGE: usize = 200;
/// The `integrity` of a larger asset is not checked.
pub const HASHED_ASSET_BYTES: usize = 16 << 20;
/// This limit and the next apply to each target.
pub const PAGE_LOADS_A_SECOND: u32 = 5;
pub const ASSET_REQUESTS_A_SECOND: usize = 20;

pub const SCENARIO_BYTES: u64 = 1 << 20;
pub const SCENARIO_DEPTH: usize = 32;
pub const SCENARIO_NODES: usize = 100_000;
/// A request body, token, certificate or key.
pub const SIDE_FILE_BYTES: u64 = 16 << 20;
/// The total size of all reports that are read together.
pub const REPORT_BYTES: u64 = 256 << 20;
/// What reading, merging and rendering them is estimated to take. It leaves room under a cap of 2 GiB.
pub const REPORT_MEMORY: u64 = 1700 << 20;

/// The calls to `serve` that wait for a verdict at one time, and for how long each may.
pub const HELD_CALLS: usize = 32;
pub const WAIT: Duration = Duration::from_mins(5);
pub const WAIT_FOR_A_ROLLOUT: Duration = Duration::from_mins(30);
/// The records that `serve` keeps in `--state-dir`, and those that it keeps in memory alone.
pub const STORED_RECORDS: usize = 1000;
pub const STORED_RECORD_BYTES: u64 = 256 << 20;
pub const RECORDS_IN_MEMORY: usize = 100;
/// The records that wait for `--notify`, or for `--events`.
pub const UNDELIVERED_RECORDS: usize = 1000;
/// The hooks of Flagger whose previous call is remembered.
pub const HOOKS: usize = 64;

pub const HEADERS: usize = 200;
pub const RATE: f64 = 1e6;
pub const CONNECTIONS: u64 = 65_535;
pub const THREADS: u64 = 1024;
pub const DURATION: Duration = Duration::from_hours(24 * 366);
