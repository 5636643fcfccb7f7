//! What a query asks for, and what it gets.

/// How to answer a query.
#[derive(Clone, Copy, Debug)]
pub struct QueryOptions {
    /// Also give the probability that the quantity, once scaled, exceeds this.
    pub above: Option<f64>,
    /// A factor for every figure, such as 1000 for a rate per thousand.
    pub scale: f64,
    /// The most Monte Carlo draws. A costly quantity gets fewer.
    pub draws: usize,
    /// In a table of one probability across three or more strata, also rank the strata.
    pub ranks: bool,
}

impl Default for QueryOptions {
    fn default() -> Self {
        Self { above: None, scale: 1.0, draws: 200_000, ranks: true }
    }
}

/// The posterior of one quantity.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Answer {
    /// The query, or the name given to it.
    pub name: String,
    /// The peak of the density, leaving aside any probability of exactly no effect.
    pub mode: f64,
    /// The 50% point.
    pub median: f64,
    /// The mean, unless it is not finite.
    pub mean: Option<f64>,
    /// The Monte Carlo standard error of the mean, unless the variance is not finite.
    pub error: Option<f64>,
    /// The standard deviation, unless it is not finite.
    pub sd: Option<f64>,
    /// The 2.5% point. If that and the next are both no effect, they are those of [`Answer::if_effect`], extended to it.
    pub lower: f64,
    /// The 97.5% point.
    pub upper: f64,
    /// The probability of exceeding [`QueryOptions::above`].
    pub above: Option<f64>,
    /// For a difference or a ratio, the probability that it is exactly 0 or 1.
    pub no_effect: Option<f64>,
    /// For a difference or a ratio, its posterior given that there is an effect, unless there can be none.
    pub if_effect: Option<IfEffect>,
    /// In a table, each variable that had no state in the query, with its state in this row.
    pub strata: Vec<(String, String)>,
    /// The links whose direction the data leave open, and on which this answer turns.
    pub open_links: Vec<(String, String)>,
    /// The part of the variance that is uncertainty within models.
    pub variance_within: Option<f64>,
    /// The part of the variance that is disagreement between models.
    pub variance_between: Option<f64>,
    /// Where a network is too wide for exact inference, a bound on the standard error from sampling it.
    pub inference_error: Option<f64>,
    /// In a table across strata, this one's raw rate and rank.
    pub standing: Option<Standing>,
    /// Whether it has a `do`, and so assumes that there is no hidden common cause.
    pub causal: bool,
    /// Points of the density as (value, height), leaving aside any probability of exactly no effect.
    pub density: Vec<(f64, f64)>,
    pub(crate) errors: Errors,
}

/// The posterior of a contrast given that there is an effect.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct IfEffect {
    /// The 50% point.
    pub median: f64,
    /// The mean, unless it is not finite.
    pub mean: Option<f64>,
    /// The 2.5% point.
    pub lower: f64,
    /// The 97.5% point.
    pub upper: f64,
}

impl Answer {
    /// Where no effect is so probable that the interval is that one point, it takes in the interval given an effect.
    pub(super) fn widened(self) -> Self {
        let Some(IfEffect { lower, upper, .. }) = self.if_effect.filter(|_| self.lower == self.upper) else {
            return self;
        };
        Self { lower: lower.min(self.lower), upper: upper.max(self.upper), ..self }
    }
}

/// The Monte Carlo standard errors of an answer's other figures.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Errors {
    pub mode: f64,
    pub median: f64,
    pub mean: f64,
    pub sd: f64,
    pub lower: f64,
    pub upper: f64,
    pub above: f64,
    pub no_effect: f64,
}

/// A stratum's place among the others. Rank 1 has the lowest probability.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Standing {
    /// The rank of its posterior mean.
    pub rank: usize,
    /// The 2.5% point of its rank.
    pub rank_lower: usize,
    /// The 97.5% point of its rank.
    pub rank_upper: usize,
    /// Its rows, if the strata are exactly the outcome's parents in the best model of a complete table.
    pub rows: Option<u64>,
    /// The share of those rows that have the outcome.
    pub raw: Option<f64>,
}
