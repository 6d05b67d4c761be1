//! Tests of a split. `docs/methods.md` explains the method.
//!
//! A [`source::SplitSource`] says what to expect and from when. A [`tracker::SplitTracker`] follows it, and
//! starts a [`sequential_test::SequentialTest`] for each interval of traffic that is to be judged.

mod checkpoints;
pub mod counts;
pub mod criteria;
pub mod overshoot;
pub mod sequential_test;
pub mod source;
pub mod tracker;
