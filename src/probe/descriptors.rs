//! Keeps probing within the limit on open files, so that it cannot starve a command, the API's watches or a report.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Descriptors that probes leave free, so that reports can be written and a rollback can start. At most half of
/// the limit.
const RESERVED: u64 = 256;

static MOST: AtomicU64 = AtomicU64::new(u64::MAX);
static TAKEN: AtomicU64 = AtomicU64::new(0);

/// The right to have one connection open.
pub struct Descriptor(());

impl Drop for Descriptor {
    fn drop(&mut self) {
        TAKEN.fetch_sub(1, Ordering::Relaxed);
    }
}

/// `None` while probing has all that it may have.
pub fn take() -> Option<Descriptor> {
    let (earlier, descriptor) = (TAKEN.fetch_add(1, Ordering::Relaxed), Descriptor(()));
    (earlier < MOST.load(Ordering::Relaxed)).then_some(descriptor)
}

/// Raises the limit as far as that many connections need, if it can. Each may have a second that is still closing.
pub fn allow(connections: u64) {
    let (wanted, Rlimit { current, maximum }) = (2 * (connections + RESERVED), getrlimit(Resource::Nofile));
    if current.is_some_and(|current| current < wanted) {
        let current = Some(maximum.map_or(wanted, |maximum| maximum.min(wanted)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, maximum });
    }
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    MOST.store(limit - RESERVED.min(limit / 2), Ordering::Relaxed);
}
