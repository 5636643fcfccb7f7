//! Where Newton's method begins. Most families that a chain visits are a few strong parents and some weak ones, so a
//! fit starts one step from that of its strong parents. Those are chosen by a rule, and never by what happens to be cached.

use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::bound::bound_curvature;
use super::design::Design;
use super::estimates::slopes_and_curvatures;
use super::fit::RegressionFit;
use super::laplace::Expansion;
use super::observations::Observations;
use super::terms::{Link, Term};
use crate::family::table::Counts;
use crate::graph::NodeSet;
use crate::math::{add_scaled, cholesky, dot};

/// A parent is strong if a score test gives it this many nats, beyond one for each coefficient.
const STRONG: f64 = 5.0;
/// After a longer step than this, a fit to a sample of the rows is the better start.
const LONG_STEP: f64 = 0.3;
/// Slopes are extrapolated over this squared distance, and one more for each coefficient.
const NEAR: f64 = 25.0;
/// The squared distance from the mode at which such a fit stops.
const ROUGH_TOLERANCE: f64 = 10.0;

/// A fit of main effects, with what it takes to add others.
pub(super) struct Foothold {
    terms: Vec<Term>,
    mean: DVector<f64>,
    scale: f64,
    /// For each predictor, the log likelihood's slope by every feature of the table.
    slopes: Vec<Vec<f64>>,
    /// A row's mean curvature by each pair of predictors.
    curvature: DMatrix<f64>,
}

impl Foothold {
    /// `rows` are those to fit, and `all` the table's own.
    fn new([rows, all]: [&Observations; 2], parents: &NodeSet, last: Option<Arc<Self>>) -> Option<Self> {
        let (fit, link) = (RegressionFit::of_mains((rows, f64::NEG_INFINITY), parents, last, 0.0), rows.part.link);
        let best = fit.best()?;
        let mean = best.posterior.mean.clone();
        // The intercepts, or the first threshold, move every row alike.
        let level = best.posterior.precision.l_dirty().rows(usize::from(link == Link::Count), link.predictors());
        let curvature = level * level.transpose() / rows.design.squares[0];
        let (scale, (slopes, _)) = (best.form.main, slopes_and_curvatures(all, &fit.terms.mains, mean.as_slice()));
        Some(Self { terms: fit.terms.mains, mean, scale, slopes, curvature })
    }

    /// That of its best form.
    pub fn scale(&self) -> f64 {
        self.scale
    }

    pub fn bytes(&self) -> usize {
        300 + 8 * self.slopes.len() * self.slopes[0].len()
    }

    /// It depends only on sums of squares, so that the order of states does not matter.
    fn strength(&self, design: &Design, parent: usize) -> f64 {
        let mains = design.schema.mains(parent);
        let explained: f64 = self.slopes.iter().map(|slopes| dot(&slopes[mains.clone()], &slopes[mains.clone()])).sum();
        let curvature = self.curvature.trace() * design.squares[mains.clone()].iter().sum::<f64>();
        (mains.len() * self.slopes.len()) as f64 * (0.5 * explained / curvature.max(1e-300) - 1.0)
    }

    /// Its parameters among those of more `terms`.
    fn among(&self, terms: &[Term]) -> DVector<f64> {
        let count = self.slopes.len();
        let (extras, held) = self.mean.as_slice().split_at(self.mean.len() - self.terms.len() * count);
        let of_term = |term: &Term| {
            let place = self.terms.binary_search(term).ok();
            (0..count).map(move |own| place.map_or(0.0, |place| held[place * count + own]))
        };
        DVector::from_iterator(
            extras.len() + terms.len() * count,
            extras.iter().copied().chain(terms.iter().flat_map(of_term)),
        )
    }

    /// [`slopes_and_curvatures`] with no pass over the rows, for main effects whose `parameters` are near its own.
    pub fn extrapolated(
        &self,
        design: &Design,
        terms: &[Term],
        parameters: &[f64],
    ) -> Option<(Vec<Vec<f64>>, Vec<f64>)> {
        let (count, own) = (self.slopes.len(), self.among(terms));
        let extras = own.len() - terms.len() * count;
        let step = DMatrix::from_iterator(count, terms.len(), (extras..own.len()).map(|at| parameters[at] - own[at]));
        let (falls, gram) =
            (&self.curvature * &step, Vec::from_iter(terms.iter().map(|term| design.gram(term[0] as usize))));
        let (mut slopes, mut distance) = (self.slopes.clone(), 0.0);
        for (predictor, slopes) in slopes.iter_mut().enumerate() {
            gram.iter().enumerate().for_each(|(term, sums)| add_scaled(slopes, -falls[(predictor, term)], sums));
            for (term, &[feature, _]) in terms.iter().enumerate() {
                distance +=
                    step[(predictor, term)] * (self.slopes[predictor][feature as usize] - slopes[feature as usize]);
            }
        }
        (distance < NEAR + step.len() as f64).then(|| (slopes, self.curvature.diagonal().as_slice().to_vec()))
    }

