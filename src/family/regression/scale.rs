//! The one scale on which a measurement is modelled, chosen from its own column so that skew and outliers do not pass
//! for links. Changing the column's unit or origin changes nothing.

use crate::math::{mean_and_variance, running_sums};

/// A transformation must gain this many nats for each row, and this many more, to be worth bending straight lines.
const LEAST_GAIN: f64 = 0.12;
const LEAST_TOTAL_GAIN: f64 = 6.0;
/// The nats in all that a transformation may give up to be milder.
const SLACK: f64 = 4.0;
/// Beyond this many standard deviations past the data, every value counts alike.
const REACH: f64 = 2.0;
/// The quantiles that stand for a long column while a transformation is sought.
const POINTS: usize = 1000;

/// A column's distinct values in increasing order.
pub(super) struct Distribution {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
    ends: Vec<f64>,
}

impl Distribution {
    pub fn new(rows: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let total = |same: &[(f64, f64)]| (same[0].0, same.iter().map(|(_, weight)| weight).sum::<f64>());
        let (values, weights): (_, Vec<f64>) = rows.chunk_by(|(a, _), (b, _)| a == b).map(total).unzip();
        Self { values, ends: running_sums(weights.iter().copied()), weights }
    }

    pub fn rows(&self) -> impl Iterator<Item = (f64, f64)> + Clone {
        self.values.iter().copied().zip(self.weights.iter().copied())
    }

    pub fn total(&self) -> f64 {
        self.ends.last().copied().unwrap_or(0.0)
    }

    /// Halfway between two values where the level falls between them, so that mirroring the column mirrors it.
    pub fn quantile(&self, level: f64) -> f64 {
        let at = |level: f64| {
            self.values[self.ends.partition_point(|&end| end < level * self.total()).min(self.values.len() - 1)]
        };
        at(level - 1e-12).midpoint(at(level + 1e-12))
    }

    pub fn mean_of(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.rows().map(|(value, weight)| weight * of(value)).sum::<f64>() / self.total()
    }

    /// The smallest step between values.
    pub fn grain(&self) -> f64 {
        self.values.array_windows().map(|[a, b]| b - a).reduce(f64::min).unwrap_or(1.0)
    }

    /// The width of its middle 80%, or else of the whole.
    fn spread(&self) -> f64 {
        let widths = [0.1, 0.0].map(|tail| self.quantile(1.0 - tail) - self.quantile(tail));
        widths.into_iter().find(|&width| width > 0.0).unwrap_or(1.0)
    }

    /// Without the few values that lie far beyond a gap.
    fn trimmed(&self) -> Self {
        let (middle, spread) = (self.quantile(0.5), self.spread());
        let distances = Self::new(self.rows().map(|(value, weight)| ((value - middle).abs(), weight)));
        let inner = distances.quantile(1.0 - (1.5 / self.total()).clamp(0.02, 0.2));
        let is_gap = |&&[near, far]: &&[f64; 2]| near >= inner && far > 4.0 * near.max(spread);
        let most = distances.values.array_windows().find(is_gap).map_or(f64::INFINITY, |&[near, _]| near);
        Self::new(self.rows().filter(|(value, _)| (value - middle).abs() <= most))
    }
}

/// z = (t(x) − mean) / sd, where t is x itself or asinh((x − centre) / width). That is Johnson's (1949) unbounded
/// family, which takes in the logarithm and tames long tails on either side.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scale {
    pub centre: f64,
    pub width: Option<f64>,
    pub mean: f64,
    pub sd: f64,
    /// The least and the greatest z of the data, apart from gross outliers.
    pub least: f64,
    pub most: f64,
}

/// The normal log likelihood of a row under a transformation, up to a constant.
fn fit(points: &[f64], centre: f64, width: f64) -> f64 {
    let (_, variance) =
        mean_and_variance(Vec::from_iter(points.iter().map(|x| ((x - centre) / width).asinh())).into_iter());
    -0.5 * variance.ln() - points.iter().map(|x| (x - centre).hypot(width).ln()).sum::<f64>() / points.len() as f64
}

