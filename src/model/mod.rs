//! The vocabulary that every other layer shares: plans, splits, labels, failures, pods and time.

pub mod asset;
pub mod behaviour;
pub mod encoding;
pub mod failure;
pub mod grpc;
pub mod headers;
pub mod label;
pub mod latency;
pub mod limits;
pub mod name;
pub mod plan;
pub mod pod_directory;
pub mod pod_health;
pub mod pod_history;
pub mod pod_settings;
pub mod replica;
pub mod rollout;
pub mod route;
pub mod secrets;
pub mod seen_in_replies;
pub mod split;
pub mod time;
pub mod verdict;
mod version_clues;
pub mod wording;
pub mod workload_state;
