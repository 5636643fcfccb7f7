//! The query language: `P(y=a, w>=2 | x=c, do(z=d))` or `E(y | x=c)`, and the difference or ratio of two of them.

use super::lexer::Lexer;
use crate::data::{Variable, VariableKind, find_variable, format_number, parse_number};
use crate::error::{Error, Result};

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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Relation {
    Below,
    AtMost,
    Equal,
    AtLeast,
    Above,
}

type Test = (Relation, f64);

impl Event {
    fn is_bare(&self) -> bool {
        self.state.is_none() && self.test.is_none() && self.role != Role::Mean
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
    fn range(self, value: f64) -> [f64; 2] {
        match self {
            Self::Below => [f64::NEG_INFINITY, value],
            Self::AtMost => [f64::NEG_INFINITY, value.next_up()],
            Self::Equal => [value, value.next_up()],
            Self::AtLeast => [value, f64::INFINITY],
            Self::Above => [value.next_up(), f64::INFINITY],
        }
    }
}

/// The state that a comparison picks out, or else its test.
fn compared(variable: &Variable, relation: Relation, label: &str) -> Result<(Option<usize>, Option<Test>)> {
    let (name, value, count) = (&variable.name, parse_number(label), variable.states.len());
    let is_upper = matches!(relation, Relation::AtLeast | Relation::Above);
    let bound = |value: f64| relation.range(value)[usize::from(!is_upper)];
    let split = match (value, variable.numbers().filter(|numbers| numbers.is_sorted())) {
        (Some(value), _) if variable.whole => return Ok((None, Some((relation, value)))),
        (None, _) if variable.whole && (relation != Relation::Equal || variable.state(label).is_err()) => {
            bail!(Query, "'{name}' takes a number, not '{label}'")
        }
        _ if relation == Relation::Equal => return Ok((Some(variable.state(label)?), None)),
        (Some(value), _) if variable.is_binned() => {
            let error = || {
                fault!(
                    Query,
                    "'{name}' is in bins, so it can be compared only by < or >= with one of their ends, {:?}",
                    variable.cuts
                )
            };
            1 + variable
                .cuts
                .iter()
                .position(|&cut| cut == bound(value))
                .ok_or_else(|| error().remedy("bins", "when learning, to cut it elsewhere"))?
        }
        (Some(value), Some(numbers)) => numbers.partition_point(|&number| number < bound(value)),
        _ if variable.kind == VariableKind::Category => {
            return Err(
                fault!(Query, "the states of '{name}' have no order").remedy("type", "when learning, to give them one")
            );
        }
        _ => bound(variable.state(label)? as f64).ceil() as usize,
    };
    match if is_upper { split..count } else { 0..split } {
        states if states.is_empty() => bail!(Query, "no state of '{name}' meets its comparison with '{label}'"),
        states if states.len() == 1 => Ok((Some(states.start), None)),
        states if is_upper => Ok((None, Some((Relation::AtLeast, states.start as f64)))),
        states => Ok((None, Some((Relation::AtMost, states.end as f64 - 1.0)))),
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
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    variables: &'a [Variable],
}

impl<'a> Parser<'a> {
    fn eat(&mut self, marks: &[&str]) -> bool {
        self.lexer.eat(marks).is_some()
    }

    fn expect(&mut self, marks: &[&str]) -> Result<()> {
        if self.eat(marks) { Ok(()) } else { Err(self.stuck(&format!("'{}'", marks[0]))) }
    }

    fn stuck(&self, wanted: &str) -> Error {
        let place = if self.lexer.is_done() { "at the end".into() } else { format!("at '{}'", self.lexer.rest.trim()) };
        fault!(Query, "expected {wanted} {place}; a query looks like 'P(y=yes | x=1, do(z=no))'")
    }

    fn word(&mut self, known: impl Iterator<Item = &'a String>, ends: &[&str]) -> Result<&'a str> {
        self.lexer.word(known, ends).ok_or_else(|| self.stuck("a name"))
    }

    fn event(&mut self, role: Role) -> Result<Event> {
        let name = self.word(
            self.variables.iter().map(|variable| &variable.name),
            &["=", "<", ">", "≤", "≥", ",", "&", "|", ")"],
        )?;
        let node = find_variable(self.variables, name)?;
        let (variable, name) = (&self.variables[node], &self.variables[node].name);
        let marks: [(&[&str], _); 5] = [
            (&["==", "="], Relation::Equal),
            (&["<=", "≤"], Relation::AtMost),
            (&[">=", "≥"], Relation::AtLeast),
            (&["<"], Relation::Below),
            (&[">"], Relation::Above),
        ];
        let relation = marks.into_iter().find(|(marks, _)| role != Role::Mean && self.eat(marks));
        let read =
            |(_, relation)| compared(variable, relation, self.word(variable.states.iter(), &[",", "&", "|", ")"])?);
        let (state, test) = relation.map(read).transpose()?.unwrap_or_default();
        let is_one_value = test.map_or(!variable.whole, |(relation, _)| relation == Relation::Equal);
        if role == Role::Set && !is_one_value {
            bail!(Query, "do() sets '{name}' to one value; write it as '{name}=value'");
        } else if role == Role::Mean && !variable.whole && variable.numbers().is_none() {
            bail!(Query, "'{name}' has no mean, as its states are not numbers; ask for P({name})");
        }
        Ok(Event { role, node, state, test })
    }

    fn events(&mut self, role: Role, events: &mut Vec<Event>) -> Result<()> {
        loop {
            if role == Role::Seen && self.eat(&["do(", "do (", "Do(", "DO("]) {
                self.events(Role::Set, events)?;
                self.expect(&[")"])?;
            } else {
                let event = self.event(role)?;
                let is_open = |event: &Event| event.test.is_some_and(|(relation, _)| relation != Relation::Equal);
                let makes_range = |other: &Event| {
                    other.role == role && (is_open(other) || is_open(&event)) && !other.is_bare() && !event.is_bare()
                };
                if events.iter().any(|other| other.node == event.node && !makes_range(other)) {
                    bail!(Query, "'{}' appears twice in one probability; keep one", self.variables[event.node].name);
                }
                events.push(event);
            }
            if !self.eat(&[",", "&&", "&"]) {
                return Ok(());
            }
        }
    }

    fn probability(&mut self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        if self.eat(&["E(", "e(", "E ("]) {
            events.push(self.event(Role::Mean)?);
        } else {
            self.expect(&["P(", "p(", "P (", "Pr("])?;
            self.events(Role::Outcome, &mut events)?;
        }
        if self.eat(&["|"]) {
            self.events(Role::Seen, &mut events)?;
        }
        self.expect(&[")"]).map(|()| events)
    }
}

impl Query {
    pub(crate) fn parse(text: &str, variables: &[Variable]) -> Result<Self> {
        let mut parser = Parser { lexer: Lexer { rest: text }, variables };
        let mut read = || {
            let mut terms = vec![parser.probability()?];
            let contrast = if parser.eat(&["-", "−", "–"]) {
                Some(Contrast::Difference)
            } else {
                parser.eat(&["/"]).then_some(Contrast::Ratio)
            };
            if contrast.is_some() {
                terms.push(parser.probability()?);
            }
            if parser.lexer.is_done() {
                Ok(Self { terms, contrast })
            } else {
                Err(parser.stuck(if contrast.is_some() { "the end" } else { "'-', '/' or the end" }))
            }
        };
        read().map_err(|error| error.at(format!("query '{text}'")))
    }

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
        self.terms.iter().flatten().any(|event| event.test.is_some() || event.role == Role::Mean)
    }

    /// The least and the most that it can be.
    pub(crate) fn bounds(&self) -> (f64, f64) {
        match self.contrast {
            _ if self.terms.iter().any(|events| events[0].role == Role::Mean) => (f64::MIN, f64::MAX),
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
            let label = |value: f64| {
                if variable.whole { format_number(value) } else { variable.states[value as usize].clone() }
            };
            let text = variable.name.clone()
                + &match (event.state, event.test) {
                    (Some(state), _) => format!("={}", variable.states[state]),
                    (_, Some((relation, value))) => {
                        ["<", "<=", "=", ">=", ">"][relation as usize].to_owned() + &label(value)
                    }
                    _ => String::new(),
                };
            if event.role == Role::Set { format!("do({text})") } else { text }
        };
        let term = |events: &Vec<Event>| {
            let (outcomes, given) = events.split_at(events.partition_point(Event::is_asked));
            let sides = [outcomes, given]
                .into_iter()
                .filter(|side| !side.is_empty())
                .map(|side| side.iter().map(event).collect::<Vec<_>>().join(", "));
            format!(
                "{}({})",
                if outcomes[0].role == Role::Mean { "E" } else { "P" },
                sides.collect::<Vec<_>>().join(" | ")
            )
        };
        self.terms.iter().map(term).collect::<Vec<_>>().join(if self.contrast == Some(Contrast::Ratio) {
            " / "
        } else {
            " - "
        })
    }
}
