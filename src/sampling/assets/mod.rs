//! Page loads: how often they are made, which assets each requests, and which failures the rollout caused.

pub mod counts;
pub mod ledger;
pub mod pace;
#[cfg(test)]
mod tests;
