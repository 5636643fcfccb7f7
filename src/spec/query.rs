//! The query language: `P(y=a, w>=2 | x=c, do(z=d))` or `E(y | x=c)`, and the difference or ratio of two of them.

use crate::data::Variable;
use crate::error::Result;
use crate::math::bits;

/// The most rows in the table that a query with bare variables stands for.
const MOST_ROWS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Outcome,
    /// The variable whose mean is wanted.
    Mean,
    Seen,
    Set,
}

/// A variable's part in a probability. Without a state or a test, it ranges over all its states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Event {
    pub role: Role,
    pub node: usize,
    pub state: Option<usize>,
    /// A comparison with a value, or with the number of a state.
    pub test: Option<Test>,
    /// Several states, with a bit for each.
    pub among: Option<u128>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Equal,
    AtLeast,
    Above,
}

pub(super) type Test = (Relation, f64);

impl Event {
    pub(super) fn is_bare(&self) -> bool {
        self.state.is_none() && self.test.is_none() && self.among.is_none() && self.role != Role::Mean
    }

    /// A variable at one of its values, or at the number of a state.
    pub fn at(role: Role, node: usize, variable: &Variable, value: f64) -> Self {
        let (state, test) =
            if variable.whole { (None, Some((Relation::Equal, value))) } else { (Some(value as usize), None) };
        Self { role, node, state, test, among: None }
    }

    pub fn bare(role: Role, node: usize) -> Self {
        Self { role, node, state: None, test: None, among: None }
    }

    pub fn is_asked(&self) -> bool {
        matches!(self.role, Role::Outcome | Role::Mean)
    }

    /// Its values, from the first up to but not including the second.
    pub fn range(&self, variable: &Variable) -> [f64; 2] {
        let cut =
            |place: Option<usize>, end: f64| place.and_then(|place| variable.cuts.get(place).copied()).unwrap_or(end);
        match (self.state, self.test) {
            (Some(bin), _) if variable.whole => {
                [cut(bin.checked_sub(1), f64::NEG_INFINITY), cut(Some(bin), f64::INFINITY)]
            }
            (Some(state), _) => [state as f64, state as f64 + 1.0],
            (_, Some((relation, value))) => relation.range(value),
            _ => [f64::NEG_INFINITY, f64::INFINITY],
        }
    }
}

