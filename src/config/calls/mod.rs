//! What a caller of `serve` may ask over HTTP.

pub mod call;
pub mod question;
pub mod rollout_call;
