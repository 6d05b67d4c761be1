//! What is sent, how hard, and with which TLS settings.

pub mod behaviour;
pub mod loader;
pub mod named_request;
pub mod pair;
pub mod request;
pub mod tls;
pub mod trust;
