//! Remembers one target's assets, to tell what a rollout broke from what was broken before it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::counts::{BrokenAsset, Notes};
use crate::model::asset::{Asset, Breakage, Fetched, Links, Omission};
use crate::model::label::Name;
use crate::model::limits::{ASSET_REQUESTS_A_SECOND, ASSETS_PER_PAGE};
use crate::model::time::{Moment, Span};
use crate::sampling::demand::Stage;

/// Room for the assets of an old page and a new one.
const MOST_ENTRIES: usize = 2 * ASSETS_PER_PAGE;
const FORGOTTEN_AFTER: Duration = Duration::from_mins(10);
/// The initial survey requests every asset. It lasts this long to catch one that only some pods lack.
const SHORTEST_SURVEY: Duration = Duration::from_secs(2);
/// An asset is old once no page has named it for this long. At most one old asset is requested per such
/// interval.
const OLD_AFTER: Duration = Duration::from_secs(1);
/// An asset that failed this often before it first loaded was really broken, not just hit by version skew.
const LASTING_FAILURES: u32 = 5;
/// Skew alone breaks about half of the loads at its worst.
const BROKEN_FOR_GOOD: u32 = 10;
/// With no command, an excused asset's failures count again once it has loaded this many times in a row.
const LOADS_TO_HEAL: u32 = 50;
/// A sticky client's pod may stop between a page and its assets, which is not an error. That is rare, so
/// failures closer together than this do count.
const BETWEEN_LOST_PINS: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Entry {
    asset: Asset,
    /// The first and last time that a page named the asset.
    named: Span,
    asked_at: Option<Moment>,
    has_loaded: bool,
    /// Whether a server that worked has lacked it. A time-out or a 503 does not show that.
    was_missing: bool,
    failures: u32,
    loads_in_a_row: u32,
    excuse: Option<Excuse>,
    is_gone: bool,
}

/// Why an asset's failures are not blamed on the rollout.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Excuse {
    /// The asset first failed at this moment, before the command.
    BeforeCommand(Moment),
    /// The first page named the asset, and it failed before it had ever loaded.
    FromTheStart,
    /// The asset replaces an already broken one under a new name.
    Inherited,
}

/// The requests of one page load.
#[derive(Debug)]
pub struct Turn {
    /// The page's assets or, if it has too many, the least recently requested ones.
    pub assets: Vec<Asset>,
    /// An asset of an earlier page, which an open tab may still need.
    pub old: Option<Asset>,
    began: Moment,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// `None` until the first [`Self::follow`].
    stage: Option<Stage>,
    entries: BTreeMap<Name, Entry>,
    /// When the first page was read, unless the command had started by then.
    first_page_at: Option<Moment>,
    /// When the initial survey of assets began. `None` before it and after it.
    survey: Option<Moment>,
    has_seen_a_page: bool,
    loads: usize,
    loads_for_all_assets: usize,
    omission: Option<Omission>,
    old_asked_at: Moment,
    last_failure: Option<Moment>,
    broken_in_a_row: u32,
}

impl Ledger {
    pub fn follow(&mut self, stage: Stage) {
        // We learn of the command shortly after it starts. Assets that broke in between are not excused.
        if self.stage.replace(stage) != Some(stage)
            && let Stage::CommandStarted(started) = stage
        {
            for entry in self.entries.values_mut() {
                entry.excuse.take_if(|excuse| matches!(*excuse, Excuse::BeforeCommand(at) if at >= started));
            }
            self.first_page_at.take_if(|at| *at >= started);
        }
    }

    /// Notes that a reply was a page. Returns whether the stage is known, so that a load can be judged.
    pub fn on_page(&mut self, now: Moment) -> bool {
        if !std::mem::replace(&mut self.has_seen_a_page, true) {
            self.survey = Some(now);
        }
        self.stage.is_some()
    }

    pub fn is_surveying(&self) -> bool {
        self.survey.is_some()
    }

