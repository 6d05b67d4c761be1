use std::collections::BTreeSet;
use std::time::Duration;

use super::counts::{BrokenAsset, Notes, PageLoads};
use super::ledger::{Ledger, Turn};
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

fn status(status: u16) -> Fetched {
    Fetched::Broken(Breakage { symptom: Symptom::Status(status), has_replaced_cookie: false })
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

    /// Begins to load a page that needs the `named` assets.
    fn begin(&mut self, named: &str) -> Turn {
        self.now = self.now + Duration::from_millis(200);
        let asset = |address: &str| Asset { address: address.into(), role: Role::Script, integrity: None };
        assert!(self.ledger.on_page(self.now));
        let links = Links { assets: named.split_whitespace().map(asset).collect(), omission: None };
        self.ledger.begin(links, self.now)
    }

    /// Returns whether the load broke.
    fn end(&mut self, turn: &Turn, results: &[Fetched]) -> bool {
        self.ledger.end(turn, results, self.now).is_some()
    }

    /// Loads a page that needs one asset, which gets `result`. Returns whether the load broke.
    fn breaks(&mut self, address: &str, result: Fetched) -> bool {
        let turn = self.begin(address);
        self.end(&turn, &[result])
    }

    fn load(&mut self, named: &str, served: &str) -> Option<BrokenAsset> {
        let turn = self.begin(named);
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
fn a_503_before_the_command_does_not_excuse_an_asset_that_the_release_removes() {
    for queries in [[1, 1, 1, 1, 1], [1, 2, 3, 4, 5]] {
        let addresses = queries.map(|query| format!("/app?t={query}"));
        let mut visits = Visits::new(Stage::BeforeCommand);
        for (address, result) in addresses.iter().zip([Fetched::Loaded, status(503), Fetched::Loaded]) {
            assert!(!visits.breaks(address, result));
        }
        visits.start_command();
        assert!(!visits.breaks(&addresses[3], status(503)), "{queries:?}");
        assert!(visits.breaks(&addresses[4], status(404)), "{queries:?}");
        assert!(visits.notes().already_broken.is_empty());
    }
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
fn queries_of_one_path_on_one_page_are_separate_assets() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    let mut breaks_after_the_command = |page: &str, works: &str| {
        let turn = visits.begin(page);
        let fetch = |asset: &Asset| if &*asset.address == works { Fetched::Loaded } else { status(404) };
        let results: Vec<Fetched> = turn.assets.iter().map(fetch).collect();
        let is_broken = visits.end(&turn, &results);
        visits.start_command();
        is_broken
    };
    assert!(!breaks_after_the_command("/load?app /load?lost", "/load?app"));
    assert!(!breaks_after_the_command("/load?lost2 /load?app", "/load?app"));
    assert!(breaks_after_the_command("/load?lost2 /load?app", ""));
}

#[test]
fn a_broken_asset_with_a_new_address_on_each_page_stays_excused_when_loads_overlap() {
    for start in ["/lost?t=", "/lost/"] {
        let mut visits = Visits::new(Stage::BeforeCommand);
        for load in 0..400 {
            visits.load(&format!("{start}{load}"), "");
        }
        visits.start_command();
        let turns = [400, 401].map(|load| visits.begin(&format!("{start}{load}")));
        assert!(turns.iter().all(|turn| !visits.end(turn, &[status(404)])), "{start}");
    }
}

#[test]
fn a_broken_asset_of_the_first_page_is_excused_though_the_second_load_ends_first() {
    let mut visits = Visits::new(Stage::NoCommand);
    let [first, second] = ["/lost?t=1", "/lost?t=2"].map(|page| visits.begin(page));
    assert!(!visits.end(&second, &[status(404)]) && !visits.end(&first, &[status(404)]));
}

#[test]
fn a_broken_asset_with_a_new_query_on_each_page_excuses_no_other_asset() {
    let mut visits = Visits::new(Stage::BeforeCommand);
    for load in 0..400 {
        visits.load(&format!("/v1 /lost?t={load}"), "/v1");
    }
    visits.start_command();
    assert_eq!(visits.load("/v2 /lost?t=400", "/v1").unwrap().path, "/v2");
}

#[test]
fn skew_between_queries_that_is_under_way_at_the_start_counts() {
    let mut visits = Visits::new(Stage::NoCommand);
    assert!(!visits.breaks("/app?v=1", status(404)) && !visits.breaks("/app?v=2", Fetched::Loaded));
    assert!(visits.breaks("/app?v=1", status(404)));
}

#[test]
fn a_missing_file_is_reported_before_an_asset_that_no_pod_answered_for() {
    let mut visits = Visits::new(Stage::CommandStarted(Moment::ZERO));
    let turn = visits.begin("/a /b");
    let broken = visits.ledger.end(&turn, &[status(502), status(404)], visits.now);
    assert_eq!(broken.unwrap().symptom, Symptom::Status(404));
}

#[test]
fn an_asset_is_still_broken_only_if_every_page_names_it_and_it_always_fails() {
    let kept: String = (0..39).map(|number| format!("/{number} ")).collect();
    let page = format!("{kept} /app");
    let mut visits = Visits::new(Stage::NoCommand);
    assert_eq!(visits.broken(2, &page, &page), 0);
    // The assets take turns, so only every other load breaks.
    assert_eq!(visits.broken(20, &page, &kept), 10);
    assert_eq!(visits.notes().still_broken, ["/app"]);

    // A canary's page mostly gets its asset from an old pod.
    let mut visits = Visits::new(Stage::CommandStarted(Moment::ZERO));
    for _ in 0..20 {
        assert_eq!(visits.broken(1, "/v1", "/v1") + visits.broken(1, "/v2", "/v1"), 1);
    }
    assert!(visits.notes().still_broken.is_empty());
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
fn assets_with_a_new_query_on_each_page_do_not_take_every_turn() {
    let stamped: String = (0..20).map(|number| format!("/{number} ")).collect();
    let page = |load: usize| stamped.replace(' ', &format!("?t={load} ")) + "/app";
    let mut visits = Visits::new(Stage::BeforeCommand);
    for load in 0..3 {
        visits.load(&page(load), &format!("{stamped} /app"));
    }
    visits.start_command();
    assert!((3..6).any(|load| visits.load(&page(load), &stamped).is_some()));
}

#[test]
fn assets_that_a_load_had_no_time_for_go_first_in_the_next() {
    let page: String = (0..10).map(|number| format!("/{number} ")).collect();
    let mut visits = Visits::new(Stage::BeforeCommand);
    let turn = visits.begin(&page);
    visits.end(&turn, &[vec![Fetched::Loaded; 6], vec![Fetched::Unknown; 4]].concat());
    assert_eq!(visits.begin(&page).assets[..4], turn.assets[6..]);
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
