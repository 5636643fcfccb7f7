//! The posterior of a quantity: a mixture, over recipes, of Betas, fixed values and Monte Carlo draws.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::query::{Query, Role};
use super::recipe::{Recipe, is_possible, wiring_for};
use super::summary::{Answer, Component, Shape, summarise};
use super::{Ensemble, Member, Source, Standing};
use crate::error::{Error, Result};
use crate::math::stream;
use crate::network::{Splitter, Wiring};
use crate::posterior::NamedQuantity;

/// Roughly the nanoseconds that the default number of draws may take for one quantity.
const WORK: f64 = 1e9;

/// How to answer a query.
#[derive(Clone, Copy, Debug)]
pub struct QueryOptions {
    /// Also give the probability that the quantity, once scaled, exceeds this.
    pub above: Option<f64>,
    /// A factor for every figure, such as 1000 for a rate per thousand.
    pub scale: f64,
    /// The most Monte Carlo draws. A costly quantity gets fewer.
    pub draws: usize,
    /// In a table of one probability across three or more strata, also rank the strata.
    pub ranks: bool,
}

impl Default for QueryOptions {
    fn default() -> Self {
        Self { above: None, scale: 1.0, draws: 200_000, ranks: true }
    }
}

impl Ensemble<'_> {
    /// The posterior of a probability such as `P(y=a, w=b | x=c, do(z=d))`, or of the difference
    /// (`-`) or ratio (`/`) of two. A variable without a state gives an answer for each of its states.
    pub fn query(&self, text: &str, options: &QueryOptions) -> Result<Vec<Answer>> {
        if options.above.is_some_and(f64::is_nan) || !(options.scale > 0.0 && options.scale.is_finite()) {
            return Err(Error::Settings("--above must be a number, and --scale a number above 0".into()));
        }
        let query = Query::parse(text, self.variables)?;
        let rows = query.rows(self.variables)?;
        let draws = (options.draws * 4 / rows.len().max(4)).max(options.draws.min(2000)).max(100);
        let members = self.thinned(&self.members, (600_000 / self.arities.len()).clamp(2000, 20_000).min(draws / 4));
        let wire = |member: &Member| {
            let graph = self.graph(member);
            query.terms.iter().map(|events| wiring_for(&graph, &self.arities, events)).collect()
        };
        let wirings: Vec<Vec<Arc<Wiring>>> = members.par_iter().map(wire).collect();
        let answer = |row: &Query| {
            let name = if query.is_table() { row.text(self.variables) } else { text.trim().to_owned() };
            let components = self.components(row, &members, &wirings, draws)?;
            Ok(summarise(components, options, row.contrast, self.seed).map(|answer| Answer {
                name,
                causal: query.is_causal(),
                ..answer
            }))
        };
        // In a table, the rows whose evidence cannot occur are left out.
        let answers = rows.par_iter().map(answer).collect::<Result<Vec<_>>>()?;
        let (rows, mut answers): (Vec<&Query>, Vec<Answer>) =
            rows.iter().zip(answers).filter_map(|(row, answer)| Some((row, answer?))).unzip();
        if options.ranks {
            let standings = self.standings(
                &rows,
                &answers.iter().map(|answer| answer.mean.unwrap_or(answer.median)).collect::<Vec<_>>(),
            )?;
            answers.iter_mut().zip(standings).for_each(|(answer, standing)| {
                answer.standing = Some(Standing { raw: standing.raw.map(|raw| raw * options.scale), ..standing })
            });
        }
        if answers.is_empty() {
            let cause = if query.terms.len() > 1 {
                "its evidence is impossible, or it divides by zero"
            } else {
                "its evidence is impossible"
            };
            return Err(Error::Query(format!("'{text}' has no answer: {cause}; check the states after '|'")));
        }
        Ok(answers)
    }

    /// The answers to a named quantity, under its name and at its scale.
    pub(crate) fn named(&self, quantity: &NamedQuantity, draws: usize) -> Result<Vec<Answer>> {
        let mut answers =
            self.query(&quantity.query, &QueryOptions { scale: quantity.scale, draws, above: None, ranks: false })?;
        let is_table = answers.len() > 1;
        for answer in answers.iter_mut().filter(|_| quantity.name != quantity.query.trim()) {
            answer.name = if is_table { format!("{}: {}", quantity.name, answer.name) } else { quantity.name.clone() };
        }
        Ok(answers)
    }

    fn components(
        &self,
        query: &Query,
        members: &[Member],
        wirings: &[Vec<Arc<Wiring>>],
        draws: usize,
    ) -> Result<Vec<Component>> {
        let has_zeros = matches!(self.source, Source::Fixed(_))
            || self
                .priors
                .iter()
                .any(|prior| (0..self.arities.len()).any(|node| !prior.is_default(node) && !prior.is_pooled(node)));
        let must_check = has_zeros && query.terms.iter().flatten().any(|event| event.role == Role::Seen);
        let (mut splitter, mut places, mut recipes) =
            (Splitter::default(), FxHashMap::default(), Vec::<(Recipe, Vec<(u32, f64)>)>::new());
        'members: for (member, wirings) in members.iter().zip(wirings) {
            for (events, wiring) in query.terms.iter().zip(wirings).filter(|_| must_check) {
                if !is_possible(self, member, wiring, events, &mut splitter)? {
                    continue 'members;
                }
            }
            let recipe = Recipe::new(query, member, wirings, &mut splitter);
            let place = *places.entry(recipe.key).or_insert(recipes.len());
            if place == recipes.len() {
                recipes.push((recipe, Vec::new()));
            }
            recipes[place].1.push((member.group, member.weight));
        }
        let weight = |groups: &[(u32, f64)]| groups.iter().map(|group| group.1).sum::<f64>();
        let cost: f64 = recipes.iter().map(|(recipe, groups)| recipe.cost() * weight(groups)).sum();
        let draws = (WORK * draws as f64 / 2e5 / cost).clamp(draws as f64 / 100.0, draws as f64);
        let is_hyper_dirichlet = self.is_hyper_dirichlet();
        let component = |(index, (recipe, groups)): (usize, (Recipe, Vec<(u32, f64)>))| {
            let (weight, mut random, mut tables) =
                (weight(&groups), stream(self.seed, "quantity", index as u64), recipe.tables(self)?);
            let mut inference_error = 0.0;
            let shape = if let Some(value) = recipe.no_effect {
                Shape::NoEffect(value)
            } else if let Some((a, b)) = recipe.beta(&tables, is_hyper_dirichlet) {
                if a > 0.0 && b > 0.0 { Shape::Beta(a, b) } else { Shape::Draws(vec![a / (a + b)]) }
            } else {
                let count = if tables.are_fixed() { 1 } else { ((draws * weight).ceil() as usize).max(2) };
                let particles = if tables.are_fixed() { 200_000 } else { 2000 };
                let draw = |_| {
                    tables.redraw(&mut random);
                    let (value, error) = recipe.value(&mut tables, particles, &mut random);
                    inference_error += if recipe.needs_particles() { error / count as f64 } else { 0.0 };
                    value
                };
                Shape::Draws((0..count).map(draw).filter(|value| value.is_finite()).collect())
            };
            let finite_moments =
                if recipe.no_effect.is_some() { f64::INFINITY } else { recipe.finite_moments(&tables) };
            Ok(Component { weight, groups, shape, finite_moments, inference_error })
        };
        recipes.into_par_iter().enumerate().map(component).collect()
    }
}
