//! A check's result for a cluster. A cluster passes when all its findings are warnings.

use std::fmt::Display;
use std::rc::Rc;

use crate::model::verdict::Verdict;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Severity {
    Warning,
    /// The rollout is not over, so `--duration` has not begun.
    Settling,
    /// More evidence or time is needed.
    Pending,
    /// Some state cannot be read just now, so the verdict waits for it.
    Unknown,
    /// Fails as things stand, but more traffic could change that.
    Failing,
    /// No further traffic can lead to a pass, through no fault of the cluster.
    Inconclusive,
    /// A final failure, but only of the expected label's spelling. The release is not shown to be bad.
    Misspelt,
    /// A final failure: no further traffic can lead to a pass.
    Failed,
}

impl Severity {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Warning => Verdict::Pass,
            Self::Settling | Self::Pending | Self::Unknown | Self::Inconclusive => Verdict::Inconclusive,
            Self::Failing | Self::Misspelt | Self::Failed => Verdict::Fail,
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Inconclusive | Self::Misspelt | Self::Failed)
    }

    /// Whether this only means "no verdict yet". Such a reason is hidden when there is a decisive one.
    pub fn is_undecided(self) -> bool {
        matches!(self, Self::Settling | Self::Pending)
    }

    pub fn because(self, reason: impl Display + 'static) -> Finding {
        Finding { severity: self, reason: Rc::new(reason), is_inherited: false }
    }
}

#[derive(Clone)]
pub struct Finding {
    pub severity: Severity,
    /// A check's own enum. It is formatted only when a report is written.
    pub reason: Rc<dyn Display>,
    /// Whether the previous release is at fault, and this one fixes it.
    pub is_inherited: bool,
}
