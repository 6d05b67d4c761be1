//! Remembers one target's assets, to tell what a rollout broke from what was broken before it.
//!
//! An asset is identified by its path, so it keeps its history when its query changes. Its failures are
//! excused if it failed before the command, or if it has never loaded and either was on the first page or
//! replaces an asset that never loaded. An asset that has loaded is excused for being missing only if it was
//! missing before.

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
/// Version skew is unlikely to fail an asset this many times in a row while every page names it.
const FAILURES_BEYOND_SKEW: u32 = 10;
/// With no command, an excused asset's failures count again once it has loaded this many times in a row.
const LOADS_TO_HEAL: u32 = 50;
/// A sticky client's pod may stop between a page and its assets, which is not an error. That is rare, so
/// failures closer together than this do count.
const BETWEEN_LOST_PINS: Duration = Duration::from_secs(10);

#[derive(Debug)]
struct Entry {
    /// The asset as the latest page named it.
    asset: Asset,
    /// The first and last time that a page named the asset.
    named: Span,
    asked_at: Option<Moment>,
    has_loaded: bool,
    /// Whether a working server has lacked the asset. A time-out or a 503 does not show that.
    was_missing: bool,
    failures: u32,
    /// The failures since the asset last loaded, or a page did not name it.
    failures_in_a_row: u32,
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
    /// The keys of the entries of `assets`, and then that of `old`.
    keys: Vec<Name>,
    began: Moment,
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// `None` until the first [`Self::follow`].
    stage: Option<Stage>,
    /// Keyed as [`keys_of`] says.
    entries: BTreeMap<Name, Entry>,
    /// When the first page was read, unless the command had started by then.
    first_page_at: Option<Moment>,
    /// When the initial survey of assets began. `None` before it and after it.
    survey: Option<Moment>,
    has_seen_a_page: bool,
    /// Whether a page has named an address that the first page did not.
    has_page_changed: bool,
    loads: usize,
    loads_for_all_assets: usize,
    omission: Option<Omission>,
    old_asked_at: Moment,
    last_failure: Option<Moment>,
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

    pub fn begin(&mut self, Links { assets, omission }: Links, now: Moment) -> Turn {
        if !matches!(self.stage, Some(Stage::CommandStarted(_))) {
            self.first_page_at.get_or_insert(now);
        }
        self.omission = omission.or(self.omission);
        self.loads_for_all_assets = assets.len().div_ceil(ASSET_REQUESTS_A_SECOND);
        let mut named: Vec<(Name, Asset)> = keys_of(&assets).into_iter().zip(assets).collect();
        self.remember(&named, now);
        let (old_key, old) = self.old_asset(now).unzip();
        // If every page uses new asset paths, the sort below ties. Rotating gives each asset a turn.
        let start = (self.loads * ASSET_REQUESTS_A_SECOND).checked_rem(named.len()).unwrap_or(0);
        named.rotate_left(start);
        named.sort_by_key(|(key, _)| self.entries.get(key).and_then(|entry| entry.asked_at));
        named.truncate(ASSET_REQUESTS_A_SECOND - usize::from(old.is_some()));
        let (mut keys, assets): (Vec<Name>, Vec<Asset>) = named.into_iter().unzip();
        keys.extend(old_key);
        for key in &keys {
            self.entries.entry(key.clone()).and_modify(|entry| entry.asked_at = Some(now));
        }
        Turn { assets, old, keys, began: now }
    }

