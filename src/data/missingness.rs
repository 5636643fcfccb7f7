//! What to tell a user about a table's gaps: the assumption, and any column in which it is in doubt.

use statrs::function::gamma::ln_gamma;

use super::dataset::Dataset;
use super::gap::MISSING;
use super::rows::Rows;
use super::variable::display_order;
use crate::error::Setting;

/// A column is named if another explains this share of the entropy of its being missing, and gains this many nats.
const LEAST_EXPLAINED: f64 = 0.25;
const LEAST_GAIN: f64 = 12.0;
/// The rows times the pairs of columns that are looked at.
const MOST_WORK: usize = 50_000_000;
const MOST_NAMED: usize = 3;

/// The log evidence of rows with and without a gap, under Jeffreys' prior.
fn log_evidence([with, without]: [f64; 2]) -> f64 {
    ln_gamma(with + 0.5) + ln_gamma(without + 0.5) - ln_gamma(with + without + 1.0) - std::f64::consts::PI.ln()
}

/// The share of the entropy of a column's being missing that the observed values of an `other` explain, if it is clear.
fn explained(rows: &Rows, node: usize, other: usize) -> Option<f64> {
    let (mut groups, mut all) = (vec![[0.0; 2]; rows.arities[other]], [0.0; 2]);
    for ((&own, &state), &weight) in rows.columns[node].iter().zip(&rows.columns[other]).zip(&rows.weights) {
        if let Some(group) = groups.get_mut(usize::from(state)) {
            [group, &mut all].into_iter().for_each(|counts| counts[usize::from(own != MISSING)] += weight as f64);
        }
    }
    let gain = groups.into_iter().map(log_evidence).sum::<f64>() - log_evidence(all);
    Some(-gain / log_evidence(all)).filter(|&share| share > LEAST_EXPLAINED && gain > LEAST_GAIN)
}

pub(super) fn notes_on_gaps(data: &Dataset) -> Vec<String> {
    let (variables, order) = (&data.variables, display_order(&data.variables));
    let gapped =
        Vec::from_iter(order.iter().copied().filter(|&node| !variables[node].latent && data.rows.missing_in(node) > 0));
    if gapped.is_empty() {
        return Vec::new();
    }
    let most = (MOST_WORK / gapped.len() / order.len()).max(100);
    let rows = if data.rows.len() > most { &data.rows.sample(most) } else { &*data.rows };
    let note = |&node: &usize| {
        let ties = order
            .iter()
            .filter(|&&other| other != node)
            .filter_map(|&other| Some((explained(rows, node, other)?, other)));
        let (_, other) = ties.max_by(|(a, _), (b, _)| a.total_cmp(b))?;
        let (name, other) = (&variables[node].name, &variables[other].name);
        let mend = format!("; if a blank means something, {} '{name}' makes it a state", Setting("blank_as_state"));
        let mend = if variables[node].cuts.is_empty() { &mend } else { "" };
        Some(format!("Whether '{name}' is missing is strongly tied to '{other}'{mend}."))
    };
    let assumption =
        "Gaps are taken as missing at random: given the observed cells, a gap says nothing of its own value.";
    [assumption.into()].into_iter().chain(gapped.iter().filter_map(note).take(MOST_NAMED)).collect()
}
