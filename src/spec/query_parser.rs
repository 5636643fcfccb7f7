//! Reads the text of a query.

use super::lexer::Lexer;
use super::query::{Contrast, Event, Query, Relation, Role, Test};
use crate::data::{Variable, VariableKind, find_variable, parse_number};
use crate::error::{Error, Result};

/// The most states of a variable that is tested against a set.
const MOST_IN_SET: usize = u128::BITS as usize;

struct Parser<'a> {
    lexer: Lexer<'a>,
    variables: &'a [Variable],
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

    /// The rest of `in (a, b)`, `not in (a, b)` or `!=a`.
    fn set(&mut self, role: Role, node: usize, is_negated: bool, is_list: bool) -> Result<Event> {
        let (variable, mut chosen) = (&self.variables[node], Vec::new());

        if variable.whole {
            bail!(Query, "'{}' is a number, so it takes a value or a range, as in '{0}>0'", variable.name);
        } else if variable.states.len() > MOST_IN_SET {
            bail!(TooLarge, "'{}' has too many states for a set; the limit is {MOST_IN_SET}", variable.name);
        }
        while chosen.is_empty() || (is_list && self.eat(&[","])) {
            chosen.push(variable.state(self.word(variable.states.iter(), &[",", "&", "|", ")"])?)?);
        }
        if is_list {
            self.expect(&[")"])?;
        }
        match Vec::from_iter((0..variable.states.len()).filter(|state| chosen.contains(state) != is_negated))[..] {
            [] => bail!(Query, "no state of '{}' is left", variable.name),
            [state] => Ok(Event::at(role, node, variable, state as f64)),
            _ if role == Role::Set => {
                bail!(Query, "do() sets '{}' to one value; write it as '{0}=value'", variable.name)
            }
            ref states => Ok(Event {
                among: Some(states.iter().fold(0, |bits, state| bits | 1 << state)),
                ..Event::bare(role, node)
            }),
        }
    }

    fn event(&mut self, role: Role) -> Result<Event> {
        let ends = ["=", "<", ">", "≤", "≥", "!=", "≠", " not in (", " in (", " in(", ",", "&", "|", ")"];
        let node =
            find_variable(self.variables, self.word(self.variables.iter().map(|variable| &variable.name), &ends)?)?;
        let (variable, name) = (&self.variables[node], &self.variables[node].name);
        if let Some(mark) = self.lexer.eat(&["!=", "≠", "not in (", "in (", "in("]).filter(|_| role != Role::Mean) {
            return self.set(role, node, !mark.starts_with("in"), mark.ends_with('('));
        }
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
        Ok(Event { role, node, state, test, among: None })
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
                    other.role == role
                        && (is_open(other) || is_open(&event))
                        && [other, &event].iter().all(|own| !own.is_bare() && own.among.is_none())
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

    /// Its events, and whether it is the odds.
    fn probability(&mut self) -> Result<(Vec<Event>, bool)> {
        let (mut events, is_odds) = (Vec::new(), self.eat(&["odds(", "Odds(", "odds ("]));
        if is_odds {
            self.events(Role::Outcome, &mut events)?;
        } else if self.eat(&["E(", "e(", "E ("]) {
            events.push(self.event(Role::Mean)?);
        } else {
            self.expect(&["P(", "p(", "P (", "Pr("])?;
            self.events(Role::Outcome, &mut events)?;
        }
        if self.eat(&["|"]) {
            self.events(Role::Seen, &mut events)?;
        }
        self.expect(&[")"]).map(|()| (events, is_odds))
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
            let are_odds = [0, 1].map(|term| terms.get(term).is_some_and(|&(_, is_odds)| is_odds));
            if parser.lexer.is_done() {
                Ok(Self { terms: terms.into_iter().map(|(events, _)| events).collect(), contrast, are_odds })
            } else {
                Err(parser.stuck(if contrast.is_some() { "the end" } else { "'-', '/' or the end" }))
            }
        };
        read().map_err(|error| error.at(format!("query '{text}'")))
    }
}
