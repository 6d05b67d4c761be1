//! Where a setting came from, and which source wins.

pub mod layer;
pub mod node;
pub mod precedence;
pub mod settings;
