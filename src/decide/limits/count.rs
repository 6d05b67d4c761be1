//! A count of bad requests out of a total.

use crate::stats::Observations;

#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub bad: u64,
    pub total: u64,
}

impl Count {
    pub fn share(self) -> f64 {
        self.bad as f64 / self.total.max(1) as f64
    }

    /// Adds `more` bad requests.
    pub fn and(self, more: u64) -> Self {
        Self { bad: self.bad + more, total: self.total + more }
    }

    pub fn observations(self) -> Observations {
        Observations::of_coin(self.bad, self.total.saturating_sub(self.bad))
    }

    /// Counts `items`, skipping those for which `is_bad` returns `None`.
    pub fn of<T>(items: &[T], is_bad: impl Fn(&T) -> Option<bool>) -> Self {
        let add =
            |count: Self, is_bad: bool| Self { bad: count.bad + u64::from(is_bad), total: count.total + 1 };
        items.iter().filter_map(is_bad).fold(Self::default(), add)
    }
}
