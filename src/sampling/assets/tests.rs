use std::collections::BTreeSet;
use std::time::Duration;

use super::counts::{BrokenAsset, Notes, PageLoads};
use super::ledger::Ledger;
use super::pace::LoadPace;
use crate::model::asset::{Asset, Breakage, Fetched, Links, Role, Symptom};
use crate::model::time::Moment;
use crate::sampling::demand::Stage;

/// Drives a ledger with five page loads a second.
struct Visits {
    ledger: Ledger,
    now: Moment,
    asked: BTreeSet<String>,
    replaces_cookies: bool,
}

impl Visits {
    fn new(stage: Stage) -> Self {
        let mut ledger = Ledger::default();
        ledger.follow(stage);
        Self { ledger, now: Moment::ZERO, asked: BTreeSet::new(), replaces_cookies: false }
    }

    fn start_command(&mut self) {
        self.ledger.follow(Stage::CommandStarted(self.now + Duration::from_millis(1)));
    }

    /// Loads a page that needs the `named` assets from a server that has the `served` ones. Returns how many
    /// loads broke.
    fn broken(&mut self, loads: usize, named: &str, served: &str) -> usize {
        (0..loads).filter(|_| self.load(named, served).is_some()).count()
    }

    fn load(&mut self, named: &str, served: &str) -> Option<BrokenAsset> {
        self.now = self.now + Duration::from_millis(200);
        let asset = |address: &str| Asset { address: address.into(), role: Role::Script, integrity: None };
        assert!(self.ledger.on_page(self.now));
        let links = Links { assets: named.split_whitespace().map(asset).collect(), omission: None };
        let turn = self.ledger.begin(links, self.now);
        let missing = Breakage { symptom: Symptom::Status(404), has_replaced_cookie: self.replaces_cookies };
        let fetch = |asset: &Asset| {
            self.asked.insert(asset.address.to_string());
            let is_served = served.split_whitespace().any(|path| path == asset.path());
            if is_served { Fetched::Loaded } else { Fetched::Broken(missing.clone()) }
        };
        let results: Vec<Fetched> = turn.assets.iter().chain(&turn.old).map(fetch).collect();
        assert!(results.len() <= 20);
        self.ledger.end(&turn, &results, self.now)
    }

    fn notes(&self) -> Notes {
        self.ledger.notes().unwrap()
    }
}

#[test]
fn an_asset_that_failed_before_the_command_is_excused_and_no_other() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    assert_eq!(visits.broken(3, "/a /flaky", "/a /flaky") + visits.broken(1, "/a /flaky", "/a"), 0);
    visits.start_command();
    assert_eq!(visits.broken(60, "/a /flaky", "/a /flaky") + visits.broken(3, "/a /flaky", "/a"), 0);
    assert_eq!(visits.broken(3, "/a /flaky", ""), 3);
    assert_eq!(visits.notes().already_broken, ["/flaky"]);
}

#[test]
fn what_broke_before_word_of_the_command_came_is_not_excused() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    visits.load("/a", "/a");
    let started = visits.now + Duration::from_millis(150);
    visits.load("/a", "");
    visits.ledger.follow(Stage::CommandStarted(started));
    assert_eq!(visits.broken(2, "/a", ""), 2);
}

#[test]
fn without_a_command_only_the_first_pages_broken_assets_are_excused() {
    let mut visits = Visits::new(Stage::NoCommand);
    assert_eq!(visits.broken(5, "/v1 /lost", "/v1"), 0);
    assert_eq!(visits.broken(5, "/v2 /lost", "/v1"), 5);
    assert_eq!(visits.notes().never_loaded, ["/v2"]);
    assert_eq!(visits.broken(1, "/v1 /lost", ""), 1);
    // `/lost` was broken already, so a release that serves it only at times is not blamed.
    assert_eq!(visits.broken(1, "/v1 /lost", "/v1 /lost") + visits.broken(1, "/v1 /lost", "/v1"), 0);
    assert_eq!(visits.broken(50, "/v1 /lost", "/v1 /lost") + visits.broken(1, "/v1 /lost", "/v1"), 1);
}

#[test]
fn skew_that_is_under_way_at_the_start_counts() {
    let mut visits = Visits::new(Stage::NoCommand);
    assert_eq!(
        visits.broken(1, "/v1", "/v2") + visits.broken(1, "/v2", "/v2") + visits.broken(1, "/v1", "/v1"),
        0
    );
    assert_eq!(visits.broken(1, "/v1", "/v2"), 1);
}

