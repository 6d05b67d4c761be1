//! Finds what the monitor has just become unable to watch, so that each loss is reported once.

use std::collections::BTreeSet;

use crate::decide::evidence::Targets;
use crate::model::plan::{LeftOut, Unjudged};

#[derive(Default)]
pub struct Losses {
    /// What the set leaves out at present.
    pub left_out: Vec<LeftOut>,
    /// The subjects of the losses that have been reported and have not ended.
    reported: BTreeSet<String>,
}

/// A sentence for each kind of loss that has begun.
pub struct NewLosses {
    /// A cluster's workloads cannot be listed, or a target's state cannot be read.
    pub api: Option<String>,
    /// Selected workloads get no target.
    pub selection: Option<String>,
}

impl Losses {
    /// Returns the losses that have begun since the last call. One that goes on does not hide another.
    pub fn take_new(&mut self, targets: &Targets) -> NewLosses {
        let earlier = std::mem::take(&mut self.reported);
        let (mut api, mut selection) = (Vec::new(), Vec::new());
        let mut note = |sentences: &mut Vec<String>, subject: String, cause: &str| {
            if !earlier.contains(&subject) {
                sentences.push(format!("{subject}: {cause}"));
            }
            self.reported.insert(subject);
        };
        for LeftOut { subject, reason } in &self.left_out {
            match subject {
                Unjudged::Workload(_) | Unjudged::Missing(_) => {}
                Unjudged::Unstarted => note(&mut selection, format!("{subject} are not watched"), reason),
                Unjudged::Unlisted(_) => note(&mut api, format!("{subject} cannot be listed"), reason),
            }
        }
        for (id, target) in targets {
            if let Some(cause) = target.workload_state.why_lost() {
                note(&mut api, format!("the state of {id} is unknown"), cause);
            }
        }
        NewLosses { api: in_one_sentence(&api), selection: in_one_sentence(&selection) }
    }
}

/// One loss of an API server affects all its targets at once, and must not give a line for each.
fn in_one_sentence(sentences: &[String]) -> Option<String> {
    let (first, others) = sentences.split_first()?;
    Some(if others.is_empty() { first.clone() } else { format!("{first} (and {} more)", others.len()) })
}
