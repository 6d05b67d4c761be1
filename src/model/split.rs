//! An expected split of traffic, and how far from it traffic may be.

use std::collections::BTreeMap;
use std::fmt;

use super::label::{Name, UNKNOWN_POD, UNLABELLED};

/// The labels that one expected share is about.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Group {
    Label(Name),
    /// `*`: all labels that the split does not name, together.
    Rest,
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label) => f.write_str(label),
            Self::Rest => f.write_str("*"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// Each group's share. The shares add up to 1.
    shares: BTreeMap<Group, f64>,
    text: String,
}

impl Split {
    /// `None` if the weights add up to nothing. `unit` follows each weight when the split is shown.
    pub fn new(weights: Vec<(Group, f64)>, unit: &str) -> Option<Self> {
        let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
        let parts: Vec<String> =
            weights.iter().map(|(group, weight)| format!("{}={weight}{unit}", quoted(group))).collect();
        let text = match weights.as_slice() {
            [(only, _)] => quoted(only),
            _ => parts.join(","),
        };
        let shares = weights.into_iter().map(|(group, weight)| (group, weight / total)).collect();
        (total > 0.0).then_some(Self { shares, text })
    }

    pub fn of_counts(counts: &BTreeMap<Name, u64>) -> Option<Self> {
        Self::new(counts.iter().map(|(label, &n)| (Group::Label(label.clone()), n as f64)).collect(), "")
    }

    /// Shown as percentages, to which the shares are rounded: four digits each.
    pub fn of_shares(shares: BTreeMap<Name, f64>) -> Option<Self> {
        let percentage = |share: f64| format!("{:.3e}", share * 100.0).parse().unwrap_or_default();
        Self::new(
            shares.into_iter().map(|(label, share)| (Group::Label(label), percentage(share))).collect(),
            "%",
        )
    }

    /// The groups that should get traffic, with their shares.
    pub fn served(&self) -> impl Iterator<Item = (&Group, f64)> {
        self.shares.iter().map(|(group, &share)| (group, share)).filter(|&(_, share)| share > 0.0)
    }

    pub fn labels(&self) -> impl Iterator<Item = &Name> {
        self.shares.keys().filter_map(|group| match group {
            Group::Label(label) => Some(label),
            Group::Rest => None,
        })
    }

    pub fn group_of(&self, label: &Name) -> Group {
        Some(Group::Label(label.clone()))
            .filter(|named| self.shares.contains_key(named))
            .unwrap_or(Group::Rest)
    }

    pub fn share(&self, group: &Group) -> f64 {
        self.shares.get(group).copied().unwrap_or(0.0)
    }

    /// `*` stands for versions, so never for a reply that shows none.
    pub fn forbids(&self, label: &Name) -> bool {
        let group = self.group_of(label);
        self.share(&group) == 0.0 || (group == Group::Rest && [UNLABELLED, UNKNOWN_POD].contains(&&**label))
    }

    /// Whether one group should get all of the traffic.
    pub fn is_exact(&self) -> bool {
        self.served().count() == 1
    }
}

/// Writes the split in `--expect` syntax.
impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn quoted(group: &Group) -> String {
    match group {
        Group::Label(label)
            if &**label == "*" || label.trim() != &**label || label.contains([':', ',', '=', '"']) =>
        {
            format!("\"{}\"", label.replace('"', "\"\""))
        }
        _ => group.to_string(),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Tolerance {
    /// 5 points, narrowed to half the distance to 0% or 100%.
    #[default]
    Automatic,
    Points(f64),
    OfShare(f64),
}

impl Tolerance {
    const DEFAULT_POINTS: f64 = 0.05;
    /// No sample shows that a share is exactly 100%; it can show that all else is below this.
    const UNSEEN: f64 = 0.01;

    pub fn width(self, share: f64) -> f64 {
        match self {
            _ if share <= 0.0 || share >= 1.0 => 0.0,
            Self::Automatic => Self::DEFAULT_POINTS.min(share / 2.0).min((1.0 - share) / 2.0),
            Self::Points(points) => points,
            Self::OfShare(fraction) => fraction * share,
        }
    }

    /// The lowest and highest share that passes. An edge may lie at or beyond 0 or 1.
    pub fn band(self, share: f64) -> (f64, f64) {
        let width = if share >= 1.0 { Self::UNSEEN } else { self.width(share) };
        (share - width, share + width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_tolerance_narrows_for_small_shares() {
        assert_eq!(Tolerance::Automatic.width(1.0 / 3.0), 0.05);
        assert_eq!(Tolerance::Automatic.band(0.01), (0.005, 0.015));
        assert!((Tolerance::Automatic.width(0.99) - 0.005).abs() < 1e-12);
    }

    #[test]
    fn all_of_the_traffic_is_exact_whatever_the_tolerance() {
        assert_eq!(Tolerance::Points(0.2).band(1.0).0, 0.99);
    }
}