    pub fn begin(&mut self, Links { mut assets, omission }: Links, now: Moment) -> Turn {
        if !matches!(self.stage, Some(Stage::CommandStarted(_))) {
            self.first_page_at.get_or_insert(now);
        }
        self.omission = omission.or(self.omission);
        self.loads_for_all_assets = assets.len().div_ceil(ASSET_REQUESTS_A_SECOND);
        self.remember(&assets, now);
        let old = self.old_asset(now);
        // If every page uses new asset addresses, the sort below ties. Rotating gives each asset a turn.
        let start = (self.loads * ASSET_REQUESTS_A_SECOND).checked_rem(assets.len()).unwrap_or(0);
        assets.rotate_left(start);
        assets.sort_by_cached_key(|asset| self.asked_at(asset, now));
        assets.truncate(ASSET_REQUESTS_A_SECOND - usize::from(old.is_some()));
        for asset in assets.iter().chain(&old) {
            self.entries.entry(asset.address.clone()).and_modify(|entry| entry.asked_at = Some(now));
        }
        Turn { assets, old, began: now }
    }

    /// Records a turn's `results`: one for each of its assets, then one for its old asset. Returns the asset
    /// that broke the load, if any.
    pub fn end(&mut self, turn: &Turn, results: &[Fetched], now: Moment) -> Option<BrokenAsset> {
        self.loads += 1;
        let has_asked_for_all = self.loads >= self.loads_for_all_assets;
        self.survey.take_if(|began| {
            turn.assets.is_empty() || (has_asked_for_all && now >= *began + SHORTEST_SURVEY)
        });
        if let Some(old) = turn.old.as_ref().and_then(|old| self.entries.get_mut(&old.address)) {
            old.is_gone =
                matches!(results.last(), Some(Fetched::Broken(own)) if own.symptom.is_missing_file());
        }
        let results = || turn.assets.iter().zip(results);
        for (asset, _) in results().filter(|(_, fetched)| **fetched == Fetched::Loaded) {
            self.note_success(asset);
        }
        for (asset, _) in results().filter(|(_, fetched)| **fetched == Fetched::Unknown) {
            self.entries.entry(asset.address.clone()).and_modify(|entry| entry.asked_at = None);
        }
        let counted: Vec<(&Asset, &Breakage)> = results()
            .filter_map(|(asset, fetched)| match fetched {
                Fetched::Broken(breakage) => {
                    self.note_failure(asset, breakage, turn, now).then_some((asset, breakage))
                }
                Fetched::Loaded | Fetched::Unknown => None,
            })
            .collect();
        self.broken_in_a_row = if counted.is_empty() { 0 } else { self.broken_in_a_row.saturating_add(1) };
        let (asset, breakage) =
            counted.iter().min_by_key(|(_, breakage)| breakage.symptom.is_undelivered())?;
        let is_rare = self.last_failure.replace(now).is_none_or(|last| now >= last + BETWEEN_LOST_PINS);
        let has_lost_its_pin = is_rare && counted.iter().all(|(_, breakage)| breakage.has_replaced_cookie);
        (!has_lost_its_pin)
            .then(|| BrokenAsset { path: asset.path().to_owned(), symptom: breakage.symptom.clone() })
    }

    /// `None` until a reply has been a page.
    pub fn notes(&self) -> Option<Notes> {
        let paths = |is_wanted: fn(&Entry) -> bool| {
            let entries = self.entries.values().filter(|entry| is_wanted(entry));
            let paths: BTreeSet<&str> = entries.map(|entry| entry.asset.path()).collect();
            paths.into_iter().map(str::to_owned).collect()
        };
        self.has_seen_a_page.then(|| Notes {
            is_surveying: self.is_surveying(),
            already_broken: paths(|entry| entry.excuse.is_some()),
            never_loaded: paths(|entry| entry.excuse.is_none() && entry.has_never_loaded()),
            is_always_broken: self.broken_in_a_row >= BROKEN_FOR_GOOD,
            gone: paths(|entry| entry.is_gone),
            omission: self.omission,
        })
    }

    /// A new query keeps the file's place in the queue.
    fn asked_at(&self, asset: &Asset, now: Moment) -> Option<Moment> {
        let earlier = self
            .entries
            .values()
            .filter(|entry| entry.named.last < now && entry.asset.path() == asset.path());
        self.entries
            .get(&asset.address)?
            .asked_at
            .or_else(|| earlier.filter_map(|entry| entry.asked_at).max())
    }

    fn remember(&mut self, assets: &[Asset], now: Moment) {
        for asset in assets {
            let entry = self.entries.entry(asset.address.clone()).or_insert_with(|| Entry::new(asset, now));
            (entry.named.last, entry.is_gone) = (now, false);
        }
        self.entries.retain(|_, entry| now < entry.named.last + FORGOTTEN_AFTER);
        while self.entries.len() > MOST_ENTRIES {
            let earlier = self.entries.values().filter(|entry| entry.named.last < now);
            let spare = earlier.min_by_key(|entry| (entry.excuse.is_some(), entry.named.last));
            let Some(address) = spare.map(|entry| entry.asset.address.clone()) else { break };
            self.entries.remove(&address);
        }
    }