    /// Its parameters among those of more `terms`, and the step from there if every row had the mean curvature.
    fn step(&self, rows: &Observations, terms: &[Term], precisions: &[f64]) -> [DVector<f64>; 2] {
        let (count, at, is_logistic) = (self.slopes.len(), self.among(terms), rows.part.link == Link::Logistic);
        let (size, extras) = (terms.len() * count, at.len() - terms.len() * count);
        let gram = Vec::from_iter(terms.iter().map(|term| rows.design.gram(term[0] as usize)));
        let gram = DMatrix::from_fn(terms.len(), terms.len(), |row, other| gram[row][terms[other][0] as usize]);
        // The variational bound that touches at the intercept has a finite maximum even if the rows are separated.
        let is_first = is_logistic && self.terms.len() == 1;
        let mut matrix = if is_first { gram * bound_curvature(at[0]) } else { gram.kronecker(&self.curvature) };
        (0..size).for_each(|own| matrix[(own, own)] += precisions[extras + own]);
        let pull = DVector::from_fn(size, |own, _| {
            self.slopes[own % count][terms[own / count][0] as usize] - precisions[extras + own] * at[extras + own]
        });
        let step = cholesky(matrix).map_or_else(|| DVector::zeros(size), |factor| factor.solve(&pull));
        // A logit's step falls short by about the share of the variance that it explains (Haggstrom 1983).
        let explained = if is_logistic { step.dot(&pull) / rows.design.squares[0] } else { 0.0 };
        let stretch = (1.0 / (1.0 - explained).max(0.4)).min(4.0 / step.norm());
        [at, (step * stretch).insert_rows(0, extras, 0.0)]
    }
}

impl Design {
    /// The fit of a family's strong parents, short of all its parents. They are taken strongest first, so that each
    /// fit on the way starts the next. A measurement needs none, and rows that change have none.
    pub(super) fn foothold(
        &self,
        (child, parents): (usize, &NodeSet),
        part: usize,
        count: &impl Fn(&NodeSet) -> Option<Counts>,
    ) -> Option<Arc<Foothold>> {
        (self.has_fixed_rows() && self.parts[child][part].link != Link::Normal && !parents.is_empty()).then_some(())?;
        let (mut held, mut last) = (NodeSet::default(), None);
        loop {
            let fit = || {
                let rows =
                    [&self.rows_of((child, &held), part, count(&held).as_ref()), &self.observations(child, part)];
                Foothold::new(rows, &held, last.clone()).map(Arc::new)
            };
            let Some(own) = self.footholds.get(&(child, held.clone()), fit) else { return last };
            let others = parents.iter().filter(|&parent| !held.contains(parent));
            let (strength, next) =
                others.map(|parent| (own.strength(self, parent), parent)).max_by(|(a, _), (b, _)| a.total_cmp(b))?;
            held.insert(next);
            if strength < STRONG || held.len() == parents.len() {
                return Some(own);
            }
            last = Some(own);
        }
    }
}

/// The first expansion of a fit of main effects.
pub(super) fn first_expansion(
    rows: &Observations,
    terms: &[Term],
    foothold: Option<&Foothold>,
    precisions: &[f64],
) -> Expansion {
    let link = rows.part.link;
    if link == Link::Normal {
        return Expansion::of_measurement(rows, terms);
    }
    let null = || DVector::from_vec(link.start(&rows.part.tallies)).resize_vertically(precisions.len(), 0.0);
    let stepped = foothold.map(|own| own.step(rows, terms, precisions));
    let is_far = stepped.as_ref().is_none_or(|[_, step]| step.norm() > LONG_STEP);
    let start = stepped.map_or_else(null, |[at, step]| at + step);
    let of_draft = is_far.then(|| refined(rows, terms, &start, precisions)).flatten();
    Expansion::at(rows, &rows.columns(terms), of_draft.unwrap_or(start))
}

/// A rough fit to the draft of a long table, which begins from one to the draft's own draft.
fn refined(rows: &Observations, terms: &[Term], start: &DVector<f64>, precisions: &[f64]) -> Option<DVector<f64>> {
    let draft = rows.draft()?;
    let (columns, start) = (draft.columns(terms), refined(&draft, terms, start, precisions).unwrap_or(start.clone()));
    let fit = Expansion::at(&draft, &columns, start)
        .climb(&draft, &columns, precisions, |own| own.distance < ROUGH_TOLERANCE);
    fit.map(|fit| fit.mean)
}
