//! Scenario files: their YAML, their keys and their schema.

pub mod flow;
pub mod scenario;
pub mod schema;
pub mod section;
pub mod variables;
pub mod yaml;
