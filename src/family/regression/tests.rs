//! Each form's evidence against importance sampling of a likelihood that is written out again here.

use nalgebra::DVector;
use rand::RngExt;
use rand_distr::{Distribution as _, Poisson, StandardNormal};
use statrs::function::gamma::ln_gamma;

use super::design::Design;
use super::encoding::Encoding;
use super::form_fit::FormFit;
use super::laplace::Noise;
use super::links::gamma_shape;
use super::multinomial::loading;
use super::observations::{Observations, sliced};
use super::ordered::threshold_steps;
use super::terms::{Link, Schema, Term, Terms};
use crate::data::{Cases, Measured, Variable, VariableKind};
use crate::graph::NodeSet;
use crate::math::{log_sum_exp, logistic, stream};

const ROWS: usize = 200;
const DRAWS: usize = 3000;
/// The proposal's spread, over the posterior's.
const WIDENING: f64 = 1.1;

/// A measurement, a two-state variable, and a child of them.
fn design(link: Link) -> Design {
    let (mut random, mut cases) = (stream(1, "evidence", 0), Cases::default());
    for _ in 0..ROWS {
        let (x, w, noise): (f64, f64, f64) =
            (random.sample(StandardNormal), random.random::<bool>().into(), random.sample(StandardNormal));
        let level = 0.7 * x + 0.3 * x * x - 0.6 * w + noise;
        let y = match link {
            Link::Normal => level,
            Link::Count => Poisson::new((0.5 * level).exp()).unwrap().sample(&mut random),
            Link::Logistic => (level > 0.0).into(),
            _ => f64::from(level > -0.5) + f64::from(level > 0.6),
        };
        cases.push(&Measured { values: vec![x, w, y], exposures: vec![None; 3] }, 1);
    }
    let whole = |name: &str, kind| Variable { whole: true, kind, ..Variable::binned(name, vec![0.5]) };
    let child = match link {
        Link::Normal => whole("y", VariableKind::Measurement),
        Link::Count => whole("y", VariableKind::Count),
        Link::Logistic => Variable::new("y", ["a", "b"]),
        Link::Multinomial(_) => Variable::new("y", ["a", "b", "c"]),
        Link::Ordered(_) => Variable { kind: VariableKind::Ordinal, ..Variable::new("y", ["a", "b", "c"]) },
    };
    let variables = [whole("x", VariableKind::Measurement), Variable::new("w", ["a", "b"]), child];
    Design::new(Schema::new(&variables, &Encoding::all(&variables, &cases, 1, false)).into(), &cases, 1).unwrap()
}

fn log_normal(value: f64, sd: f64) -> f64 {
    -0.5 * (value / sd).powi(2) - (sd * std::f64::consts::TAU.sqrt()).ln()
}

fn log_likelihood(rows: &Observations, terms: &[Term], parameters: &[f64], sd: f64) -> f64 {
    let (link, values, offsets) = (rows.part.link, &rows.values, &rows.part.offsets);
    let (extras, coefficients) = parameters.split_at(link.extras().len());
    let predictors = rows.predictors(&sliced(&rows.columns(terms), 0..ROWS), coefficients, ROWS);
    let of_row = |(row, &y): (usize, &f64)| {
        let eta = predictors[0][row];
        match link {
            Link::Normal => log_normal(y - eta, sd),
            Link::Logistic => y * eta - eta.exp().ln_1p(),
            Link::Multinomial(_) => {
                let logits = [0, 1, 2].map(|state| loading(state, 0) * eta + loading(state, 1) * predictors[1][row]);
                logits[y as usize] - log_sum_exp(logits.into_iter())
            }
            Link::Ordered(_) => {
                let steps = threshold_steps(extras);
                let below = [0.0, logistic(steps[0] - eta), logistic(steps[0] + steps[1] - eta), 1.0];
                (below[y as usize + 1] - below[y as usize]).ln()
            }
            Link::Count => {
                let (mean, shape) = ((eta + offsets[row]).exp(), gamma_shape(extras[0]));
                ln_gamma(y + shape) - ln_gamma(shape) - ln_gamma(y + 1.0)
                    + shape * (shape / (shape + mean)).ln()
                    + y * (mean / (shape + mean)).ln()
            }
        }
    };
    values.iter().enumerate().map(of_row).sum::<f64>() + rows.part.log_jacobian
}

fn integrate(rows: &Observations, terms: &Terms, FormFit { form, posterior, .. }: &FormFit) -> f64 {
    let (mut random, precisions, own) = (stream(2, "evidence", 0), terms.precisions(form), terms.of(form));
    let draw = |_| {
        // Under the prior 1/σ², the log of the variance is uniform.
        let (sd, log_noise) = posterior.noise.map_or((1.0, 0.0), |Noise { shape, rate }| {
            let step = WIDENING / shape.sqrt() * random.sample::<f64, _>(StandardNormal);
            ((rate / shape * step.exp()).sqrt(), log_normal(step, WIDENING / shape.sqrt()))
        });
        let shocks = DVector::from_fn(precisions.len(), |_, _| WIDENING * sd * random.sample::<f64, _>(StandardNormal));
        let at = &posterior.mean + posterior.precision.l().tr_solve_lower_triangular(&shocks).unwrap();
        let log_proposal = shocks.iter().map(|&shock| log_normal(shock, WIDENING * sd)).sum::<f64>()
            + 0.5 * posterior.precision.ln_determinant();
        let log_prior: f64 = at
            .iter()
            .zip(&precisions)
            .filter(|(_, own)| **own > 0.0)
            .map(|(&value, own)| log_normal(value, sd / own.sqrt()))
            .sum();
        log_likelihood(rows, &own, at.as_slice(), sd) + log_prior - log_proposal - log_noise
    };
    log_sum_exp(Vec::from_iter((0..DRAWS).map(draw)).into_iter()) - (DRAWS as f64).ln()
}

#[test]
fn each_forms_evidence_matches_its_integral() {
    for link in [Link::Normal, Link::Logistic, Link::Multinomial(3), Link::Ordered(3), Link::Count] {
        let design = design(link);
        let (rows, mut checked) = (design.observations(2, 0), 0);
        for parents in [&[0][..], &[1], &[0, 1]] {
            let fit = design.fit((2, &NodeSet::unchecked(parents)), None, |_| None, f64::NEG_INFINITY).remove(0);
            for (form, _) in fit.forms.iter().zip(fit.shares()).filter(|&(_, share)| share > 0.05) {
                let (found, wanted) = (form.posterior.log_evidence, integrate(&rows, &fit.terms, form));

                assert!(
                    (found - wanted).abs() < 0.1,
                    "{link:?} on {parents:?}, {:?}: {found} against {wanted}",
                    form.form
                );
                checked += 1;
            }
        }
        assert!(checked >= 3 && rows.part.link == link);
    }
}
