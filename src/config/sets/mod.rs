//! Runs with several workloads: which are selected, and the settings of each.

pub mod compiler;
pub mod selection;
pub mod set;
pub mod workloads;
