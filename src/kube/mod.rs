//! Finds what to probe in Kubernetes, and follows each target's route, pods and release. It only ever reads, but for `--events`.
//!
//! `cache` reads the API. `routes`, `workloads` and `resolve` are pure functions of its snapshot.

mod access;
mod cache;
mod client;
mod discover;
mod error;
mod event_writer;
mod follow;
mod objects;
mod pod_settings;
mod replicas;
mod resolve;
mod routes;
mod selector;
pub mod thread;
pub mod tunnel;
mod workloads;

pub use self::access::{ClusterApi, cluster_apis};
pub use self::discover::{DiscoveryError, discover, discover_member};
pub use self::event_writer::EventWriter;
pub use self::follow::{Follower, News};
pub use self::resolve::{Cause, Coverage, Gap, Listing, Selected};
pub use self::selector::{Selector, selectors};
#[cfg(test)]
pub use self::{
    cache::Snapshot,
    resolve::{
        listing,
        tests::{app, settings},
    },
};