    /// The least recently requested of the assets that the page read at `now` no longer names.
    fn old_asset(&mut self, now: Moment) -> Option<Asset> {
        let named = self.entries.values().filter(|entry| entry.named.last == now);
        let page_since = named.map(|entry| entry.named.first).max()?;
        let old = self.entries.values().filter(|entry| {
            entry.has_loaded
                && !entry.is_gone
                && entry.named.first < page_since
                && now >= entry.named.last + OLD_AFTER
        });
        let next = old.min_by_key(|entry| entry.asked_at).filter(|_| now >= self.old_asked_at + OLD_AFTER)?;
        self.old_asked_at = now;
        // Skip the integrity check: only a load of the old page would make it.
        Some(Asset { integrity: None, ..next.asset.clone() })
    }

    fn note_success(&mut self, asset: &Asset) {
        let has_other_page = self.entries.values().any(|entry| Some(entry.named.first) > self.first_page_at);
        let Some(entry) = self.entries.get_mut(&asset.address) else { return };
        // Probing began during a rollout: the asset exists, and only the other version lacks it.
        let is_skewed =
            entry.excuse == Some(Excuse::FromTheStart) && has_other_page && entry.failures < LASTING_FAILURES;
        (entry.has_loaded, entry.loads_in_a_row) = (true, entry.loads_in_a_row.saturating_add(1));
        if is_skewed || (self.stage == Some(Stage::NoCommand) && entry.loads_in_a_row >= LOADS_TO_HEAL) {
            entry.excuse = None;
        }
    }

    /// Returns whether the failure counts.
    fn note_failure(&mut self, asset: &Asset, breakage: &Breakage, turn: &Turn, now: Moment) -> bool {
        let replaces_a_broken_one = self.replaces_a_broken_one(asset, turn);
        // The first load may end after the second, whose page gives the same file another query.
        let is_of_the_first_page = self.is_surveying()
            && self.entries.values().any(|entry| {
                Some(entry.named.first) == self.first_page_at
                    && !entry.has_loaded
                    && entry.asset.path() == asset.path()
            });
        let Some(entry) = self.entries.get_mut(&asset.address) else {
            // A later load has taken its room.
            return !replaces_a_broken_one && self.stage != Some(Stage::BeforeCommand);
        };
        (entry.failures, entry.loads_in_a_row) = (entry.failures.saturating_add(1), 0);
        if breakage.symptom.is_missing_file() && !std::mem::replace(&mut entry.was_missing, true) {
            entry.excuse.take_if(|_| entry.has_loaded);
        }
        entry.excuse = entry.excuse.or(match self.stage {
            Some(Stage::BeforeCommand) => Some(Excuse::BeforeCommand(now)),
            _ if entry.has_loaded => None,
            _ if is_of_the_first_page || Some(entry.named.first) == self.first_page_at => {
                Some(Excuse::FromTheStart)
            }
            _ => replaces_a_broken_one.then_some(Excuse::Inherited),
        });
        entry.excuse.is_none()
    }

    /// Whether `asset` replaces an excused asset that never loaded: it has the same path with another query,
    /// or is in the same folder and nothing in that folder has ever loaded.
    fn replaces_a_broken_one(&self, asset: &Asset, turn: &Turn) -> bool {
        let folder = || self.entries.values().filter(|entry| entry.asset.folder() == asset.folder());
        let is_served = folder().any(|entry| entry.has_loaded);
        let has_loaded = folder().any(|entry| entry.has_loaded && entry.asset.path() == asset.path());
        folder()
            .filter(|entry| entry.excuse.is_some() && !entry.has_loaded && entry.named.last < turn.began)
            .any(|entry| {
                !is_served || (entry.asset.path() == asset.path() && (entry.was_missing || !has_loaded))
            })
    }
}

impl Entry {
    fn new(asset: &Asset, now: Moment) -> Self {
        Self {
            asset: asset.clone(),
            named: Span::at(now),
            asked_at: None,
            has_loaded: false,
            was_missing: false,
            failures: 0,
            loads_in_a_row: 0,
            excuse: None,
            is_gone: false,
        }
    }

    fn has_never_loaded(&self) -> bool {
        !self.has_loaded && self.failures >= LASTING_FAILURES
    }
}
