//! Tests of a mean by betting (Waudby-Smith and Ramdas, "Estimating means of bounded random
//! variables by betting").
//!
//! A gambler who bets that each observation exceeds `m` cannot expect to gain unless the mean does.
//! So wealth reaches `1/α` by luck with probability at most `α`, however often it is looked at.

/// The gambler's starting wealth is divided evenly among these stakes for each reply. Small ones win on slight
/// differences, large ones on clear differences and on observations that hardly vary.
const STAKES: [f64; 9] = [0.008, 0.03, 0.1, 0.22, 0.45, 0.9, 1.8, 3.6, 8.0];
/// The most of its wealth that one observation may cost a stake.
const MOST_AT_RISK: f64 = 0.98;
/// The part of the wealth that goes on one stake, where the mean is expected to have a certain value.
const AIMED_PART: f64 = 0.8;
const BISECTIONS: usize = 32;

/// A mean that is expected, and the edges that it must be shown to lie between.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    pub lower: f64,
    pub expected: f64,
    pub upper: f64,
}

impl Band {
    /// The stake that grows fastest against `edge` when the mean is as expected.
    fn stake_against(self, edge: f64) -> Option<f64> {
        (0.0 < edge && edge < 1.0).then(|| (self.expected - edge).abs() / (edge * (1.0 - edge)))
    }
}

/// `hits` of the `size` replies in a sample.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Observation {
    pub hits: usize,
    pub size: usize,
}

/// Observations take few distinct values, so only a count of each is stored.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observations(Vec<(Observation, u64)>);

impl Observations {
    pub fn of_coin(heads: u64, tails: u64) -> Self {
        Self(vec![(Observation { hits: 1, size: 1 }, heads), (Observation { hits: 0, size: 1 }, tails)])
    }

    pub fn add(&mut self, observation: Observation, count: u64) {
        match self.0.iter_mut().find(|(known, _)| *known == observation) {
            Some((_, total)) => *total += count,
            None => self.0.push((observation, count)),
        }
    }

    /// What has been added since these were `earlier`.
    pub fn without(&self, earlier: &Self) -> Self {
        let count_of =
            |wanted: Observation| earlier.0.iter().find(|(known, _)| *known == wanted).map_or(0, |old| old.1);
        Self(
            self.0.iter().map(|&(observation, count)| (observation, count - count_of(observation))).collect(),
        )
    }

    /// Returns these observations, plus one with no hit for each further sample in `all`.
    pub fn among(&self, all: &Self) -> Self {
        let mut completed = self.clone();
        for &(Observation { size, .. }, count) in &all.0 {
            let present: u64 =
                self.0.iter().filter(|(own, _)| own.size == size).map(|(_, count)| count).sum();
            completed.add(Observation { hits: 0, size }, count - present);
        }
        completed
    }

    /// The total hits, and the total replies.
    pub fn totals(&self) -> (f64, f64) {
        self.0.iter().fold((0.0, 0.0), |(hits, replies), &(observation, count)| {
            (hits + observation.hits as f64 * count as f64, replies + observation.size as f64 * count as f64)
        })
    }

    /// How many times more the samples vary than independent replies would make them, and at least 1.
    pub fn dispersion(&self) -> f64 {
        let (hits, replies) = self.totals();
        let mean = hits / replies;
        let square = |&(Observation { hits, size }, count): &(Observation, u64)| {
            (hits as f64 - size as f64 * mean).powi(2) * count as f64
        };
        (self.0.iter().map(square).sum::<f64>() / (replies * mean * (1.0 - mean))).max(1.0)
    }

    pub fn mean(&self) -> Option<f64> {
        let (hits, replies) = self.totals();
        (replies > 0.0).then(|| hits / replies)
    }

    /// Whether the true mean is shown to exceed `edge`; wrongly so with probability at most `alpha`.
    pub fn show_above(&self, edge: f64, alpha: f64) -> bool {
        self.is_above(edge, None, alpha)
    }

    pub fn show_below(&self, edge: f64, alpha: f64) -> bool {
        self.is_below(edge, None, alpha)
    }

