//! Counts of page loads, for a batch or a tally.

use std::sync::Arc;

use crate::model::asset::{Omission, Symptom};
use crate::model::time::{Moment, Span};

#[derive(Clone, Debug, Default)]
pub struct PageLoads {
    pub count: u64,
    pub broken: u64,
    /// The broken loads whose file was missing, as opposed to its server being down.
    pub skew: Option<Box<Skew>>,
    /// The latest notes. `None` if no reply was a page.
    pub notes: Option<Arc<Notes>>,
}

#[derive(Clone, Debug)]
pub struct Skew {
    pub first: BrokenAsset,
    pub broken: u64,
    pub span: Span,
    /// The indexes, among all loads, of the first and the last load with a missing file.
    places: (u64, u64),
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct BrokenAsset {
    pub path: String,
    pub symptom: Symptom,
}

/// The current state of a target's assets, apart from errors. Assets are named by their paths.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Notes {
    /// Whether the initial survey is still running, so that `already_broken` may be incomplete.
    pub is_surveying: bool,
    pub already_broken: Vec<String>,
    /// Assets that broke page loads and have never loaded.
    pub never_loaded: Vec<String>,
    /// Assets that every recent page named, and that failed each time. Version skew does not explain that.
    pub still_broken: Vec<String>,
    /// Assets of earlier pages that are no longer served.
    pub gone: Vec<String>,
    pub omission: Option<Omission>,
}

impl Skew {
    /// The number of loads from the first broken one to the last, good ones included.
    pub fn loads(&self) -> u64 {
        self.places.1 - self.places.0 + 1
    }
}

impl PageLoads {
    pub fn record(&mut self, broken: Option<BrokenAsset>, at: Moment) {
        let skew = |first| Box::new(Skew { first, broken: 1, span: Span::at(at), places: (0, 0) });
        self.add(&Self {
            count: 1,
            broken: broken.is_some().into(),
            skew: broken.filter(|asset| asset.symptom.is_missing_file()).map(skew),
            notes: None,
        });
    }

    pub fn add(&mut self, later: &Self) {
        if let Some(more) = &later.skew {
            let places = (self.count + more.places.0, self.count + more.places.1);
            let skew = self.skew.get_or_insert_with(|| Box::new(Skew { broken: 0, places, ..*more.clone() }));
            skew.broken += more.broken;
            skew.span.cover(more.span);
            skew.places.1 = places.1;
        }
        self.count += later.count;
        self.broken += later.broken;
        self.notes = later.notes.clone().or(self.notes.take());
    }

    /// Removes the broken loads from the counts.
    pub fn excuse(&mut self) {
        (self.count, self.broken, self.skew) = (self.count - self.broken, 0, None);
    }

    pub fn is_surveying(&self) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.is_surveying)
    }
}
