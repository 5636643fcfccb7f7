//! Fits a regression again and again while some of its rows change. Its forms are chosen once, and the rows that
//! stay are read once, as a quadratic around that first fit.

use super::design::Design;
use super::earlier::Earlier;
use super::fit::RegressionFit;
use super::form_fit::FormFit;
use super::laplace::Expansion;
use super::terms::{Link, Shrinkage, Term, Terms};
use crate::family::table::Counts;
use crate::graph::NodeSet;

/// A form with a smaller share of the first fit is left out.
const LEAST_SHARE: f64 = 0.003;
/// One Newton step serves while its squared length is below this many for each row, and this many more.
const REACH: (f64, f64) = (0.01, 0.3);

/// The forms that share some terms, each with its log prior.
struct TermSet {
    terms: Vec<Term>,
    forms: Vec<(Shrinkage, f64)>,
    earlier: Earlier,
}

pub(crate) struct RegressionAnchor {
    terms: Terms,
    sets: Vec<TermSet>,
    rows: f64,
}

impl Design {
    /// Keeps the forms of these `fits`, with what this design's rows say of them.
    pub fn anchors(
        &self,
        family: (usize, &NodeSet),
        counts: Option<&Counts>,
        fits: &[RegressionFit],
    ) -> Vec<RegressionAnchor> {
        let anchor = |(part, fit): (usize, &RegressionFit)| {
            let (rows, mut sets) = (self.rows_of(family, part, counts), Vec::<TermSet>::new());
            let mut kept = Vec::from_iter(fit.forms.iter().zip(fit.shares()).filter(|&(_, share)| share > LEAST_SHARE));
            kept.sort_by(|(_, a), (_, b)| b.total_cmp(a));
            for (FormFit { form, log_prior, posterior }, _) in kept {
                let (terms, form) = (fit.terms.of(form), (form.clone(), *log_prior));
                if let Some(set) = sets.iter_mut().find(|set| set.terms == terms) {
                    set.forms.push(form);
                } else {
                    let earlier = Expansion::of(&rows, &terms, &posterior.mean).into_earlier(rows.part.log_jacobian);
                    sets.push(TermSet { terms, forms: vec![form], earlier });
                }
            }
            RegressionAnchor { terms: fit.terms.clone(), sets, rows: self.squares[0] }
        };
        fits.iter().enumerate().map(anchor).collect()
    }

    /// The fits to the `anchors`' rows and this design's together.
    pub fn refit(
        &self,
        family: (usize, &NodeSet),
        counts: Option<&Counts>,
        anchors: &[RegressionAnchor],
    ) -> Vec<RegressionFit> {
        let refit = |(part, anchor): (usize, &RegressionAnchor)| {
            let (reach, mut fitted) = (REACH.0 * (anchor.rows + self.squares[0]) + REACH.1, Vec::new());
            let mut rows = self.rows_of(family, part, counts);
            for TermSet { terms, forms, earlier } in &anchor.sets {
                rows.earlier = Some(earlier);
                let mut expansion = Expansion::of(&rows, terms, &earlier.at);
                for (form, log_prior) in forms {
                    let precisions = anchor.terms.precisions(form);
                    let posterior = match anchor.terms.link {
                        Link::Normal => expansion.solve_measurement(&rows, &precisions),
                        _ => expansion.solve(&precisions).filter(|own| own.distance < reach).or_else(|| {
                            expansion.climb(&rows, &rows.columns(terms), &precisions, |own| own.distance < reach)
                        }),
                    };
                    fitted.extend(posterior.map(|posterior| FormFit {
                        form: form.clone(),
                        log_prior: *log_prior,
                        posterior,
                    }));
                }
            }
            RegressionFit { terms: anchor.terms.clone(), forms: fitted, foothold: None }
        };
        anchors.iter().enumerate().map(refit).collect()
    }
}
