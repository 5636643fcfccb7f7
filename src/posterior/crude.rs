//! The unadjusted comparison that goes beside an adjusted effect, from the rows that show both variables.

use crate::data::{Dataset, is_gap};
use crate::math::{dirichlet, dot, stream};
use crate::spec::{Measure, ResolvedEffect, Role, has_mean};

/// The draws from which the intervals of two proportions' contrasts are read.
const DRAWS: usize = 20_000;
const NORMAL_POINT: f64 = 1.959964;

/// A measure of association, as the rows show it.
#[derive(Clone, Debug)]
pub(crate) struct Crude {
    /// That of its adjusted quantity.
    pub name: String,
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

/// (x, y, weight)
type Points = Vec<[f64; 3]>;

fn mean_of(points: &Points, of: impl Fn(f64, f64) -> f64) -> f64 {
    points.iter().map(|&[x, y, weight]| weight * of(x, y)).sum::<f64>() / size(points)
}

fn size(points: &Points) -> f64 {
    points.iter().map(|[.., weight]| weight).sum()
}

/// A least-squares slope times a `step`, with a robust interval.
fn along_line(points: &Points, step: f64) -> [f64; 3] {
    let (centre, level) = (mean_of(points, |x, _| x), mean_of(points, |_, y| y));
    let spread = mean_of(points, |x, _| (x - centre).powi(2));
    let slope = mean_of(points, |x, y| (x - centre) * y) / spread;
    let variance = mean_of(points, |x, y| ((x - centre) * (y - level - slope * (x - centre))).powi(2))
        / (size(points) - 2.0)
        / spread.powi(2);
    [0.0, -NORMAL_POINT, NORMAL_POINT].map(|point| slope * step + point * variance.sqrt() * step.abs())
}

/// Two proportions get Jeffreys' prior, and two means the normal approximation.
fn between_groups(groups: &[Points; 2], measure: Measure, are_proportions: bool) -> [f64; 3] {
    let of = |[from, to]: [f64; 2]| match measure {
        Measure::Difference => to - from,
        Measure::Ratio => to / from,
        Measure::OddsRatio => to / (1.0 - to) * (1.0 - from) / from,
    };
    let (means, mut random) = (groups.each_ref().map(|group| mean_of(group, |_, y| y)), stream(0, "crude", 0));
    let errors =
        [0, 1].map(|own| (mean_of(&groups[own], |_, y| (y - means[own]).powi(2)) / (size(&groups[own]) - 1.0)).sqrt());
    if !are_proportions {
        let at = |point: f64| match measure {
            Measure::Difference => of(means) + point * errors[0].hypot(errors[1]),
            _ => of(means) * (point * (errors[0] / means[0]).hypot(errors[1] / means[1])).exp(),
        };
        return [0.0, -NORMAL_POINT, NORMAL_POINT].map(at);
    }
    let sizes = groups.each_ref().map(size);
    let mut share = |own: usize| {
        let mut counts = [means[own], 1.0 - means[own]].map(|share| 0.5 + sizes[own] * share.max(0.0));
        dirichlet(&mut random, &mut counts);
        counts[0]
    };
    let mut draws = Vec::from_iter((0..DRAWS).map(|_| of([0, 1].map(&mut share))));
    draws.sort_by(f64::total_cmp);
    [of(means), draws[DRAWS / 40], draws[DRAWS - DRAWS / 40]]
}

/// Those that the rows can give. For an exposure that is a number, that is the difference along a straight line.
pub(super) fn crude_effects(data: &Dataset, effect: &ResolvedEffect, comparisons: &[[f64; 2]]) -> Vec<Crude> {
    let (cases, variables, mut found) = (data.cases(), &data.variables, Vec::new());
    let ((asked, measures), numbers) = (
        effect.measures(variables),
        variables[effect.outcome].numbers().filter(|_| has_mean(&variables[effect.outcome])),
    );
    let point = |row: usize| {
        let [x, y] = [effect.exposure, effect.outcome].map(|node| cases.columns[node][row]);
        let exposures = &cases.exposures[effect.outcome];
        let rate = exposures.get(row).map_or(1.0, |own| 1.0 / own);
        let value = numbers.as_ref().map_or(y, |numbers| numbers[y as usize]) * rate;
        (!is_gap(x) && !is_gap(y)).then(|| [x, value, cases.weights[row] as f64 / rate / data.collection.unit as f64])
    };
    let mut points: Points = (0..cases.weights.len()).filter_map(point).collect();
    // A count is compared at its mean exposure.
    let exposure =
        dot(&cases.exposures[effect.outcome], &Vec::from_iter(cases.weights.iter().map(|&weight| weight as f64)))
            / data.rows.total() as f64;
    points
        .iter_mut()
        .filter(|_| exposure > 0.0)
        .for_each(|[_, y, weight]| (*y, *weight) = (*y * exposure, *weight / exposure));
    for (place, &levels) in comparisons.iter().enumerate().filter(|_| asked.role == Role::Mean || asked.state.is_some())
    {
        let groups = levels.map(|level| points.iter().copied().filter(|&[x, ..]| x == level).collect());
        for &measure in measures {
            let figures @ [estimate, lower, upper] = match variables[effect.exposure].whole {
                true if measure == Measure::Difference => along_line(&points, levels[1] - levels[0]),
                true => continue,
                false => between_groups(&groups, measure, asked.role != Role::Mean),
            };
            found.extend(figures.iter().all(|figure| figure.is_finite()).then(|| Crude {
                name: effect.name(variables, measure, place, levels),
                estimate,
                lower,
                upper,
            }));
        }
    }
    found
}