impl Relation {
    pub(super) fn range(self, value: f64) -> [f64; 2] {
        match self {
            Self::Below => [f64::NEG_INFINITY, value],
            Self::AtMost => [f64::NEG_INFINITY, value.next_up()],
            Self::Equal => [value, value.next_up()],
            Self::AtLeast => [value, f64::INFINITY],
            Self::Above => [value.next_up(), f64::INFINITY],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Contrast {
    Difference,
    Ratio,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Query {
    /// One probability, or the two that `contrast` compares.
    pub(crate) terms: Vec<Vec<Event>>,
    pub(crate) contrast: Option<Contrast>,
    /// For each term, whether it is the odds and not the probability.
    pub(crate) are_odds: [bool; 2],
}

impl Query {
    /// A note with the bins written out, if the query gives a state to any measurement.
    pub(crate) fn note_on_bins(&self, variables: &[Variable]) -> Option<String> {
        self.terms
            .iter()
            .flatten()
            .any(|event| event.state.is_some() && !variables[event.node].cuts.is_empty())
            .then(|| format!("A measurement stands for its bin, so this is {}.", self.text(variables)))
    }

    /// Whether it holds a mean, a range or a measurement's value, which tables of states cannot give directly.
    pub(crate) fn goes_beyond_states(&self) -> bool {
        self.terms
            .iter()
            .flatten()
            .any(|event| event.test.is_some() || event.among.is_some() || event.role == Role::Mean)
    }

    /// The quantity, from the probability or the mean of each term.
    pub(crate) fn value(&self, of_term: impl Fn(usize) -> f64) -> f64 {
        let term =
            |term: usize| if self.are_odds[term] { of_term(term) / (1.0 - of_term(term)) } else { of_term(term) };
        match self.contrast {
            None => term(0),
            Some(Contrast::Difference) => term(0) - term(1),
            Some(Contrast::Ratio) => term(0) / term(1),
        }
    }

    /// Its value if its two terms have the same answer in every network.
    pub(crate) fn no_effect(&self) -> Option<f64> {
        self.contrast
            .filter(|_| self.are_odds[0] == self.are_odds[1])
            .map(|contrast| f64::from(contrast == Contrast::Ratio))
    }

    pub(crate) fn has_odds(&self) -> bool {
        self.are_odds.contains(&true)
    }

    /// The variables that have no state here, with the states that a `row` of the table gives them.
    pub(crate) fn strata(&self, row: &Self, variables: &[Variable]) -> Vec<(String, String)> {
        let mut strata = Vec::new();
        for (_, event) in self.terms.iter().flatten().zip(row.terms.iter().flatten()).filter(|(own, _)| own.is_bare()) {
            let variable = &variables[event.node];
            let pair = (variable.name.clone(), variable.states[event.state.unwrap_or(0)].clone());
            strata.extend((!strata.contains(&pair)).then_some(pair));
        }
        strata
    }

    /// The least and the most that it can be.
    pub(crate) fn bounds(&self) -> (f64, f64) {
        match self.contrast {
            _ if self.terms.iter().any(|events| events[0].role == Role::Mean) => (f64::MIN, f64::MAX),
            Some(Contrast::Difference) if self.has_odds() => (f64::MIN, f64::MAX),
            None if self.has_odds() => (0.0, f64::MAX),
            None => (0.0, 1.0),
            Some(Contrast::Difference) => (-1.0, 1.0),
            Some(Contrast::Ratio) => (0.0, f64::MAX),
        }
    }

    pub(crate) fn is_causal(&self) -> bool {
        self.terms.iter().flatten().any(|event| event.role == Role::Set)
    }

    pub(crate) fn is_table(&self) -> bool {
        self.terms.iter().flatten().any(Event::is_bare)
    }

    /// One query for each combination of the bare variables' states, outcomes changing fastest.
    pub(crate) fn rows(&self, variables: &[Variable]) -> Result<Vec<Self>> {
        let mut bare: Vec<Event> = self.terms.iter().flatten().copied().filter(Event::is_bare).collect();
        bare.sort_by_key(|event| event.role == Role::Outcome);
        let mut rows = vec![self.clone()];
        for (index, Event { node, .. }) in bare.iter().copied().enumerate() {
            if bare[..index].iter().any(|earlier| earlier.node == node) {
                continue;
            } else if rows.len() * variables[node].states.len() > MOST_ROWS {
                bail!(TooLarge, "the query's table has more than {MOST_ROWS} rows; give some of its variables a state");
            }
            let with_state = |(mut row, state): (Self, usize)| {
                row.terms
                    .iter_mut()
                    .flatten()
                    .filter(|event| event.node == node && event.is_bare())
                    .for_each(|event| event.state = Some(state));
                row
            };
            rows = rows
                .iter()
                .flat_map(|row| std::iter::repeat(row.clone()).zip(0..variables[node].states.len()))
                .map(with_state)
                .collect();
        }
        Ok(rows)
    }

    pub(crate) fn text(&self, variables: &[Variable]) -> String {
        let event = |event: &Event| {
            let variable = &variables[event.node];
            let label = |value: f64| variable.label(value);
            let text = variable.name.clone()
                + &match (event.state, event.test) {
                    (Some(state), _) => format!("={}", variable.states[state]),
                    (_, Some((relation, value))) => {
                        ["<", "<=", "=", ">=", ">"][relation as usize].to_owned() + &label(value)
                    }
                    _ => event.among.map_or(String::new(), |among| {
                        format!(" in ({})", Vec::from_iter(bits(among).map(|state| label(state as f64))).join(", "))
                    }),
                };
            if event.role == Role::Set { format!("do({text})") } else { text }
        };
        let term = |(events, is_odds): (&Vec<Event>, bool)| {
            let (outcomes, given) = events.split_at(events.partition_point(Event::is_asked));
            let sides = [outcomes, given]
                .into_iter()
                .filter(|side| !side.is_empty())
                .map(|side| side.iter().map(event).collect::<Vec<_>>().join(", "));
            format!(
                "{}({})",
                if outcomes[0].role == Role::Mean {
                    "E"
                } else if is_odds {
                    "odds"
                } else {
                    "P"
                },
                sides.collect::<Vec<_>>().join(" | ")
            )
        };
        self.terms
            .iter()
            .zip(self.are_odds)
            .map(term)
            .collect::<Vec<_>>()
            .join(if self.contrast == Some(Contrast::Ratio) { " / " } else { " - " })
    }
}

/// A quantity to report for each model and averaged.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedQuantity {
    /// What to call it.
    pub name: String,
    /// A query, such as `P(downs=yes)`.
    pub query: String,
    /// A factor for every figure, such as 1000 for a rate per thousand.
    pub scale: f64,
}

impl From<&str> for NamedQuantity {
    fn from(query: &str) -> Self {
        Self { name: query.trim().into(), query: query.into(), scale: 1.0 }
    }
}