    /// Whether the true mean is shown to lie inside the band. An edge at 0 or 1 needs no showing.
    pub fn show_inside(&self, band: Band, alpha: f64) -> bool {
        let Band { lower, upper, .. } = band;
        (lower <= 0.0 || self.is_above(lower, band.stake_against(lower), alpha))
            && (upper >= 1.0 || self.is_below(upper, band.stake_against(upper), alpha))
    }

    /// The means that neither test rules out.
    pub fn interval(&self, alpha: f64) -> Option<(f64, f64)> {
        self.interval_for(Band { lower: 0.0, expected: 0.5, upper: 1.0 }, alpha)
    }

    /// The interval from the stakes of [`Self::show_inside`], so it lies inside the band exactly when that
    /// test passes.
    pub fn interval_for(&self, band: Band, alpha: f64) -> Option<(f64, f64)> {
        let mean = self.mean()?;
        Some((
            last_ruled_out(0.0, mean, |edge| self.is_above(edge, band.stake_against(band.lower), alpha)),
            last_ruled_out(1.0, mean, |edge| self.is_below(edge, band.stake_against(band.upper), alpha)),
        ))
    }

    fn is_above(&self, edge: f64, aimed: Option<f64>, alpha: f64) -> bool {
        self.mean().is_some_and(|mean| mean > edge) && self.wealth(edge, aimed, |value| value) >= 1.0 / alpha
    }

    fn is_below(&self, edge: f64, aimed: Option<f64>, alpha: f64) -> bool {
        self.mean().is_some_and(|mean| mean < edge)
            && self.wealth(1.0 - edge, aimed, |value| 1.0 - value) >= 1.0 / alpha
    }

    fn wealth(&self, edge: f64, aimed: Option<f64>, view: impl Fn(f64) -> f64) -> f64 {
        let most = if edge > 0.0 { MOST_AT_RISK / edge } else { f64::MAX };
        let grown = |stake: f64| {
            let gains = self.0.iter().map(|&(Observation { hits, size }, count)| {
                let lead = view(hits as f64 / size as f64) - edge;
                count as f64 * ((stake * size as f64).min(most) * lead).ln_1p()
            });
            gains.sum::<f64>().exp()
        };
        let spread = STAKES.into_iter().map(grown).sum::<f64>() / STAKES.len() as f64;
        aimed.map_or(spread, |stake| AIMED_PART * grown(stake) + (1.0 - AIMED_PART) * spread)
    }
}

fn last_ruled_out(mut outside: f64, mut inside: f64, rules_out: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(outside, inside);
        *(if rules_out(middle) { &mut outside } else { &mut inside }) = middle;
    }
    outside
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn little_data_shows_nothing() {
        assert_eq!(Observations::default().interval(0.01), None);
        assert!(!Observations::of_coin(4, 0).show_above(0.5, 0.01));
        assert!(Observations::of_coin(12, 0).show_above(0.5, 0.01));
    }

    #[test]
    fn a_bound_is_never_tighter_than_the_exact_binomial_one() {
        let (lower, upper) = Observations::of_coin(0, 600).interval(0.01).unwrap();
        let exact = 1.0 - 0.01_f64.powf(1.0 / 600.0);
        assert!(lower == 0.0 && exact < upper && upper < 0.01, "{upper}");
    }

    #[test]
    fn the_interval_lies_inside_the_band_just_when_the_test_passes() {
        let band = Band { lower: 0.28, expected: 0.33, upper: 0.38 };
        let outcomes = (300..420).map(|heads| {
            let coin = Observations::of_coin(heads, 1100 - heads);
            let (lower, upper) = coin.interval_for(band, 0.01).unwrap();
            assert_eq!(coin.show_inside(band, 0.01), band.lower <= lower && upper <= band.upper, "{heads}");
            coin.show_inside(band, 0.01)
        });
        assert!((10..60).contains(&outcomes.filter(|&passes| passes).count()));
    }

    #[test]
    fn a_billion_observations_give_a_narrow_interval_around_the_mean() {
        let (lower, upper) = Observations::of_coin(500_000_000, 500_000_000).interval(0.01).unwrap();
        assert!(0.498 < lower && lower < 0.5 && 0.5 < upper && upper < 0.502, "{lower} {upper}");
    }
}
