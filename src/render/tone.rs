//! Text that is safe to show, with what it means to the reader. Each format picks the colours.

use crate::model::verdict::Verdict;
use crate::model::wording;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Tone {
    #[default]
    Normal,
    Faint,
    Strong,
    Good,
    Caution,
    Bad,
    Advice,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Good,
            Verdict::Inconclusive => Self::Caution,
            Verdict::Fail => Self::Bad,
        }
    }
}

/// One line of text without control characters.
#[derive(Clone, Debug, Default)]
pub struct Phrase {
    text: String,
    pub tone: Tone,
}

impl Phrase {
    pub fn new(text: impl AsRef<str>, tone: Tone) -> Self {
        Self { text: wording::plain(text.as_ref()), tone }
    }

    pub fn normal(text: impl AsRef<str>) -> Self {
        Self::new(text, Tone::Normal)
    }

    pub fn faint(text: impl AsRef<str>) -> Self {
        Self::new(text, Tone::Faint)
    }

    /// A cluster, label or pod, cut so that one long name cannot push a table off the screen.
    pub fn name(name: &str) -> Self {
        Self::normal(wording::name(name))
    }

    /// A count that ought to be zero.
    pub fn errors(count: u64) -> Self {
        Self::new(wording::count(count), if count == 0 { Tone::Normal } else { Tone::Bad })
    }

    /// While probing goes on, an inconclusive verdict may yet be decided.
    pub fn live_verdict(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Inconclusive => Self::new("waiting", Tone::Caution),
            decided => decided.into(),
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

impl From<Verdict> for Phrase {
    fn from(verdict: Verdict) -> Self {
        Self::new(verdict.to_string(), verdict.into())
    }
}
