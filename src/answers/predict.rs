//! The posterior predictive distribution of some variables given others.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::batch_plan::{BatchPlan, Networks, Results};
use super::ensemble::{Ensemble, Origin};
use super::sampled::{Forecaster, Known, Predictive, Probabilities, Walks, interval};
use crate::data::{CellCoder, MISSING, Measured, Variable, find_variable, state_value};
use crate::error::Result;
use crate::family::Case;
use crate::inference::{Circuit, Splitter};
use crate::math::{argmax, mix, stream};

/// The networks with drawn tables from which an interval is read.
const INTERVAL_DRAWS: usize = 1000;
const LEAST_INTERVAL_DRAWS: usize = 200;
/// The networks averaged where they must be sampled: by default, and at least where intervals are wanted.
const SAMPLED_NETWORKS: (usize, usize) = (200, 400);
/// The sizes at which a worker drops its plans and its remembered rows.
const MOST_PLAN_SIZE: usize = 1 << 21;
const MOST_REMEMBERED_CELLS: usize = 1 << 21;
/// The products of a circuit that take as long as one gap in one network does by plans, and the most for a row.
const PRODUCTS_PER_GAP: usize = 2000;
const MOST_PRODUCTS: usize = 1 << 22;

/// How to predict.
#[derive(Clone, Copy, Debug, Default)]
pub struct PredictOptions {
    /// Also give each probability's central 95% interval.
    pub intervals: bool,
    /// The most networks to average. The default is 4,000 divided by the number of variables, and at least 100.
    pub networks: Option<usize>,
}

/// The prediction of one target.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The target.
    pub variable: Arc<Variable>,
    /// For a measurement or a count that is left whole, its predictive distribution.
    pub number: Option<Predictive>,
    /// The probability of each of its states or bins.
    pub probabilities: Vec<f64>,
    /// The 95% interval of each probability, if asked for.
    pub intervals: Vec<(f64, f64)>,
}

impl Forecast {
    /// The most probable state.
    pub fn most_probable(&self) -> &str {
        &self.variable.states[argmax(self.probabilities.iter().copied())]
    }
}

/// Predicts chosen targets from any evidence. Among tables, the evidence reweights the networks.
pub struct Predictor {
    origin: Origin,
    pub(crate) targets: Vec<usize>,
    arities: Vec<usize>,
    /// For each variable that is a target, where its probabilities start in a result.
    starts: Vec<Option<usize>>,
    engine: Engine,
    /// Compiled when many rows first come with gaps, unless it is too large.
    circuit: OnceLock<Option<Circuit>>,
    seed: u64,
}

enum Engine {
    Tables { means: Box<Networks>, drawn: Option<Box<Networks>> },
    Sampled(Forecaster),
}

/// One thread's compiled plans for one set of networks.
#[derive(Default)]
pub(super) struct BatchPlans {
    /// A pattern's plan is kept only once the pattern has come twice.
    known: FxHashMap<u64, Option<BatchPlan>>,
    size: usize,
    fresh: BatchPlan,
}

/// What one thread keeps between rows.
#[derive(Default)]
pub(crate) struct Worker {
    splitter: Splitter,
    plans: [BatchPlans; 2],
    results: Results,
    remembered: FxHashMap<Vec<u16>, Probabilities>,
    latest: Probabilities,
    walks: Walks,
    /// The row's numbers, if some variable is left whole.
    pub measured: Measured,
}

impl Worker {
    /// A bound on the standard error from sampling, if some network was too wide for exact inference.
    pub fn inference_error(&self) -> f64 {
        self.results.error
    }
}

impl BatchPlans {
    pub fn get(
        &mut self,
        networks: &Networks,
        row: &[u16],
        wanted: impl Fn(usize) -> bool,
        splitter: &mut Splitter,
    ) -> &BatchPlan {
        if self.size > MOST_PLAN_SIZE {
            (self.known, self.size) = Default::default();
        }
        let pattern = row
            .iter()
            .enumerate()
            .filter(|&(_, &code)| code == MISSING)
            .fold(0u64, |hash, (node, _)| hash.wrapping_add(mix(node as u64)));
        let seen_before = self.known.contains_key(&pattern);
        let slot = self.known.entry(pattern).or_default();
        if slot.is_none() {
            self.fresh.compile(networks, row, wanted, splitter);
            self.size += if seen_before { self.fresh.size() } else { 20 };
            *slot = seen_before.then(|| std::mem::take(&mut self.fresh));
        }
        slot.as_ref().unwrap_or(&self.fresh)
    }
}