    /// Records a turn's `results`: one for each of its assets, then one for its old asset. Returns the asset
    /// that broke the load, if any.
    pub fn end(&mut self, turn: &Turn, results: &[Fetched], now: Moment) -> Option<BrokenAsset> {
        self.loads += 1;
        let has_asked_for_all = self.loads >= self.loads_for_all_assets;
        self.survey.take_if(|began| {
            turn.assets.is_empty() || (has_asked_for_all && now >= *began + SHORTEST_SURVEY)
        });
        if let Some(old) = turn.keys.get(turn.assets.len()).and_then(|key| self.entries.get_mut(key)) {
            old.is_gone =
                matches!(results.last(), Some(Fetched::Broken(own)) if own.symptom.is_missing_file());
        }
        let mut failures: Vec<(&Name, &Asset, &Breakage)> = Vec::new();
        for ((key, asset), fetched) in turn.keys.iter().zip(&turn.assets).zip(results) {
            match fetched {
                Fetched::Loaded => self.note_success(key),
                Fetched::Broken(breakage) => failures.push((key, asset, breakage)),
                // The load may have run out of time for this asset, so the next load requests it first.
                Fetched::Unknown => {
                    self.entries.get_mut(key).into_iter().for_each(|entry| entry.asked_at = None)
                }
            }
        }
        // Failures are judged last, because an excuse can depend on whether other assets have loaded.
        failures.retain(|&(key, asset, breakage)| self.note_failure(key, asset, breakage, turn.began, now));
        // A load counts as undelivered only if all its failures are, so report any other failure first.
        let (_, asset, breakage) =
            failures.iter().min_by_key(|(_, _, breakage)| breakage.symptom.is_undelivered())?;
        let is_rare = self.last_failure.replace(now).is_none_or(|last| now >= last + BETWEEN_LOST_PINS);
        let has_lost_its_pin =
            is_rare && failures.iter().all(|(_, _, breakage)| breakage.has_replaced_cookie);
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
            still_broken: paths(|entry| {
                entry.excuse.is_none() && entry.failures_in_a_row >= FAILURES_BEYOND_SKEW
            }),
            gone: paths(|entry| entry.is_gone),
            omission: self.omission,
        })
    }

    fn remember(&mut self, named: &[(Name, Asset)], now: Moment) {
        for (key, asset) in named {
            let is_known = self.entries.get(key).is_some_and(|entry| entry.asset.address == asset.address);
            self.has_page_changed |= !is_known && self.first_page_at != Some(now);
            let entry = self.entries.entry(key.clone()).or_insert_with(|| Entry::new(asset, now));
            (entry.asset, entry.named.last, entry.is_gone) = (asset.clone(), now, false);
        }
        self.entries.retain(|_, entry| now < entry.named.last + FORGOTTEN_AFTER);
        for unnamed in self.entries.values_mut().filter(|entry| entry.named.last < now) {
            unnamed.failures_in_a_row = 0;
        }
        while self.entries.len() > MOST_ENTRIES {
            let earlier = self.entries.iter().filter(|(_, entry)| entry.named.last < now);
            let spare = earlier.min_by_key(|(_, entry)| (entry.excuse.is_some(), entry.named.last));
            let Some(key) = spare.map(|(key, _)| key.clone()) else { break };
            self.entries.remove(&key);
        }
    }

    /// The least recently requested of the assets that the page read at `now` no longer names, and its key.
    fn old_asset(&mut self, now: Moment) -> Option<(Name, Asset)> {
        let named = self.entries.values().filter(|entry| entry.named.last == now);
        let page_since = named.map(|entry| entry.named.first).max()?;
        let old = self.entries.iter().filter(|(_, entry)| {
            entry.has_loaded
                && !entry.is_gone
                && entry.named.first < page_since
                && now >= entry.named.last + OLD_AFTER
        });
        let (key, next) =
            old.min_by_key(|(_, entry)| entry.asked_at).filter(|_| now >= self.old_asked_at + OLD_AFTER)?;
        self.old_asked_at = now;
        // Skip the integrity check: only a load of the old page would make it.
        Some((key.clone(), Asset { integrity: None, ..next.asset.clone() }))
    }

    fn note_success(&mut self, key: &Name) {
        let Some(entry) = self.entries.get_mut(key) else { return };
        // Probing began during a rollout: the asset exists, and only the other version lacks it.
        let is_skewed = entry.excuse == Some(Excuse::FromTheStart)
            && self.has_page_changed
            && entry.failures < LASTING_FAILURES;
        (entry.has_loaded, entry.failures_in_a_row) = (true, 0);
        entry.loads_in_a_row = entry.loads_in_a_row.saturating_add(1);
        if is_skewed || (self.stage == Some(Stage::NoCommand) && entry.loads_in_a_row >= LOADS_TO_HEAL) {
            entry.excuse = None;
        }
    }

    /// Returns whether the failure counts. `began` is when its page load began.
    fn note_failure(
        &mut self,
        key: &Name,
        asset: &Asset,
        breakage: &Breakage,
        began: Moment,
        now: Moment,
    ) -> bool {
        let replaces_a_broken_one = self.replaces_a_broken_one(asset, began);
        // A later page may have evicted the entry while this load was under way.
        let entry = self.entries.entry(key.clone()).or_insert_with(|| Entry::new(asset, began));
        (entry.failures, entry.loads_in_a_row) = (entry.failures.saturating_add(1), 0);
        entry.failures_in_a_row = entry.failures_in_a_row.saturating_add(1);
        let is_newly_missing = breakage.symptom.is_missing_file() && !entry.was_missing;
        entry.was_missing |= is_newly_missing;
        if is_newly_missing && entry.has_loaded {
            entry.excuse = None;
        }
        entry.excuse = entry.excuse.or(match self.stage {
            Some(Stage::BeforeCommand) => Some(Excuse::BeforeCommand(now)),
            _ if entry.has_loaded => None,
            _ if Some(entry.named.first) == self.first_page_at => Some(Excuse::FromTheStart),
            _ => replaces_a_broken_one.then_some(Excuse::Inherited),
        });
        entry.excuse.is_none()
    }

    /// Whether `asset` replaces an excused asset that never loaded, and that the page read at `began` no
    /// longer names. It does if nothing in their folder has ever loaded. It also does if they are queries of
    /// one path, unless that path works and the excused query was never missing.
    fn replaces_a_broken_one(&self, asset: &Asset, began: Moment) -> bool {
        let folder = || self.entries.values().filter(|entry| entry.asset.folder() == asset.folder());
        let has_its_path = |entry: &Entry| entry.asset.path() == asset.path();
        let folder_works = folder().any(|entry| entry.has_loaded);
        let path_works = folder().any(|entry| entry.has_loaded && has_its_path(entry));
        folder()
            .filter(|entry| entry.excuse.is_some() && !entry.has_loaded && entry.named.last < began)
            .any(|entry| !folder_works || (has_its_path(entry) && (entry.was_missing || !path_works)))
    }
}

/// Each asset's key: its path or, if the page names that path with several queries, its whole address.
fn keys_of(assets: &[Asset]) -> Vec<Name> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for asset in assets {
        *counts.entry(asset.path()).or_default() += 1;
    }
    let key = |asset: &Asset| match counts.get(asset.path()) {
        Some(1) => Name::from(asset.path()),
        _ => asset.address.clone(),
    };
    assets.iter().map(key).collect()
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
            failures_in_a_row: 0,
            loads_in_a_row: 0,
            excuse: None,
            is_gone: false,
        }
    }

    fn has_never_loaded(&self) -> bool {
        !self.has_loaded && self.failures >= LASTING_FAILURES
    }
}
