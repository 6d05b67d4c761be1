//! Where requests go: typed addresses, and what is left for Kubernetes to fill in.

pub mod address;
pub mod clusters;
pub mod lookup;
pub mod query;
pub mod service;
pub mod urls;
