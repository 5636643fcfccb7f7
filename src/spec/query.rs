//! The query language: `P(y=a, w=b | x=c, do(z=d))`, and the difference or ratio of two of them.

use super::lexer::Lexer;
use crate::data::{Variable, find_variable};
use crate::error::{Error, Result};

/// The most rows in the table that a query with bare variables stands for.
const MOST_ROWS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Outcome,
    Seen,
    Set,
}

/// A variable's part in a probability. Without a state, it ranges over all of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Event {
    pub role: Role,
    pub node: usize,
    pub state: Option<usize>,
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

    fn events(&mut self, role: Role, events: &mut Vec<Event>) -> Result<()> {
        loop {
            if role == Role::Seen && self.eat(&["do(", "do (", "Do(", "DO("]) {
                self.events(Role::Set, events)?;
                self.expect(&[")"])?;
            } else {
                let name =
                    self.word(self.variables.iter().map(|variable| &variable.name), &["=", ",", "&", "|", ")"])?;
                let node =
                    find_variable(self.variables, name).map_err(|error| match name.contains(['<', '>', '!']) {
                        true => {
                            fault!(Query, "'{name}' looks like a comparison, but a query takes only 'variable=state'")
                                .remedy("bins", "when learning, to split a measurement at a value")
                        }
                        false => error,
                    })?;
                let variable = &self.variables[node];
                let state = self
                    .eat(&["==", "="])
                    .then(|| variable.state(self.word(variable.states.iter(), &[",", "&", "|", ")"])?))
                    .transpose()?;
                if events.iter().any(|event| event.node == node) {
                    bail!(Query, "'{}' appears twice in one probability; keep one", variable.name);
                }
                events.push(Event { role, node, state });
            }
            if !self.eat(&[",", "&&", "&"]) {
                return Ok(());
            }
        }
    }

    fn probability(&mut self) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.expect(&["P(", "p(", "P (", "Pr("])?;
        self.events(Role::Outcome, &mut events)?;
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

    pub(crate) fn is_causal(&self) -> bool {
        self.terms.iter().flatten().any(|event| event.role == Role::Set)
    }

    pub(crate) fn is_table(&self) -> bool {
        self.terms.iter().flatten().any(|event| event.state.is_none())
    }

    /// One query for each combination of the bare variables' states, outcomes changing fastest.
    pub(crate) fn rows(&self, variables: &[Variable]) -> Result<Vec<Self>> {
        let mut bare: Vec<Event> = self.terms.iter().flatten().copied().filter(|event| event.state.is_none()).collect();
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
                    .filter(|event| event.node == node)
                    .for_each(|event| _ = event.state.get_or_insert(state));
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
            let text = event
                .state
                .map_or(variable.name.clone(), |state| format!("{}={}", variable.name, variable.states[state]));
            if event.role == Role::Set { format!("do({text})") } else { text }
        };
        let term = |events: &Vec<Event>| {
            let (outcomes, given) = events.split_at(events.partition_point(|event| event.role == Role::Outcome));
            let sides = [outcomes, given]
                .into_iter()
                .filter(|side| !side.is_empty())
                .map(|side| side.iter().map(event).collect::<Vec<_>>().join(", "));
            format!("P({})", sides.collect::<Vec<_>>().join(" | "))
        };
        self.terms.iter().map(term).collect::<Vec<_>>().join(if self.contrast == Some(Contrast::Ratio) {
            " / "
        } else {
            " - "
        })
    }
}
