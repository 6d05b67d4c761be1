//! Limits on a plan as a whole. Counts that are each lawful multiply: every step holds a split for every
//! pair of a cluster and a request, and every pair a copy of what it inherits.

use crate::model::limits;
use crate::model::wording::count;

/// The limit on the name of a cluster or a request.
pub const NAME_BYTES: usize = 256;
pub const STEP_NAME_BYTES: usize = 1024;
const STEPS: usize = 1000;
/// Steps times pairs: the entries of the report.
const VERDICTS: usize = 20_000;
const SETTINGS_BYTES: usize = 8 << 20;

pub fn check_name(what: &str, name: &str, most: usize) -> Result<(), String> {
    if name.len() > most { Err(format!("{what} is longer than the limit of {most} bytes")) } else { Ok(()) }
}

pub fn check_pairs(clusters: usize, requests: usize) -> Result<(), String> {
    if clusters * requests <= limits::CLUSTERS {
        return Ok(());
    }
    let [clusters, requests, most] = [clusters, requests, limits::CLUSTERS].map(|n| count(n as u64));
    Err(format!("{clusters} clusters times {requests} requests is more than the limit of {most} pairs"))
}

pub fn check_steps(steps: usize, pairs: usize) -> Result<(), String> {
    let shown = |n: usize| count(n as u64);
    if steps > STEPS {
        Err(format!("more than the limit of {} steps", shown(STEPS)))
    } else if steps * pairs > VERDICTS {
        let [steps, pairs, most] = [steps, pairs, VERDICTS].map(shown);
        Err(format!(
            "{steps} steps times {pairs} clusters or pairs is more than the limit of {most} verdicts"
        ))
    } else {
        Ok(())
    }
}

/// The text of the settings so far, counted once for each pair and each step that has them.
#[derive(Default)]
pub struct TotalSize(usize);

impl TotalSize {
    pub fn add(&mut self, bytes: usize) -> Result<(), String> {
        self.0 += bytes;
        if self.0 <= SETTINGS_BYTES {
            return Ok(());
        }
        Err(format!(
            "the settings are larger than the limit of {} MiB, counted once for each cluster, request and step \
             that has them; a large body fits as @FILE",
            SETTINGS_BYTES >> 20
        ))
    }
}
