//! Live views of clusters that are still being probed: progress lines, and the screen of `watch`.

mod column;
mod fit;
mod progress;
mod screen;
mod style;
#[cfg(test)]
mod tests;

pub use progress::{progress_lines, progress_state};
pub use screen::{Screen, Scroll};
