//! The posterior of a quantity: a mixture, over plans, of Betas, fixed values and Monte Carlo draws.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::answer::{Answer, QueryOptions, Standing};
use super::component::{Component, Shape, Share, tail_index};
use super::ensemble::{Ensemble, Member};
use super::query_plan::{QueryPlan, Value, is_possible, mutilated};
use super::summary::summarise;
use crate::error::{Result, require};
use crate::graph::reached;
use crate::inference::{Eliminator, FactorGraph};
use crate::math::stream;
use crate::monitor::Deadline;
use crate::posterior::POPULATION;
use crate::spec::{Form, NamedQuantity, Query, Role};

/// Roughly the nanoseconds that the default number of draws may take for one quantity.
const WORK: f64 = 1e9;
/// Large tables may make it take this many times as long, before fewer graphs and draws are used.
const MOST_WORK: f64 = 4.0;
/// How many times as long a regression takes to fill a table as a Dirichlet does.
const REGRESSING: f64 = 10.0;
const LEAST_MEMBERS: usize = 8;
/// The graphs with an effect get at least this share of the draws.
const LEAST_SHARE: f64 = 0.03;
const LEAST_DRAWS: f64 = 16.0;
/// Roughly the nanoseconds of summarising one draw, and of preparing one variable of one graph, with time to spare for the draws.
const SUMMARISING: f64 = 1000.0;
const PREPARING: f64 = 1500.0;

/// Members, each with a graph for each term of a query.
type Panel = Vec<(Member, Vec<Arc<FactorGraph>>)>;

/// Distinct plans, each with the members that share it.
type Plans = Vec<(QueryPlan, Vec<Share>)>;

impl Ensemble {
    /// The posterior of a probability such as `P(y=a, w>=2 | x=c, do(z=d))`, of a mean such as `E(y | x=c)`, or of the difference
    /// (`-`) or ratio (`/`) of two. A variable without a state gives an answer for each of its states.
    pub fn query(&self, text: &str, options: &QueryOptions) -> Result<Vec<Answer>> {
        require(options.above.is_none_or(|above| !above.is_nan()), "above", "must be a number")?;
        require((1e-100..=1e100).contains(&options.scale), "scale", "must be a number from 1e-100 to 1e100")?;
        if let Some(answer) = self.population(options).filter(|_| text.trim() == POPULATION) {
            return Ok(vec![answer]);
        }
        let query = Query::parse(text, self.variables())?;
        if query.is_causal() {
            self.directed().answer(text, &query, options)
        } else {
            self.answer(text, &query, options)
        }
    }

