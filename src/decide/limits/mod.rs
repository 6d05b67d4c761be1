//! Shared code for the latency, slowdown and error rate checks. `docs/methods.md` explains the method.

pub mod comparison;
pub mod cost;
pub mod count;
pub mod measured;
pub mod phases;
pub mod rate;
pub mod scope;
pub mod unnamed;
