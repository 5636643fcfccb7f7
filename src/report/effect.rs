//! The table of an effect: each measure, crude and adjusted.

use super::figures::{probability_within, with_interval};
use super::page::Grid;
use super::results::{Quantity, Results};
use crate::data::display_order;
use crate::posterior::comparisons;
use crate::spec::Role;

impl Results {
    /// What the effect compares, if the run has one.
    pub(super) fn effect_heading(&self) -> Option<String> {
        let (run, variables) = (&self.run.posterior, &self.run.posterior.variables);
        let effect = run.spec.structure.effect.as_ref()?;
        let ((asked, _), outcome) = (effect.measures(variables), &variables[effect.outcome]);
        let subject = match (asked.role, asked.state) {
            (Role::Mean, _) => format!("the mean of {}", outcome.name),
            (_, Some(state)) => format!("the risk of {}={}", outcome.name, outcome.states[state]),
            _ => format!("each state of {}", outcome.name),
        };
        let adjusters = display_order(variables).into_iter().filter(|&node| effect.adjusters.contains(node));
        let adjusters = Vec::from_iter(adjusters.map(|node| variables[node].name.as_str())).join(", ");
        let contrast = effect.describe(variables, comparisons(effect, variables, Some(&run.schema))[0]);
        Some(format!(
            "The effect of {contrast} on {subject}, {}",
            if adjusters.is_empty() { "with no adjustment".into() } else { format!("adjusted for {adjusters}") }
        ))
    }

    /// One row for each of some quantities, with its median and its 95% interval.
    pub(super) fn answer_grid(&self, quantities: &[&Quantity]) -> Grid {
        let crude = |own: &Quantity| self.run.posterior.crude.iter().find(|crude| crude.name == own.average.name);
        let (has_crude, has_doubt) = (
            quantities.iter().any(|own| crude(own).is_some()),
            quantities.iter().any(|own| own.average.doubts_effect()),
        );
        let is_shown = [true, has_crude, true, has_doubt, has_doubt];
        let shown = |cells: [String; 5]| {
            cells.into_iter().zip(is_shown).filter_map(|(cell, is_shown)| is_shown.then_some(cell)).collect::<Vec<_>>()
        };
        let titles = [
            "Quantity",
            "Crude (95% interval)",
            if has_crude { "Adjusted (95% interval)" } else { "Median (95% interval)" },
            "P(no effect)",
            "If an effect",
        ];
        let row = |own: &&Quantity| {
            let answer = &own.average;
            let no_effect = answer.no_effect.map(|chance| probability_within(chance, answer.errors.no_effect));
            let crude = crude(own).map(|crude| with_interval([crude.estimate, crude.lower, crude.upper]));
            shown([
                own.label.clone(),
                crude.unwrap_or_default(),
                answer.brief(),
                no_effect.unwrap_or_default(),
                answer.given_effect().unwrap_or_default(),
            ])
        };
        Grid {
            rows: quantities.iter().map(row).collect(),
            ..Grid::new(shown(titles.map(str::to_owned)).iter().map(String::as_str))
        }
    }
}