    pub(super) fn answer(&self, text: &str, query: &Query, options: &QueryOptions) -> Result<Vec<Answer>> {
        let (rows, is_sampled) = (query.rows(self.variables())?, self.needs_sampling() || query.goes_beyond_states());
        let draws = (options.draws * 4 / rows.len().max(4)).max(options.draws.min(2000)).max(100);
        // The rows of a table share the time, and the threads.
        let work = self.deadline.work_left() * rayon::current_num_threads().min(rows.len()) as f64 / rows.len() as f64;
        let draws = draws.min((work / SUMMARISING) as usize).max(100);
        let most = (600_000 / self.arities.len()).clamp(2000, 20_000).min(draws / 4);
        let most = most.min((work / PREPARING / self.arities.len() as f64) as usize).max(LEAST_MEMBERS);
        let panel = (!is_sampled).then(|| self.panel(query, &self.members, most));
        let answer = |row: &Query| {
            let name = if query.is_table() { row.text(self.variables()) } else { text.trim().to_owned() };
            let components = panel.as_ref().map_or_else(
                || self.sampled_components(row, draws, work),
                |panel| self.components(row, panel, draws, work),
            )?;
            let open_links = if query.is_causal() { self.open_links(&components) } else { Vec::new() };
            let Some(mut answer) = summarise(components, options, row, &self.sampling, self.seed) else {
                return Ok(None);
            };
            if answer.no_effect.is_some()
                && answer.if_effect.is_none()
                && let Some(spares) = self.spares(row)
            {
                answer.if_effect = spares.answer(text, row, options).ok().and_then(|answers| answers[0].if_effect);
            }
            Ok(Some(Answer {
                name,
                causal: query.is_causal(),
                strata: query.strata(row, self.variables()),
                open_links,
                ..answer.widened()
            }))
        };
        // In a table, the rows whose evidence cannot occur are left out.
        let answers = rows.par_iter().map(answer).collect::<Result<Vec<_>>>()?;
        let (rows, mut answers): (Vec<&Query>, Vec<Answer>) =
            rows.iter().zip(answers).filter_map(|(row, answer)| Some((row, answer?))).unzip();
        if options.ranks && !is_sampled && !query.has_odds() {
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
            bail!(Query, "'{text}' has no answer: {cause}; check the states after '|'");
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

    /// At most `most` of the members, each with the graphs in which the query's terms are computed.
    fn panel(&self, query: &Query, members: &[Member], most: usize) -> Panel {
        let wire = |member: Member| {
            let graph = self.graph(&member);
            let factor_graphs = query.terms.iter().map(|events| mutilated(&graph, &self.arities, events)).collect();
            (member, factor_graphs)
        };
        self.thinned(members, most).into_par_iter().map(wire).collect()
    }

    /// The members, or if equivalent DAGs answer the query alike, the one of each model that answers it most cheaply.
    fn representatives(&self, query: &Query) -> Vec<Member> {
        if query.is_causal() || !self.is_hyper_dirichlet() || !self.run().is_some_and(|run| run.is_complete()) {
            return self.members.clone();
        }
        let cost = |member: &Member| {
            let asked = query.terms.iter().flatten().map(|event| event.node);
            let ancestors = reached(self.arities.len(), |node| self.family(member.families[node]).1, asked);
            ancestors.ones().map(|node| self.cells(member.families[node])).sum::<f64>() as u64
        };
        let mut members: Vec<&Member> = self.members.iter().collect();
        members.sort_by_cached_key(|member| (member.group, cost(member)));
        let whole =
            |class: &[&Member]| Member { weight: class.iter().map(|member| member.weight).sum(), ..class[0].clone() };
        members.chunk_by(|a, b| a.group == b.group).map(whole).collect()
    }

    /// The panel's distinct plans, or else the number of members for which `work` would have been enough.
    fn plans(&self, query: &Query, panel: &Panel, mut work: f64) -> Result<Result<Plans, usize>> {
        let has_zeros = self.run().is_none() || self.has(Form::Expert);
        let must_check = has_zeros && query.terms.iter().flatten().any(|event| event.role == Role::Seen);
        let (mut eliminator, mut places, mut plans) = (Eliminator::default(), FxHashMap::default(), Plans::new());
        'members: for (done, (member, factor_graphs)) in panel.iter().enumerate() {
            if work < 0.0 && panel.len() > LEAST_MEMBERS {
                return Ok(Err(done));
            }
            for (events, factors) in query.terms.iter().zip(factor_graphs).filter(|_| must_check) {
                if !is_possible(self, member, factors, events, &mut eliminator)? {
                    continue 'members;
                }
            }
            let plan = QueryPlan::new(query, member, factor_graphs, &mut eliminator.splitter);
            let place = *places.entry(plan.key).or_insert(plans.len());
            if place == plans.len() {
                work -= plan.least_cost(self);
                plans.push((plan, Vec::new()));
            }
            plans[place].1.push(member.share());
        }
        Ok(Ok(plans))
    }

    fn components(&self, query: &Query, panel: &Panel, draws: usize, work: f64) -> Result<Vec<Component>> {
        let deadline = Deadline::after(Some(work / Deadline::WORK_A_SECOND));
        let usual = WORK * draws as f64 / 2e5;
        let most = (MOST_WORK * usual.max(WORK / 20.0)).min(work / 3.0);
        let (mut found, mut fewer) = (self.plans(query, panel, most)?, None);
        let plans = loop {
            let room = match found {
                Ok(plans) => break plans,
                Err(room) => room,
            };
            let size = if fewer.is_none() { room } else { (room * 2 / 3).max(LEAST_MEMBERS) };
            let members = fewer.get_or_insert_with(|| self.representatives(query));
            found = self.plans(query, &self.panel(query, members, size.max(LEAST_MEMBERS)), most)?;
        };
        let weight = |members: &[Share]| members.iter().map(|member| member.weight).sum::<f64>();
        let cost: f64 = plans.iter().map(|(plan, members)| plan.cost() * weight(members)).sum();
        let cost = if self.has_regressions() { REGRESSING * cost } else { cost };
        let draws = (usual / cost).clamp(draws as f64 / 100.0, draws as f64).min((most / cost).max(LEAST_DRAWS));
        // However improbable an effect is, its posterior needs draws.
        let with_effect: f64 =
            plans.iter().filter(|(plan, _)| plan.no_effect.is_none()).map(|(_, members)| weight(members)).sum();
        let draws = draws * (LEAST_SHARE / with_effect).max(1.0);
        let is_hyper_dirichlet = self.is_hyper_dirichlet();
        let component = |(index, (plan, members)): (usize, (QueryPlan, Vec<Share>))| {
            let (weight, mut random, mut tables) =
                (weight(&members), stream(self.seed, "quantity", index as u64), plan.tables(self)?);
            let mut inference_error = 0.0;
            let shape = if let Some(value) = plan.no_effect {
                Shape::NoEffect(value)
            } else if let Some((a, b)) = plan.beta(&tables, is_hyper_dirichlet) {
                if a > 0.0 && b > 0.0 { Shape::Beta(a, b) } else { Shape::Draws(vec![a / (a + b)]) }
            } else {
                let count = if self.run().is_none() { 1 } else { ((draws * weight).ceil() as usize).max(2) };
                let particles = if self.run().is_none() { 200_000 } else { 2000 };
                let draw = |_| {
                    tables.redraw(&mut random);
                    let Value { value, error } = plan.value(&mut tables, particles, &mut random);
                    inference_error += if plan.needs_particles() { error / count as f64 } else { 0.0 };
                    value
                };
                Shape::Draws(
                    (0..count)
                        .take_while(|&done| done < 2 || !deadline.has_passed())
                        .map(draw)
                        .filter(|value| value.is_finite())
                        .collect(),
                )
            };
            let finite_moments = match &shape {
                Shape::NoEffect(_) => f64::INFINITY,
                // A few draws say little of a tail, and weigh little.
                Shape::Draws(draws) if query.has_odds() && draws.len() >= 1000 => tail_index(draws.iter().copied()),
                _ => plan.finite_moments(&tables),
            };
            Ok(Component { weight, members, shape, finite_moments, inference_error })
        };
        plans.into_par_iter().enumerate().map(component).collect()
    }
}