#[test]
fn a_first_install_answers_for_all_of_its_assets() {
    assert_eq!(Visits::new(Stage::CommandStarted(Moment::ZERO)).broken(3, "/a", ""), 3);
}

#[test]
fn a_broken_asset_under_a_new_name_is_still_excused() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    visits.load("/app /lost?v=1 /elsewhere/v1", "/app");
    visits.start_command();
    assert_eq!(visits.broken(3, "/app /lost?v=2 /elsewhere/v2", "/app"), 0);
    assert_eq!(visits.broken(3, "/app /new", "/app"), 3);
}

#[test]
fn old_assets_that_are_gone_break_no_load() {
    let mut visits = Visits::new(Stage::NoCommand);
    assert_eq!(visits.broken(3, "/v1 /kept", "/v1 /kept") + visits.broken(20, "/v2", "/v2 /kept"), 0);
    assert_eq!(visits.notes().gone, ["/v1"]);
}

#[test]
fn a_canarys_assets_are_not_old_while_it_is_seldom_met() {
    let mut visits = Visits::new(Stage::NoCommand);
    assert_eq!(
        visits.broken(3, "/v1", "/v1") + visits.broken(1, "/v2", "/v2") + visits.broken(20, "/v1", "/v1"),
        0
    );
    assert!(visits.notes().gone.is_empty());
}

#[test]
fn one_lost_pin_is_forgiven_but_a_cookie_that_always_changes_hides_nothing() {
    let mut visits = Visits { replaces_cookies: true, ..Visits::new(Stage::NoCommand) };
    visits.load("/v1", "/v1");
    assert_eq!(visits.broken(5, "/v1", ""), 4);
}

#[test]
fn many_assets_take_turns_and_the_survey_waits_for_all() {
    let page: String = (0..200).map(|number| format!("/{number} ")).collect();
    let mut visits = Visits::new(Stage::BeforeCommand);
    visits.broken(9, &page, &page);
    assert!(visits.notes().is_surveying);
    visits.broken(1, &page, &page);
    assert_eq!(visits.asked.len(), 200);
    visits.broken(1, &page, &page);
    assert!(!visits.notes().is_surveying);
}

#[test]
fn a_page_with_ever_new_assets_fills_no_memory() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    for load in 0..50 {
        visits.load(&(0..20).map(|number| format!("/{load}-{number} ")).collect::<String>(), "");
    }
    assert_eq!(visits.notes().already_broken.len(), 400);
}

#[test]
fn no_second_has_more_than_5_loads_or_20_requests() {
    for (sizes, is_idle, expected_loads) in
        [([1, 1], false, 50), ([7, 7], false, 20), ([1, 20], false, 10), ([4, 4], true, 2)]
    {
        let (mut pace, mut loads, mut requests) = (LoadPace::default(), Vec::new(), Vec::new());
        pace.is_idle = is_idle;
        for now in (0..10_000).map(|millis| Moment::ZERO + Duration::from_millis(millis)) {
            if pace.begin_load(now) {
                pace.load_size = sizes[loads.len() % 2];
                loads.push(now);
                requests.extend((0..pace.load_size).map(|_| pace.book_request(now)));
                pace.end_load();
            }
        }
        let is_within = |times: &[Moment], most: usize| {
            times.windows(most + 1).all(|window| window[most].since(window[0]) >= Duration::from_secs(1))
        };
        assert!(is_within(&loads, 5) && is_within(&requests, 20), "{sizes:?}");
        assert!((expected_loads..=expected_loads + 1).contains(&loads.len()), "{sizes:?}: {}", loads.len());
    }
}

#[test]
fn the_share_of_skew_is_of_the_loads_while_it_lasted() {
    let mut total = PageLoads::default();
    for batch in ["....", ".x.", "", "..x!", "x.", "...."] {
        let mut loads = PageLoads::default();
        for load in batch.chars() {
            let symptom = Symptom::Status(if load == 'x' { 404 } else { 502 });
            loads.record((load != '.').then(|| BrokenAsset { path: "/a".into(), symptom }), Moment::ZERO);
        }
        total.add(&loads);
    }
    let skew = total.skew.unwrap();
    assert_eq!((total.count, total.broken, skew.broken, skew.loads()), (17, 4, 3, 7));
}
