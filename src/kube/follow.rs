//! Follows Kubernetes during a run: keeps a cache for each cluster, and tells the session of each target's
//! changes.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kube::Config;
use tokio::sync::mpsc::error::TryRecvError;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::watch;
use tokio::time::sleep;

use super::access::ClusterApi;
use super::cache::{Cache, Snapshot};
use super::error::ApiError;
use super::resolve::{Listing, Tracker};
use super::selector::{Latest, Selector};
use super::thread;
use crate::model::plan::{ByTarget, TargetId, TargetSpec};
use crate::model::time::Moment;
use crate::model::workload_state::ClusterEvent;
use crate::probe::clock::Clock;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

type Targets = Vec<Arc<TargetSpec>>;

#[expect(clippy::large_enum_variant, reason = "most news is of the large kind")]
pub enum News {
    Event(TargetId, ClusterEvent),
    /// The selected workloads of a cluster are now these.
    Listing(String, Listing),
    /// The cluster's latest listing held until then.
    ListedUntil(String, Moment),
    /// Why the cluster's workloads cannot be listed.
    Unlisted(String, String),
}

/// Follows clusters in a task of its own, which ends with it.
pub struct Follower {
    jobs: UnboundedSender<Job>,
    news: UnboundedReceiver<News>,
    followed: Vec<Followed>,
}

/// A cluster is followed for as long as this is kept.
struct Followed {
    cluster: String,
    targets: watch::Sender<Targets>,
    has_selector: bool,
}

struct Job {
    config: Config,
    control_plane: Option<Config>,
    selector: Option<Selector>,
    targets: watch::Receiver<Targets>,
}

impl Follower {
    pub fn start(clock: Clock) -> io::Result<Self> {
        let ((jobs, new_jobs), (told, news)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        thread::spawn(async move || run_jobs(new_jobs, &told, clock).await)?;
        Ok(Self { jobs, news, followed: Vec::new() })
    }

    /// Lists the cluster's workloads from now on, whether or not it has a target.
    pub fn select(&mut self, selector: Selector) {
        let (cluster, config, control_plane) =
            (selector.cluster.name.clone(), selector.config.clone(), selector.control_plane.clone());
        self.add(cluster, config, control_plane, Some(selector));
    }

    /// Follows just the `wanted` targets. `apis` has those of their clusters that may be new.
    pub fn sync(&mut self, wanted: &[Arc<TargetSpec>], apis: &[ClusterApi]) {
        for ClusterApi { targets, config, control_plane } in apis {
            let cluster = &targets[0].cluster;
            if cluster.pods.is_some() && self.followed.iter().all(|own| own.cluster != cluster.name) {
                self.add(
                    cluster.name.clone(),
                    config.clone(),
                    control_plane.clone().filter(|_| targets[0].id.workload.is_some()),
                    None,
                );
            }
        }
        self.followed.retain(|Followed { cluster, targets, has_selector }| {
            let own = wanted
                .iter()
                .filter(|target| target.cluster.name == *cluster && target.cluster.pods.is_some());
            targets.send_replace(own.cloned().collect());
            *has_selector || !targets.borrow().is_empty()
        });
    }

    fn add(
        &mut self,
        cluster: String,
        config: Config,
        control_plane: Option<Config>,
        selector: Option<Selector>,
    ) {
        let (sender, targets) = watch::channel(Targets::new());
        self.followed.push(Followed { cluster, targets: sender, has_selector: selector.is_some() });
        // If the task has died, `news` says so.
        let _ = self.jobs.send(Job { config, control_plane, selector, targets });
    }

    /// Takes all news since the last call.
    pub fn news(&mut self) -> Vec<News> {
        let mut news = Vec::new();
        loop {
            match self.news.try_recv() {
                Ok(item) => news.push(item),
                Err(TryRecvError::Empty) => return news,
                Err(TryRecvError::Disconnected) => {
                    let targets = self.followed.drain(..).flat_map(|own| own.targets.borrow().clone());
                    let lost = || ClusterEvent::Lost("the watch has died".to_owned());
                    news.extend(targets.map(|target| News::Event(target.id.clone(), lost())));
                    return news;
                }
            }
        }
    }
}

async fn run_jobs(mut jobs: UnboundedReceiver<Job>, told: &UnboundedSender<News>, clock: Clock) {
    let mut running = FuturesUnordered::new();
    loop {
        tokio::select! {
            job = jobs.recv() => {
                let Some(job) = job else { return };
                let mut kept = job.targets.clone();
                running.push(async move {
                    let cluster = Cluster { job, trackers: ByTarget::new(), told, clock };
                    tokio::select! {
                        () = cluster.follow() => {}
                        _ = kept.wait_for(|_| false) => {}
                    }
                });
            }
            Some(()) = running.next() => {}
        }
    }
}

struct Cluster<'a> {
    job: Job,
    trackers: ByTarget<Tracker>,
    /// The channel to the session.
    told: &'a UnboundedSender<News>,
    clock: Clock,
}