impl Ensemble {
    fn engine(&self, &PredictOptions { intervals, networks }: &PredictOptions) -> Result<Engine> {
        if self.needs_sampling() {
            let count = networks.unwrap_or(if intervals { SAMPLED_NETWORKS.1 } else { SAMPLED_NETWORKS.0 });
            return Ok(Engine::Sampled(Forecaster {
                networks: self.drawn_networks(count.min(100_000))?,
                has_intervals: intervals,
            }));
        }
        let means = self
            .with_mean_tables(networks.unwrap_or((4000 / self.variables().len()).max(100)).max(1))?
            .with_logs(false)
            .into();
        let draw = || {
            self.check_room(LEAST_INTERVAL_DRAWS, "an interval")?;
            Ok(self.with_drawn_tables(self.room_for(INTERVAL_DRAWS))?.with_logs(false).into())
        };
        Ok(Engine::Tables { means, drawn: intervals.then(draw).transpose()? })
    }

    /// Prepares to predict these variables. An entry may be a list with commas.
    pub fn predictor(&self, targets: &[impl AsRef<str>], options: &PredictOptions) -> Result<Predictor> {
        let mut nodes = Vec::new();
        let is_name = |entry: &str| find_variable(self.variables(), entry).is_ok();
        for name in targets
            .iter()
            .map(AsRef::as_ref)
            .flat_map(|entry| entry.splitn(if is_name(entry) { 1 } else { usize::MAX }, ','))
        {
            let node = find_variable(self.variables(), name.trim()).map_err(|error| error.about("target"))?;
            nodes.extend((!nodes.contains(&node)).then_some(node));
        }
        let engine = self.engine(options)?;
        let (targets, starts, circuit) = Default::default();
        let mut predictor = Predictor {
            origin: self.origin.clone(),
            targets,
            arities: self.arities.clone(),
            starts,
            engine,
            circuit,
            seed: self.seed,
        };
        predictor.aim_at(nodes);
        Ok(predictor)
    }
}

impl Predictor {
    /// Predicts the targets from (variable, state) pairs. A measurement may be given raw.
    /// Variables left out are summed out, and a target's own value is ignored.
    pub fn predict(&self, evidence: &[(&str, &str)]) -> Result<Vec<Forecast>> {
        self.predict_many(&[evidence]).map(|mut rows| rows.swap_remove(0))
    }