/// The centre and the width of the best transformation, if it is much better than none.
fn transformation(column: &Distribution) -> Option<(f64, f64)> {
    let (count, middle, spread) = (POINTS.min(column.total().ceil() as usize), column.quantile(0.5), column.spread());
    let points = Vec::from_iter(
        (0..count).map(|index| (column.quantile((index as f64 + 0.5) / count as f64) - middle) / spread),
    );
    let (mean, variance) = mean_and_variance(points.iter().copied());
    let moment =
        |power: i32| points.iter().map(|x| ((x - mean) / variance.sqrt()).powi(power)).sum::<f64>() / count as f64;
    (moment(3).abs() > 0.5 || moment(4) > 4.0).then_some(())?;
    // A narrower bend would reward ties.
    let narrowest = (1.5 * column.grain() / spread).max(1e-3);
    let outside = [0.003, 0.01, 0.03, 0.1, 0.3].into_iter().flat_map(|gap| [points[0] - gap, points[count - 1] + gap]);
    let centres = outside.chain([0.1, 0.3, 0.5, 0.7, 0.9].map(|level| (column.quantile(level) - middle) / spread));
    let weigh =
        |(centre, width): (f64, f64)| (fit(&points, centre, width.max(narrowest)), centre, width.max(narrowest));
    let better = |a: (f64, f64, f64), b: (f64, f64, f64)| if b.0 > a.0 + 1e-9 { b } else { a };
    let mut best =
        centres.flat_map(|centre| [0.003, 0.03, 0.3].map(|width| (centre, width))).map(weigh).reduce(better)?;
    for step in [1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.12, 0.06] {
        let (_, centre, width) = best;
        let reach = step * width.max(points[0] - centre).max(centre - points[count - 1]);
        let moves = [
            (centre - reach, width),
            (centre + reach, width),
            (centre, width * step.exp()),
            (centre, width / step.exp()),
        ];
        best = moves.into_iter().map(weigh).fold(best, better);
    }
    let (height, mut centre, mut width) = best;
    // A column's skew is partly that of its causes, so the mildest bend that fits nearly as well is taken.
    for _ in 0..20 {
        let edge = centre.clamp(points[0], points[count - 1]);
        let milder = (
            edge + 1.3 * (centre - edge) + if centre == edge { 0.0 } else { 0.3 * width.copysign(centre - edge) },
            1.3 * width,
        );
        if fit(&points, milder.0, milder.1) < height - SLACK / column.total() {
            break;
        }
        (centre, width) = milder;
    }
    (height + 0.5 * variance.ln() > LEAST_GAIN + LEAST_TOTAL_GAIN / column.total())
        .then_some((middle + centre * spread, width * spread))
}

impl Scale {
    /// A column that `may_be_mixture` is bent only if that leaves it with one hump, as its kurtosis shows.
    pub(super) fn choose(column: &Distribution, may_be_mixture: bool) -> Self {
        let column = column.trimmed();
        let scale = Self::standardising(&column, transformation(&column));
        let has_humps = || column.mean_of(|value| scale.unclamped(value).powi(4)) < 2.4;
        if may_be_mixture && has_humps() { Self::standardising(&column, None) } else { scale }
    }

    pub(super) fn standardising(column: &Distribution, bend: Option<(f64, f64)>) -> Self {
        let (centre, width) = (bend.map_or(column.quantile(0.5), |(centre, _)| centre), bend.map(|(_, width)| width));
        let mut scale = Self { centre, width, mean: 0.0, sd: 1.0, least: f64::MIN, most: f64::MAX };
        scale.mean = column.mean_of(|value| scale.unclamped(value));
        let largest = column.values.iter().map(|&value| scale.unclamped(value).abs()).fold(0.0, f64::max);
        if largest > 0.0 {
            scale.sd = largest * column.mean_of(|value| (scale.unclamped(value) / largest).powi(2)).sqrt();
        }
        [scale.least, scale.most] = [0.0, 1.0].map(|level| scale.unclamped(column.quantile(level)));
        scale
    }

    fn bent_back(&self, width: f64, z: f64) -> f64 {
        self.centre + width * (self.mean + self.sd * z).sinh()
    }

    /// Beyond the data a bent scale would grow exponentially, so it runs straight. This is the nearer end of the data, as z
    /// and as a value, and dx/dz from there on.
    #[cold]
    fn tail(&self, width: f64, z: f64) -> (f64, f64, f64) {
        let end = z.clamp(self.least, self.most);
        let overall = (self.bent_back(width, self.most) - self.bent_back(width, self.least)) / (self.most - self.least);
        (end, self.bent_back(width, end), (self.sd * width * (self.mean + self.sd * end).cosh()).min(overall))
    }

    #[inline]
    fn is_inside(&self, z: f64) -> bool {
        (self.least..=self.most).contains(&z)
    }

    #[inline]
    pub fn unclamped(&self, value: f64) -> f64 {
        let Some(width) = self.width else { return (value - self.centre - self.mean) / self.sd };
        let z = (((value - self.centre) / width).asinh() - self.mean) / self.sd;
        if self.is_inside(z) {
            return z;
        }
        let (end, edge, rate) = self.tail(width, z);
        end + (value - edge) / rate
    }

    #[inline]
    pub fn clamped(&self, z: f64) -> f64 {
        z.clamp(self.least - REACH, self.most + REACH)
    }

    #[inline]
    pub fn forward(&self, value: f64) -> f64 {
        self.clamped(self.unclamped(value))
    }

    #[inline]
    pub fn back(&self, z: f64) -> f64 {
        match self.width {
            None => self.centre + self.mean + self.sd * z,
            Some(width) if self.is_inside(z) => self.bent_back(width, z),
            Some(width) => {
                let (end, edge, rate) = self.tail(width, z);
                edge + rate * (z - end)
            }
        }
    }

    /// dz/dx at a point of this scale.
    pub fn slope(&self, z: f64) -> f64 {
        1.0 / match self.width {
            None => self.sd,
            Some(width) if self.is_inside(z) => self.sd * width * (self.mean + self.sd * z).cosh(),
            Some(width) => self.tail(width, z).2,
        }
    }
}