impl Cluster<'_> {
    async fn follow(mut self) {
        loop {
            let Err(error) = self.follow_while_connected().await;
            self.take_targets();
            self.tell(|tracker| tracker.lose(&error));
            self.job.selector.iter().for_each(|own| {
                _ = self.told.send(News::Unlisted(own.cluster.name.clone(), error.to_string()))
            });
            sleep(RECONNECT_AFTER).await;
        }
    }

    /// Creates new clients on each call, because the old clients' connections may have caused the failure.
    async fn follow_while_connected(&mut self) -> Result<Infallible, ApiError> {
        let mut cache = match &self.job.selector {
            Some(selector) => selector.connect(self.clock).await?,
            None => {
                Cache::connect(self.job.config.clone(), self.job.control_plane.clone(), self.clock).await?
            }
        };
        let mut latest = Latest::default();
        self.take_targets();
        loop {
            cache.look(|snapshot| {
                self.list(&mut latest, snapshot);
                self.tell(|tracker| tracker.update(snapshot));
            });
            tokio::select! {
                changed = cache.changed() => changed?,
                Ok(()) = self.job.targets.changed() => self.take_targets(),
            }
        }
    }

    fn take_targets(&mut self) {
        let (namespace, began) = (&self.job.config.default_namespace, self.clock.epoch.at(Moment::ZERO));
        let mut earlier = std::mem::take(&mut self.trackers);
        for target in self.job.targets.borrow_and_update().iter() {
            let mut tracker =
                earlier.swap_remove(&target.id).or_else(|| Tracker::new(target.clone(), namespace, began));
            tracker.iter_mut().for_each(|tracker| tracker.retarget(target.clone()));
            self.trackers.extend(tracker.map(|tracker| (target.id.clone(), tracker)));
        }
    }

    fn list(&self, latest: &mut Latest, snapshot: &Snapshot) {
        let Some(selector) = &self.job.selector else { return };
        let (cluster, known_until) = (|| selector.cluster.name.clone(), latest.known_until);
        match latest.update(selector, snapshot) {
            Ok(false) => {}
            Ok(true) => {
                _ = self.told.send(News::Listing(cluster(), latest.listing.clone().unwrap_or_default()))
            }
            Err(unread) => _ = self.told.send(News::Unlisted(cluster(), unread.to_string())),
        }
        if latest.known_until > known_until {
            let _ = self.told.send(News::ListedUntil(cluster(), latest.known_until));
        }
    }

    fn tell(&mut self, events: impl Fn(&mut Tracker) -> Vec<ClusterEvent>) {
        for (id, tracker) in &mut self.trackers {
            events(tracker).into_iter().for_each(|event| _ = self.told.send(News::Event(id.clone(), event)));
        }
    }
}
