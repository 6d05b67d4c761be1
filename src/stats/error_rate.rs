//! Bounds on the chance that a request fails.

use statrs::distribution::{ContinuousCDF, Gamma, Normal};

use super::betting::{Band, Observations};
use super::quantile::{MOST_REPLIES, first_where};

/// Above this many errors the normal approximation is as good, and statrs's iterations may not converge.
const MOST_ERRORS_FOR_GAMMA: u64 = 1000;

/// What an error rate must be shown to lie in. A healthy service is taken to use a fifth of its budget.
pub fn error_rate_band(limit: f64) -> Band {
    Band { lower: 0.0, expected: limit / 5.0, upper: limit }
}

/// The fewest requests that can show an error rate to be below the limit.
pub fn requests_to_bound(limit: f64, alpha: f64) -> u64 {
    first_where(MOST_REPLIES, |good| {
        Observations::of_coin(0, good).show_inside(error_rate_band(limit), alpha)
    })
}

/// The Poisson upper bound on the chance that a request fails. It is a little above the binomial
/// one, which statrs gets wrong for ten million requests and more.
pub fn error_rate_bound(errors: u64, requests: u64, confidence: f64) -> Option<f64> {
    let shape = errors as f64 + 1.0;
    let most_errors = match errors {
        0 => -(1.0 - confidence).ln(),
        1..=MOST_ERRORS_FOR_GAMMA => Gamma::new(shape, 1.0).ok()?.inverse_cdf(confidence),
        _ => {
            let z = Normal::standard().inverse_cdf(confidence);
            shape * (1.0 - 1.0 / (9.0 * shape) + z / (3.0 * shape.sqrt())).powi(3)
        }
    };
    (requests > 0).then(|| (most_errors / requests as f64).min(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_the_poisson_table_at_a_billion_requests() {
        for (errors, most) in [(0, 4.605), (1, 6.638), (10, 20.145), (1000, 1076.07), (1001, 1077.11)] {
            let bound = error_rate_bound(errors, 1_000_000_000, 0.99).unwrap() * 1e9;
            assert!((bound / most - 1.0).abs() < 1e-3, "{errors}: {bound}");
        }
        let half = error_rate_bound(500_000_000, 1_000_000_000, 0.99).unwrap();
        assert!(0.5 < half && half < 0.5001, "{half}");
    }

    #[test]
    fn no_requests_bound_nothing() {
        assert_eq!(error_rate_bound(0, 0, 0.99), None);
    }
}
