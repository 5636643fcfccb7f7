//! The commonest analysis: the effect of one exposure on one outcome, adjusted for named variables.

use super::knowledge::{Effect, directed_arcs, listed};
use super::query::{Contrast, Event, NamedQuantity, Query, Role};
use crate::data::{Variable, VariableKind, parse_number};
use crate::error::{Error, Result, require};
use crate::graph::NodeSet;

/// The most states of an exposure that are each compared with its first by default.
const MOST_COMPARED: usize = 8;

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Measure {
    Difference,
    Ratio,
    OddsRatio,
}

#[derive(Clone)]
pub(crate) struct ResolvedEffect {
    pub exposure: usize,
    pub outcome: usize,
    pub adjusters: NodeSet,
    by: NodeSet,
    /// The values compared, as (from, to), if they were given.
    levels: Option<[f64; 2]>,
}

/// Whether an effect on this variable is one on its mean, and not on its states' probabilities.
pub(crate) fn has_mean(variable: &Variable) -> bool {
    variable.whole || (variable.is_ordered() && variable.numbers().is_some())
}

/// The effect of changing an exposure from the first of its `levels` to the second, within the states of those `by`.
pub(crate) fn contrast_of(
    variables: &[Variable],
    asked: Event,
    exposure: usize,
    levels: [f64; 2],
    by: &[usize],
    measure: Measure,
) -> Query {
    let term = |level: f64| {
        [asked, Event::at(Role::Set, exposure, &variables[exposure], level)]
            .into_iter()
            .chain(by.iter().map(|&node| Event::bare(Role::Seen, node)))
            .collect()
    };
    let contrast = if measure == Measure::Difference { Contrast::Difference } else { Contrast::Ratio };
    Query {
        terms: vec![term(levels[1]), term(levels[0])],
        contrast: Some(contrast),
        are_odds: [measure == Measure::OddsRatio; 2],
    }
}

impl Effect {
    pub(crate) fn resolve(&self, variables: &[Variable]) -> Result<ResolvedEffect> {
        require(!self.arc.is_empty(), "effect", "must say which effect is to be adjusted, as 'x->y'")?;
        let &[(exposure, outcome)] = &directed_arcs(&self.arc, variables).map_err(|error| error.about("effect"))?[..]
        else {
            return Err(fault!(Settings, "must be one arc, as 'x->y'").about("effect"));
        };
        let named = |texts: &[String], setting: &'static str| {
            let nodes = texts
                .iter()
                .map(|text| listed(text, variables))
                .collect::<Result<Vec<_>>>()
                .map_err(|error| error.about(setting))?
                .concat();
            match nodes.iter().find(|&&node| node == exposure || node == outcome) {
                Some(&node) => {
                    Err(fault!(Settings, "'{}' is the exposure or the outcome; leave it out", variables[node].name)
                        .about(setting))
                }
                None => Ok(NodeSet::from_iter(nodes)),
            }
        };
        let (by, own) = (named(&self.by, "by")?, &variables[exposure]);
        if let Some(variable) = [own, &variables[outcome]].into_iter().find(|variable| variable.states.len() < 2) {
            return Err(fault!(Settings, "'{}' has only one value", variable.name).about("effect"));
        }
        let level = |label: &str| match own.whole {
            true => parse_number(label.trim())
                .ok_or_else(|| fault!(Settings, "'{}' takes a number, not '{label}'", own.name)),
            false => own.state(label.trim()).map(|state| state as f64),
        };
        let levels = |text: &String| {
            let (to, from) = text
                .split_once(" vs ")
                .ok_or_else(|| fault!(Settings, "must be two values of the exposure, as 'high vs low'"))?;
            Ok::<_, Error>([level(from)?, level(to)?])
        };
        let levels = self.contrast.as_ref().map(levels).transpose().map_err(|error| error.about("contrast"))?;
        require(levels.is_none_or(|[from, to]| from != to), "contrast", "must be two different values")?;
        Ok(ResolvedEffect { exposure, outcome, adjusters: named(&self.adjust, "adjust")?.union(&by), by, levels })
    }
}

impl ResolvedEffect {
    pub fn members(&self) -> NodeSet {
        self.adjusters.toggled(self.exposure).toggled(self.outcome)
    }

    /// The pairs of values to compare. `usual` gives the default one for a state.
    pub fn comparisons(&self, variables: &[Variable], usual: impl Fn(usize) -> [f64; 2]) -> Vec<[f64; 2]> {
        let own = &variables[self.exposure];
        match self.levels {
            Some(levels) => vec![levels],
            None if own.whole || own.states.len() > MOST_COMPARED => vec![usual(own.states.len() - 1)],
            None => (1..own.states.len()).map(usual).collect(),
        }
    }

    /// What is asked of the outcome, and the measures that suit it.
    pub fn measures(&self, variables: &[Variable]) -> (Event, &'static [Measure]) {
        let (node, own) = (self.outcome, &variables[self.outcome]);
        match own.states.len() {
            _ if own.whole && own.kind == VariableKind::Count => {
                (Event::bare(Role::Mean, node), &[Measure::Difference, Measure::Ratio])
            }
            _ if has_mean(own) => (Event::bare(Role::Mean, node), &[Measure::Difference]),
            2 => (Event::at(Role::Outcome, node, own, 1.0), &[Measure::Difference, Measure::Ratio, Measure::OddsRatio]),
            _ => (Event::bare(Role::Outcome, node), &[Measure::Difference]),
        }
    }

    /// As `x=high vs low`.
    pub fn describe(&self, variables: &[Variable], levels: [f64; 2]) -> String {
        let [from, to] = levels.map(|level| variables[self.exposure].label(level));
        format!("{}={to} vs {from}", variables[self.exposure].name)
    }

    /// The name of a measure for the comparison at this `place`. The first has the plain names.
    pub fn name(&self, variables: &[Variable], measure: Measure, place: usize, levels: [f64; 2]) -> String {
        let plain: &str = measure.into();
        if place == 0 { plain.into() } else { format!("{plain} ({})", self.describe(variables, levels)) }
    }

    pub fn quantities(&self, variables: &[Variable], comparisons: &[[f64; 2]]) -> Vec<NamedQuantity> {
        let ((asked, measures), mut quantities) = (self.measures(variables), Vec::new());
        for by in [None].into_iter().chain(self.by.iter().map(Some)) {
            for ((place, &levels), &measure) in
                comparisons.iter().enumerate().flat_map(|own| measures.iter().map(move |measure| (own, measure)))
            {
                let name = self.name(variables, measure, place, levels)
                    + &by.map(|node| format!(" by {}", variables[node].name)).unwrap_or_default();
                quantities.push(NamedQuantity {
                    name,
                    query: contrast_of(variables, asked, self.exposure, levels, by.as_slice(), measure).text(variables),
                    scale: 1.0,
                });
            }
        }
        quantities
    }
}
