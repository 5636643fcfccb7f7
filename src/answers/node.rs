//! One variable's family: the probability of each form, and what each parent does.

use std::collections::BTreeMap;

use super::ensemble::Ensemble;
use crate::data::{Variable, VariableKind, find_variable};
use crate::error::Result;
use crate::family::{Case, Conditional, Link, Local, Schema};

const DRAWS: usize = 4000;
/// A parent or a form that is less probable is left out.
const LEAST_PROBABILITY: f64 = 0.01;
/// The most states of a category that are compared with its first.
const MOST_CONTRASTS: usize = 30;

/// What one parent does, given that it is a parent, with the others at their medians or commonest states.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Coefficient {
    /// The parent and its change, such as `age (per 1, from 40 to 60)` or `smokes=yes vs no`.
    pub term: String,
    /// What changes, such as `mean` or `log odds of yes vs no`.
    pub scale: String,
    /// The probability that it is a parent.
    pub inclusion: f64,
    /// The 50% point.
    pub median: f64,
    /// The 2.5% point.
    pub lower: f64,
    /// The 97.5% point.
    pub upper: f64,
}

/// The posterior of one variable's family.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeSummary {
    /// The variable.
    pub name: String,
    /// Each form with its probability, the most probable first.
    pub forms: Vec<(String, f64)>,
    /// In the order of the columns.
    pub coefficients: Vec<Coefficient>,
}

fn form_name(conditional: &Conditional) -> String {
    let Conditional::Regression(parts) = conditional else { return "table".into() };
    let link = match parts[0].link {
        Link::Logistic => "logistic",
        Link::Multinomial(_) => "multinomial logit",
        Link::Ordered(_) => "ordered logit",
        Link::Count => "over-dispersed Poisson",
        Link::Normal if parts.len() > 1 => "normal beside a spike",
        Link::Normal => "normal",
    };
    let (has_smooth, has_products) = (parts[0].has_smooth, parts[0].has_products);
    format!("{link}{}{}", if has_smooth { ", smooth terms" } else { "" }, if has_products { ", products" } else { "" })
}

/// What a child's distribution is measured by: each scale's name, and the states that it compares.
fn scales(child: &Variable) -> Vec<(String, usize)> {
    let states = &child.states;
    match child.kind {
        VariableKind::Count if child.whole => vec![("log rate".into(), 0)],
        _ if child.whole => vec![("mean".into(), 0)],
        _ if child.is_ordered() => {
            vec![(format!("log odds of {} or more", states[states.len() / 2]), states.len() / 2)]
        }
        _ => (1..states.len().min(MOST_CONTRASTS))
            .map(|state| (format!("log odds of {} vs {}", states[state], states[0]), state))
            .collect(),
    }
}

fn measure(local: &Local, child: &Variable, state: usize) -> f64 {
    match local {
        Local::Count { mean, .. } => mean.ln(),
        Local::Normal { .. } => local.moments(&[]).0,
        Local::States(shares) if child.is_ordered() => {
            (shares[state..].iter().sum::<f64>() / shares[..state].iter().sum::<f64>()).ln()
        }
        Local::States(shares) => (shares[state] / shares[0]).ln(),
    }
}

/// A parent's changes, as (name, from, to, the units between them).
fn changes(schema: &Schema, node: usize) -> Vec<(String, f64, f64, f64)> {
    let Variable { name, states, whole, .. } = &schema.variables[node];
    if !whole {
        return (1..states.len().min(MOST_CONTRASTS))
            .map(|state| (format!("{name}={} vs {}", states[state], states[0]), 0.0, state as f64, 1.0))
            .collect();
    }
    let [low, high] = schema.usual_contrast(node, 1);
    vec![(format!("{name} (per 1, from {} to {})", low as f32, high as f32), low, high, high - low)]
}

impl Ensemble {
    /// The forms of a variable's family, and its coefficients in the variables' own units.
    pub fn node(&self, name: &str) -> Result<NodeSummary> {
        let (node, schema, directed) = (
            find_variable(self.variables(), name).map_err(|error| error.about("node"))?,
            self.schema(),
            self.directed(),
        );
        let (child, pick, mut case) = (&schema.variables[node], directed.picker(DRAWS), Case::new(schema));
        let usual = |node: usize| schema.encodings.get(node).map_or(0.0, |encoding| encoding.quartiles[1]);
        (0..schema.variables.len()).for_each(|node| case.set(node, usual(node)));
        let (scales, changes) =
            (scales(child), Vec::from_iter((0..schema.variables.len()).map(|parent| changes(schema, parent))));
        let (mut forms, mut draws) = (BTreeMap::<String, f64>::new(), BTreeMap::<_, Vec<f64>>::new());
        for (member, mut random) in (0..DRAWS).map(pick) {
            let (conditional, (_, parents)) =
                (directed.posterior(member.families[node])?.draw(&mut random), directed.family(member.families[node]));
            *forms.entry(form_name(&conditional)).or_default() += 1.0 / DRAWS as f64;
            for parent in parents.iter() {
                for (change, &(_, from, to, units)) in changes[parent].iter().enumerate() {
                    let [before, after] = [from, to].map(|value| {
                        case.set(parent, value);
                        conditional.at(node, parents, &case)
                    });
                    for (scale, &(_, state)) in scales.iter().enumerate() {
                        let key = (schema.variables[parent].position, parent, change, scale);
                        draws
                            .entry(key)
                            .or_default()
                            .push((measure(&after, child, state) - measure(&before, child, state)) / units);
                    }
                }
                case.set(parent, usual(parent));
            }
        }
        let coefficient = |((_, parent, change, scale), mut draws): ((usize, usize, usize, usize), Vec<f64>)| {
            draws.sort_by(f64::total_cmp);
            let [lower, median, upper] = [0.025, 0.5, 0.975].map(|level| draws[(level * draws.len() as f64) as usize]);
            Coefficient {
                term: changes[parent][change].0.clone(),
                scale: scales[scale].0.clone(),
                inclusion: draws.len() as f64 / DRAWS as f64,
                median,
                lower,
                upper,
            }
        };
        let mut forms = Vec::from_iter(forms.into_iter().filter(|&(_, share)| share >= LEAST_PROBABILITY));
        forms.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let coefficients =
            draws.into_iter().map(coefficient).filter(|own| own.inclusion >= LEAST_PROBABILITY).collect();
        Ok(NodeSummary { name: child.name.clone(), forms, coefficients })
    }
}