    /// [`Predictor::predict`] for many rows, which share their compiled plans.
    pub fn predict_many<'e>(&self, rows: &[impl AsRef<[(&'e str, &'e str)]>]) -> Result<Vec<Vec<Forecast>>> {
        let mut worker = Worker::default();
        let variables = Vec::from_iter(self.targets.iter().map(|&node| Arc::new(self.variables()[node].clone())));
        let mut forecasts = |evidence: &[(&str, &str)]| {
            let mut row = vec![MISSING; self.variables().len()];
            worker.measured = Measured { values: vec![0.0; row.len()], exposures: vec![None; row.len()] };
            for (name, label) in evidence {
                let node = find_variable(self.variables(), name)?;
                let variable = &self.variables()[node];
                row[node] = variable.observed_state(label)? as u16;
                worker.measured.values[node] =
                    if variable.whole { CellCoder::new(variable).value(label.trim())? } else { row[node].into() };
            }
            let result = self
                .predict_codes(&mut row, &mut worker)
                .ok_or_else(|| fault!(Query, "the evidence is impossible; check its states"))?;
            let forecast = |(place, (&node, variable)): (usize, (&usize, &Arc<Variable>))| {
                let cells = self.cells(node);
                Forecast {
                    variable: variable.clone(),
                    number: result.numbers.get(place).copied().flatten(),
                    probabilities: result.means[cells.clone()].to_vec(),
                    intervals: result.intervals.get(cells).unwrap_or_default().to_vec(),
                }
            };
            Ok(self.targets.iter().zip(&variables).enumerate().map(forecast).collect())
        };
        rows.iter().map(|evidence| forecasts(evidence.as_ref())).collect()
    }

    /// Changes the targets. Workers from before must not be used again.
    pub(crate) fn aim_at(&mut self, targets: Vec<usize>) {
        self.starts = vec![None; self.arities.len()];
        targets.iter().fold(0, |start, &node| *self.starts[node].insert(start) + self.arities[node]);
        (self.targets, self.circuit) = (targets, OnceLock::new());
    }

    pub(crate) fn variables(&self) -> &[Variable] {
        self.origin.variables()
    }

    pub(crate) fn has_intervals(&self) -> bool {
        matches!(
            self.engine,
            Engine::Tables { drawn: Some(_), .. } | Engine::Sampled(Forecaster { has_intervals: true, .. })
        )
    }

    /// Where a target's probabilities lie in a result.
    pub(crate) fn cells(&self, target: usize) -> std::ops::Range<usize> {
        let start = self.starts[target].unwrap_or(0);
        start..start + self.arities[target]
    }

    fn sample<'w>(
        &self,
        forecaster: &Forecaster,
        row: &[u16],
        Worker { latest, walks, measured, .. }: &'w mut Worker,
    ) -> Option<&'w Probabilities> {
        if !self.variables().iter().any(|variable| variable.whole) {
            *measured = Measured {
                values: row.iter().map(|&code| state_value(code)).collect(),
                exposures: vec![None; row.len()],
            };
        }
        let known = Vec::from_iter(
            row.iter()
                .zip(&measured.values)
                .map(|(&code, &value)| if code == MISSING { Known::Nothing } else { Known::Seen(value) }),
        );
        let seed =
            known.iter().filter_map(|own| own.value()).fold(self.seed, |hash, value| mix(hash ^ value.to_bits()));
        let (mut case, mut random) = (Case::new(self.origin.schema()), stream(seed, "forecast", 0));
        case.fill(measured);
        *latest = Probabilities::default();
        self.targets
            .iter()
            .try_for_each(|&target| forecaster.add(target, &known, &mut case, walks, &mut random, latest))?;
        Some(latest)
    }

    /// Predicts those rows that have so many gaps that a circuit is the quicker way. Their targets must be blank.
    pub(super) fn predict_together(&self, rows: &[&[u16]]) -> Vec<Option<Probabilities>> {
        let mut found = vec![None; rows.len()];
        let Engine::Tables { means, drawn: None } = &self.engine else { return found };
        let gaps = |row: &[u16]| row.iter().filter(|&&code| code == MISSING).count() - self.targets.len();
        let mut places = Vec::from_iter((0..rows.len()).filter(|&place| gaps(rows[place]) > 0));
        if places.len() < 2 * Circuit::LANES {
            return found;
        }
        let compile = || {
            let networks = means.entries.iter().map(|entry| (entry.weight, &entry.factors, &entry.tables[..]));
            Circuit::compile(&Vec::from_iter(networks), &means.tables, &self.arities, &self.targets, MOST_PRODUCTS)
        };
        let Some(circuit) = self.circuit.get_or_init(compile) else { return found };
        places.retain(|&place| gaps(rows[place]) * means.entries.len() * PRODUCTS_PER_GAP > circuit.products());
        let chosen = Vec::from_iter(places.iter().map(|&place| rows[place]));
        for (place, means) in places.into_iter().zip(circuit.distributions(&chosen)) {
            found[place] = means.map(|means| Probabilities { means, ..Default::default() });
        }
        found
    }

    /// Blanks the row's targets and predicts them; `None` if the evidence is impossible.
    pub(crate) fn predict_codes<'w>(&self, row: &mut [u16], worker: &'w mut Worker) -> Option<&'w Probabilities> {
        self.targets.iter().for_each(|&target| row[target] = MISSING);
        let (means, drawn) = match &self.engine {
            Engine::Tables { means, drawn } => (&**means, drawn.as_deref()),
            Engine::Sampled(forecaster) => return self.sample(forecaster, row, worker),
        };
        let Worker { splitter, plans, results, remembered, latest, .. } = worker;
        if remembered.contains_key(&*row) {
            return remembered.get(&*row);
        }
        let seed = || row.iter().fold(self.seed, |hash, &code| mix(hash ^ u64::from(code)));
        let is_target = |node: usize| self.starts[node].is_some();
        let plan = plans[0].get(means, row, is_target, splitter);
        plan.run(means, row, seed, results);
        plan.weigh(means, row, results).then_some(())?;
        latest.means.clear();
        latest.means.resize(self.targets.last().map_or(0, |&last| self.cells(last).end), 0.0);
        plan.average(&self.arities, |node| self.cells(node).start, results, &mut latest.means);
        let mut size = plan.size();
        if let Some(drawn) = drawn {
            let plan = plans[1].get(drawn, row, is_target, splitter);
            plan.run(drawn, row, seed, results);
            plan.weigh(drawn, row, results);
            let states = self.targets.iter().flat_map(|&node| (0..self.arities[node]).map(move |state| (node, state)));
            latest.intervals = states.map(|(node, state)| interval(plan.by_network(node, state, results))).collect();
            size += plan.size();
        }
        if size > 500 && remembered.len() * (row.len() + 12 * latest.means.len() + 40) < MOST_REMEMBERED_CELLS {
            remembered.insert(row.to_vec(), latest.clone());
        }
        Some(latest)
    }
}
