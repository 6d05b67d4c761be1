//! The user's side of the process: console, report files, keys, signals and the wrapped command.

pub mod console;
pub mod delivery;
pub mod outputs;
pub mod process;
mod process_tree;
pub mod progress;
pub mod relay;
pub mod signals;
mod streams;
pub mod watch;
