//! Turns some of a target's requests into page loads, where it answers with HTML.

mod content;
mod fetch;
#[cfg(test)]
mod fuzz;
mod links;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, MutexGuard, PoisonError};

use futures_util::{StreamExt, stream};
use hyper::{Method, StatusCode};
use url::Url;

use self::fetch::Visit;
use super::client::Client;
use super::clock::WakingClock;
use super::connection::Outgoing;
use super::response::{Response, is_html};
use super::tasks::Tasks;
use crate::model::asset::{Fetched, Links};
use crate::model::failure::Fault;
use crate::model::plan::{Protocol, TargetSpec};
use crate::model::time::Moment;
use crate::model::wording::shortened;
use crate::sampling::assets::counts::{BrokenAsset, Notes};
use crate::sampling::assets::ledger::Ledger;
use crate::sampling::assets::pace::LoadPace;
use crate::sampling::demand::{Demand, Stage};

/// As many as a browser opens to one host.
const CONNECTIONS_PER_LOAD: usize = 6;
const SHOWN_PATH_CHARACTERS: usize = 160;

pub struct PageLoader {
    client: Arc<Client>,
    clock: Rc<WakingClock>,
    tasks: Tasks,
    /// As a browser would know it: by its Host, whatever address is dialled.
    page: Url,
    pace: RefCell<LoadPace>,
    /// Kept until the ledger changes.
    notes: RefCell<Option<Arc<Notes>>>,
}

/// How a page load ended.
pub struct Load {
    /// False for a page that needs nothing from its own origin.
    pub has_assets: bool,
    pub broken: Option<BrokenAsset>,
    pub fault: Option<Fault>,
}

impl PageLoader {
    /// `None` where no reply can be a page.
    pub fn if_needed(client: &Arc<Client>, clock: &Rc<WakingClock>, tasks: &Tasks) -> Option<Self> {
        let TargetSpec { cluster, request, load, .. } = &*client.target;
        let is_plain_get = request.method == Method::GET
            && request.protocol != Protocol::GrpcHealth
            && !load.holds_connections();
        if !(request.loads_assets && is_plain_get) {
            return None;
        }
        let (url, scheme) = (&cluster.url, if cluster.url.tls { "https" } else { "http" });
        Some(Self {
            page: Url::parse(&format!("{scheme}://{}{}", url.host, url.path)).ok()?,
            client: client.clone(),
            clock: clock.clone(),
            tasks: tasks.clone(),
            pace: RefCell::default(),
            notes: RefCell::default(),
        })
    }

    pub fn follow(&self, demand: Demand, stage: Stage) {
        let mut ledger = self.ledger();
        ledger.follow(stage);
        self.pace.borrow_mut().is_idle = demand == Demand::Idle && !ledger.is_surveying();
    }

    /// Whether this good reply becomes a page load. If so, [`Self::load`] must follow.
    pub fn begins_with(&self, response: &Response, now: Moment) -> bool {
        response.status == StatusCode::OK
            && is_html(&response.headers)
            && self.ledger().on_page(now)
            && self.pace.borrow_mut().begin_load(now)
    }

    /// `varied` is the page's request, if that was not the template's.
    pub async fn load(&self, varied: Option<Box<Outgoing>>, response: Response) -> Load {
        let links = self.links(&response).await;
        let began = self.clock.read();
        let turn = self.ledger().begin(links, began.now);
        let assets = || turn.assets.iter().chain(&turn.old);
        self.pace.borrow_mut().load_size = assets().count();
        let visit = Visit {
            client: &self.client,
            clock: &self.clock,
            tasks: &self.tasks,
            pace: &self.pace,
            page: &self.page,
            request: &varied.as_deref().unwrap_or(&self.client.template.unvaried).request,
            headers: &response.headers,
            began,
        };
        let fetches = stream::iter(assets()).map(|asset| visit.fetch(asset));
        let results: Vec<_> = fetches.buffered(CONNECTIONS_PER_LOAD).collect().await;
        let fault = results.iter().find_map(|result| result.as_ref().err().copied());
        let results: Vec<_> = results.into_iter().map(|result| result.unwrap_or(Fetched::Unknown)).collect();
        let broken = self.ledger().end(&turn, &results, self.clock.read().now);
        self.pace.borrow_mut().end_load();
        self.notes.take();
        let broken = broken.map(|asset| BrokenAsset { path: self.shown(&asset.path), ..asset });
        Load { has_assets: !turn.assets.is_empty(), broken, fault }
    }

    pub fn notes(&self) -> Option<Arc<Notes>> {
        let mut kept = self.notes.borrow_mut();
        if kept.is_none() {
            let mut notes = self.ledger().notes()?;
            let lists = [
                &mut notes.already_broken,
                &mut notes.never_loaded,
                &mut notes.still_broken,
                &mut notes.gone,
            ];
            lists.into_iter().flatten().for_each(|path| *path = self.shown(path));
            *kept = Some(Arc::new(notes));
        }
        kept.clone()
    }

    /// On another thread, since a large page would add to the latency of the requests in flight.
    async fn links(&self, response: &Response) -> Links {
        let (page, headers) = (self.page.clone(), response.headers.clone());
        let (body, is_whole) = (response.body.clone(), !response.is_too_large);
        let reading = tokio::task::spawn_blocking(move || links::of_reply(&page, &headers, &body, is_whole));
        reading.await.unwrap_or_default()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.client.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn shown(&self, path: &str) -> String {
        shortened(&self.client.secrets.hide(path), SHOWN_PATH_CHARACTERS)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::probe::client::Clients;
    use crate::probe::clock::Clock;
    use crate::probe::connector::tcp::TcpConnector;

    #[tokio::test]
    async fn a_target_that_is_replaced_keeps_what_is_known_of_its_assets() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let plan = crate::config::tests::plan(&format!(
            "{{clusters: {{a: 'http://127.0.0.1:{port}/a', b: 'http://127.0.0.1:{port}/b'}}, steps: [name: x]}}"
        ));
        let (mut clients, clock) = (Clients::new(&plan.secrets), Rc::new(WakingClock::new(Clock::start())));
        let mut loader = |place: usize| {
            let target = &plan.targets[place];
            let client = clients.for_target(target, Arc::new(TcpConnector::start(&target.cluster.url)));
            PageLoader::if_needed(&client, &clock, &Tasks::default()).unwrap()
        };
        let first = loader(0);
        first.ledger().on_page(Moment::ZERO);
        assert!(loader(0).notes().is_some());
        assert!(loader(1).notes().is_none(), "another target has its own ledger");
        drop(first);
        assert!(loader(0).notes().is_none(), "a target that was removed starts afresh");
    }
}
