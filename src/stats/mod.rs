//! The mathematics behind a verdict. `docs/methods.md` explains the method.

mod betting;
mod change;
mod change_point;
mod error_rate;
mod quantile;

pub use betting::{Band, Observation, Observations};
pub use change::{divergence, has_changed};
pub use change_point::{Chances, ChangePoint};
pub use error_rate::{error_rate_band, error_rate_bound, requests_to_bound};
pub use quantile::{quantile_ranks, replies_to_bound};
