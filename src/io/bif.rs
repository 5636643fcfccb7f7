//! Reads the Bayesian Interchange Format, version 0.15.

use super::network_file::{GivenTable, assemble, checked_cells};
use crate::data::{MOST_VARIABLES, Variable, find_variable, parse_number};
use crate::error::{Error, Result};
use crate::inference::Network;

const MARKS: [char; 7] = ['{', '}', '(', ')', '[', ']', ';'];

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Word(&'a str),
    Mark(char),
    End,
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
}

/// Commas and bars only separate, as white space does.
fn is_gap(letter: char) -> bool {
    letter.is_whitespace() || letter == ',' || letter == '|'
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Token<'a> {
        loop {
            self.rest = self.rest.trim_start_matches(is_gap);
            self.rest = match self.rest.get(..2) {
                Some("//") => self.rest.split_once(['\n', '\r']).map_or("", |(_, rest)| rest),
                Some("/*") => self.rest[2..].split_once("*/").map_or("", |(_, rest)| rest),
                _ => break,
            };
        }
        let Some(first) = self.rest.chars().next() else { return Token::End };
        if MARKS.contains(&first) {
            self.rest = &self.rest[1..];
            return Token::Mark(first);
        }
        let quoted = self.rest.strip_prefix('"').and_then(|rest| rest.split_once('"'));
        let ends_word = |&(place, letter): &(usize, char)| {
            is_gap(letter) || MARKS.contains(&letter) || matches!(self.rest.get(place..place + 2), Some("//" | "/*"))
        };
        let end = || self.rest.char_indices().find(ends_word).map_or(self.rest.len(), |(place, _)| place);
        let (word, rest) = quoted.unwrap_or_else(|| self.rest.split_at(end()));
        self.rest = rest;
        Token::Word(word)
    }

    fn unexpected(token: Token, wanted: &str) -> Error {
        let found = match token {
            Token::Word(word) => format!("'{}'", word.chars().take(40).collect::<String>()),
            Token::Mark(mark) => format!("'{mark}'"),
            Token::End => "the end of the file".into(),
        };
        fault!(Input, "expected {wanted}, but found {found}")
    }

    fn expect(&mut self, wanted: Token) -> Result<()> {
        match (self.next(), wanted) {
            (found, _) if found == wanted => Ok(()),
            (found, Token::Mark(mark)) => Err(Self::unexpected(found, &format!("'{mark}'"))),
            (found, _) => Err(Self::unexpected(found, "'discrete'")),
        }
    }

    fn words_until(&mut self, end: char) -> Result<Vec<&'a str>> {
        let mut words = Vec::new();
        loop {
            match self.next() {
                Token::Word(word) => words.push(word),
                Token::Mark(mark) if mark == end => return Ok(words),
                other => return Err(Self::unexpected(other, &format!("'{end}'"))),
            }
        }
    }

    /// `count` labels and the mark that ends them. bnlearn puts no quotes around those with spaces or brackets.
    fn labels(&mut self, count: usize, end: char) -> Result<Vec<&'a str>> {
        let (start, words) = (self.rest, self.words_until(end));
        let line = start.split(['\n', ';']).next().unwrap_or(start);
        match line.rsplit_once(end).filter(|_| !words.as_ref().is_ok_and(|words| words.len() == count)) {
            Some((list, _)) if list.split(',').count() == count => {
                self.rest = &start[list.len() + 1..];
                Ok(list.split(',').map(str::trim).collect())
            }
            _ => words,
        }
    }

    fn numbers(&mut self, count: usize) -> Result<Vec<Option<f64>>> {
        let words = self.words_until(';')?;
        if words.len() != count {
            bail!(Input, "expected {count} probabilities, but found {}", words.len());
        }
        let number = |word| parse_number(word).ok_or_else(|| Self::unexpected(Token::Word(word), "a probability"));
        words.into_iter().map(|word| number(word).map(Some)).collect()
    }

    /// The next entry of a block, past any properties; `None` at its closing brace.
    fn entry(&mut self) -> Result<Option<Token<'a>>> {
        loop {
            match self.next() {
                Token::Mark('}') => return Ok(None),
                Token::Mark(';') => {}
                Token::Word("property") => while ![Token::Mark(';'), Token::End].contains(&self.next()) {},
                Token::End => return Err(Self::unexpected(Token::End, "'}'")),
                other => return Ok(Some(other)),
            }
        }
    }

    fn variable(&mut self) -> Result<Variable> {
        let mut variable = Variable::new(self.words_until('{')?.join(" "), [""; 0]);
        while let Some(entry) = self.entry()? {
            if entry != Token::Word("type") {
                return Err(Self::unexpected(entry, "'type'"));
            }
            [Token::Word("discrete"), Token::Mark('[')].into_iter().try_for_each(|token| self.expect(token))?;
            let count = self.words_until(']')?.concat();
            self.expect(Token::Mark('{'))?;
            variable.states = self.labels(count.parse().unwrap_or(0), '}')?.into_iter().map(str::to_owned).collect();
            let (name, listed) = (&variable.name, variable.states.len());
            if count != listed.to_string() {
                let mend = "put quotes around a label with spaces";
                bail!(Input, "'{name}' should have {count} states, but lists {listed}; {mend}");
            }
        }
        Variable::check_all(std::slice::from_ref(&variable)).map(|()| variable)
    }

    fn table(&mut self, variables: &[Variable]) -> Result<(usize, GivenTable)> {
        self.expect(Token::Mark('('))?;
        let find = |name| find_variable(variables, name);
        let family: Vec<usize> = self.words_until(')')?.into_iter().map(find).collect::<Result<_>>()?;
        let (&child, parents) = family.split_first().ok_or_else(|| Self::unexpected(Token::Mark(')'), "a variable"))?;
        let (states, cells) = (variables[child].states.len(), checked_cells(variables, child, parents)?);
        let (mut values, mut default) = (vec![None; cells], vec![None; states]);
        self.expect(Token::Mark('{'))?;
        while let Some(entry) = self.entry()? {
            match entry {
                // In a whole table it is the child that changes slowest.
                Token::Word("table") => self.numbers(cells)?.into_iter().enumerate().for_each(|(index, value)| {
                    values[index % (cells / states) * states + index / (cells / states)] = value
                }),
                Token::Word("default") => default = self.numbers(states)?,
                Token::Mark('(') => {
                    let labels = self.labels(parents.len(), ')')?;
                    if labels.len() != parents.len() {
                        bail!(Input, "expected {} parents' states, but found {}", parents.len(), labels.len());
                    }
                    let row = parents.iter().zip(labels).try_fold(0, |row, (&parent, label)| {
                        Ok(row * variables[parent].states.len() + variables[parent].state(label)?)
                    })?;
                    values[row * states..][..states].copy_from_slice(&self.numbers(states)?);
                }
                other => return Err(Self::unexpected(other, "'table', 'default' or '('")),
            }
        }
        values.chunks_exact_mut(states).filter(|row| row[0].is_none()).for_each(|row| row.copy_from_slice(&default));
        let name = &variables[child].name;
        let lacking = || fault!(Input, "the table of '{name}' lacks a row for some combination of its parents");
        let values = values.into_iter().collect::<Option<_>>().ok_or_else(lacking)?;
        Ok((child, GivenTable { parents: parents.to_vec(), values }))
    }

    fn blocks(&mut self) -> Result<(Vec<Variable>, Vec<Option<GivenTable>>)> {
        let (mut variables, mut tables) = (Vec::new(), Vec::new());
        loop {
            match self.next() {
                Token::End if !variables.is_empty() => return Ok((variables, tables)),
                Token::Word("network") => {
                    self.words_until('{')?;
                    while self.entry()?.is_some() {}
                }
                Token::Word("variable") => {
                    variables.push(self.variable()?);
                    tables.push(None);
                    if variables.len() > MOST_VARIABLES {
                        Variable::check_all(&variables)?;
                    }
                }
                Token::Word("probability") => {
                    let (child, table) = self.table(&variables)?;
                    if tables[child].replace(table).is_some() {
                        bail!(Input, "'{}' has two tables", variables[child].name);
                    }
                }
                _ if variables.is_empty() => {
                    let mend = "make a run with `manydags learn TABLE -o RUN`";
                    bail!(Input, "it is neither a run file nor a network; {mend}");
                }
                other => return Err(Self::unexpected(other, "'variable' or 'probability'")),
            }
        }
    }
}

pub(super) fn parse(text: &str) -> Result<Network> {
    let mut parser = Parser { rest: text };
    let line = |rest: &str| text[..text.len() - rest.len()].lines().count().max(1);
    let (variables, tables) = parser.blocks().map_err(|error| error.at(format!("line {}", line(parser.rest))))?;
    assemble(variables, tables)
}
