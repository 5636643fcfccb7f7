//! The prior over graphs: constraints, limits on families, and the weight of a parent set.

use fixedbitset::FixedBitSet;
use statrs::function::factorial::ln_binomial;

use super::effect::ResolvedEffect;
use super::knowledge::{Knowledge, directed_arcs, graph_with, links, listed, tiers};
use super::limits::FormLimits;
use super::parameters::ParameterPrior;
use crate::data::{Variable, arities};
use crate::error::{Error, Result, Setting};
use crate::graph::{Cpdag, FamilyWeights, NodeSet, all_dags, arcs};

/// With no more variables than this, chance associations are too few for the default's priors to guard against.
pub(crate) const NARROW_TABLE: usize = 16;
/// A family is a crowd if it has this many parents, and the log of the number of such sets is more than the rows can
/// resolve at this many to a nat.
const LEAST_CROWD: usize = 3;
const ROWS_PER_NAT: f64 = 8.0;
/// Each further parent costs this many nats over the rows, from 1 to 6.
const CROWDING: f64 = 250.0;

/// Cells are numbered with integers that a double holds exactly.
pub(crate) const MOST_NUMBERED_CELLS: f64 = 9e15;

/// How graphs are weighed before the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GraphPrior {
    /// A node with k parents among n variables weighs 1/C(n−1, k).
    #[default]
    Fair,
    /// All allowed DAGs weigh the same.
    Uniform,
}

/// The most cells (parent combinations × states) of a family with two or more parents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CellLimit {
    /// As many as the table has rows.
    #[default]
    Rows,
    /// This many.
    Cells(u64),
    /// No limit.
    None,
}

impl std::str::FromStr for CellLimit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "none" => Ok(Self::None),
            "rows" => Ok(Self::Rows),
            number => number
                .parse()
                .map(Self::Cells)
                .map_err(|_| fault!(Settings, "must be a whole number, or 'none'").about("max_cells")),
        }
    }
}

/// [`Knowledge`] and limits, resolved against a table's variables.
#[derive(Clone)]
pub(crate) struct StructurePrior {
    arities: Vec<usize>,
    pub required: Vec<NodeSet>,
    /// For each child, the parents that it may not have, itself included.
    forbidden: Vec<FixedBitSet>,
    log_odds: Vec<Vec<(usize, f64)>>,
    by_size: Vec<f64>,
    /// Beyond this many parents, each costs `crowding` more, unless the child is one of the `responses`.
    uncrowded: usize,
    crowding: f64,
    pub most_parents: usize,
    most_cells: f64,
    /// `None` if every family is a table.
    pub forms: Option<FormLimits>,
    pub effect: Option<ResolvedEffect>,
    /// The variables that the user has placed downstream of others: in a later tier, as an outcome, or by a required arc.
    pub responses: NodeSet,
    /// Each set of variables that was set together in some rows.
    pub targets: Vec<NodeSet>,
}

impl StructurePrior {
    pub fn new(
        variables: &[Variable],
        prior: GraphPrior,
        knowledge: &Knowledge,
        most_parents: Option<usize>,
        most_cells: Option<u64>,
    ) -> Result<Self> {
        let nodes = variables.len();
        let name = |node: usize| &variables[node].name;
        let (effect, mut fixed) = (
            knowledge.effect.as_ref().map(|effect| effect.resolve(variables)).transpose()?,
            vec![NodeSet::default(); nodes],
        );
        effect.iter().for_each(|effect| fixed[effect.outcome] = effect.adjusters.toggled(effect.exposure));
        let required = graph_with(fixed, &knowledge.require, variables).map_err(|error| error.about("require"))?;
        let mut forbidden = vec![FixedBitSet::with_capacity(nodes); nodes];
        (0..nodes).for_each(|node| forbidden[node].insert(node));
        let mut forbid = |parent: usize, child: usize, rule: &str| {
            forbidden[child].insert(parent);
            match required[child].contains(parent) {
                true => Err(fault!(
                    Settings,
                    "'{}->{}' conflicts with {rule}; remove one of them",
                    name(parent),
                    name(child)
                )
                .about("require")),
                false => Ok(()),
            }
        };
        for text in &knowledge.forbid {
            let rule = format!("{} '{text}'", Setting("forbid"));
            for (from, to, directed) in links(text, variables).map_err(|error| error.about("forbid"))? {
                forbid(from, to, &rule)?;
                if !directed {
                    forbid(to, from, &rule)?;
                }
            }
        }
        let mut responses = NodeSet::from_iter((0..nodes).filter(|&node| !required[node].is_empty()));
        responses = responses.union(&effect.iter().map(|effect| effect.exposure).collect());
        for text in &knowledge.tiers {
            let rule = format!("{} '{text}'", Setting("tiers"));
            let placed = tiers(text, variables).map_err(|error| error.about("tiers"))?;
            placed.iter().filter(|&&(_, tier)| tier > 0).for_each(|&(node, _)| responses.insert(node));
            for &(early, tier) in &placed {
                placed.iter().filter(|late| late.1 > tier).try_for_each(|late| forbid(late.0, early, &rule))?;
            }
        }
        if let Some(effect) = &effect {
            let (members, rule) = (effect.members(), Setting("effect").to_string());
            effect.adjusters.iter().try_for_each(|adjuster| forbid(effect.exposure, adjuster, &rule))?;
            // Any other variable follows them all, so that the effect is adjusted for exactly those named.
            for (other, member) in (0..nodes)
                .filter(|&node| !members.contains(node))
                .flat_map(|other| members.iter().map(move |member| (other, member)))
            {
                if !required[member].contains(other) {
                    forbid(other, member, &rule)?;
                }
            }
            members.iter().try_for_each(|member| forbid(effect.outcome, member, &rule))?;
        }
        for text in &knowledge.outcomes {
            let rule = format!("{} '{text}'", Setting("outcome"));
            for outcome in listed(text, variables).map_err(|error| error.about("outcome"))? {
                (0..nodes).try_for_each(|child| forbid(outcome, child, &rule))?;
                responses.insert(outcome);
            }
        }
        let mut log_odds = vec![Vec::new(); nodes];
        for belief in &knowledge.arc_priors {
            let place = format!("the prior for '{}'", belief.arcs);
            if !(belief.probability > 0.0 && belief.probability < 1.0) {
                return Err(fault!(
                    Settings,
                    "the probability must be above 0 and below 1; for certainty, require or forbid the arc"
                )
                .at(place));
            }
            for (parent, child) in directed_arcs(&belief.arcs, variables).map_err(|error| error.at(&place))? {
                log_odds[child].push((parent, (belief.probability / (1.0 - belief.probability)).ln()));
            }
        }
        let most_parents = most_parents.unwrap_or(nodes);
        if let Some(child) = (0..nodes).find(|&child| required[child].len() > most_parents) {
            let (child, count, limit) = (name(child), required[child].len(), Setting("max_parents"));
            return Err(fault!(
                Settings,
                "'{child}' has {count} required parents, which conflicts with {limit} {most_parents}; raise the limit"
            ));
        }
        let by_size = (0..nodes as u64)
            .map(|size| if prior == GraphPrior::Fair { 0.0 - ln_binomial(nodes as u64 - 1, size) } else { 0.0 })
            .collect();
        let arities = arities(variables);
        let most_cells = most_cells.map_or(f64::INFINITY, |cells| cells as f64).min(MOST_NUMBERED_CELLS);
        Ok(Self {
            arities,
            required,
            forbidden,
            log_odds,
            by_size,
            uncrowded: nodes,
            crowding: 0.0,
            most_parents,
            most_cells,
            forms: None,
            effect,
            responses,
            targets: Vec::new(),
        })
    }

    /// Lets families be regressions, so that the limit on cells applies only to their tables.
    pub fn allow_regressions(&mut self, variables: &[Variable], prior: &ParameterPrior) {
        self.forms = Some(FormLimits::new(variables, prior, self.most_cells));
    }

    /// In a short and wide table, makes large families dearer. There are so many of them that some fit by chance.
    pub fn discourage_crowds(&mut self, rows: u64) {
        let is_crowd = |&size: &usize| -self.by_size[size] > rows as f64 / ROWS_PER_NAT;
        if self.nodes() > NARROW_TABLE {
            self.uncrowded = (LEAST_CROWD..self.nodes()).find(is_crowd).map_or(self.nodes(), |size| size - 1);
            self.crowding = (CROWDING / rows.max(1) as f64).clamp(1.0, 6.0);
        }
    }

    #[inline]
    fn of_size(&self, child: usize, size: usize) -> f64 {
        let is_crowded = size > self.uncrowded && !self.responses.contains(child);
        self.by_size[size] - if is_crowded { self.crowding * (size - self.uncrowded) as f64 } else { 0.0 }
    }

    /// Whether the family is within the limits in some form.
    fn has_form(&self, child: usize, parents: &NodeSet) -> bool {
        match &self.forms {
            Some(forms) => {
                parents.len() <= self.most_parents
                    && (forms.has_regression(child, parents) || forms.has_table(child, parents))
            }
            None => self.fits(parents.len(), self.cells(parents) * self.arities[child] as f64),
        }
    }

    /// Refuses a graph that has a family too large to number.
    pub fn check_size(&self, graph: &[NodeSet], variables: &[Variable]) -> Result<()> {
        let is_table =
            |child: &usize| self.forms.as_ref().is_none_or(|forms| !forms.has_regression(*child, &graph[*child]));
        let is_too_large =
            |&child: &usize| variables[child].whole || self.cells(&graph[child].toggled(child)) > MOST_NUMBERED_CELLS;
        match (0..graph.len()).filter(is_table).find(is_too_large) {
            Some(child) if variables[child].whole => Err(fault!(
                TooLarge,
                "the regression of '{}' would have too many terms; give it fewer parents, or parents with fewer states",
                variables[child].name
            )),
            Some(child) => Err(fault!(
                TooLarge,
                "the table of '{}' would have more than {MOST_NUMBERED_CELLS:e} cells; give it fewer parents",
                variables[child].name
            )),
            None => Ok(()),
        }
    }

    /// The DAGs that no data from the same experiments could tell from this one.
    pub fn class_of(&self, dag: &[NodeSet]) -> Cpdag {
        Cpdag::under(dag, &self.targets)
    }

    /// What a node's first parent costs, in logs.
    pub fn arc_cost(&self) -> f64 {
        -self.by_size.get(1).copied().unwrap_or(0.0)
    }

    pub fn nodes(&self) -> usize {
        self.arities.len()
    }

    pub fn cells(&self, set: &NodeSet) -> f64 {
        set.iter().map(|node| self.arities[node] as f64).product()
    }

    #[inline]
    pub fn may_link(&self, parent: usize, child: usize) -> bool {
        !self.forbidden[child][parent]
    }

    /// Whether a family with this many parents and cells is within the limits.
    #[inline]
    pub fn fits(&self, parents: usize, cells: f64) -> bool {
        parents <= self.most_parents && (parents < 2 || cells <= self.most_cells)
    }

    pub fn allows(&self, child: usize, parents: &NodeSet) -> bool {
        let required = &self.required[child];
        let fits = parents.len() == required.len() || self.has_form(child, parents);
        fits && required.is_subset(parents) && parents.iter().all(|parent| self.may_link(parent, child))
    }

    /// The log prior weight of a parent set, whether or not it is allowed.
    #[inline]
    pub fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        self.of_size(child, parents.len())
            + self.log_odds[child].iter().filter(|odds| parents.contains(odds.0)).map(|odds| odds.1).sum::<f64>()
    }

    pub fn graph_weight(&self, graph: &[NodeSet]) -> f64 {
        graph.iter().enumerate().map(|(child, parents)| self.log_weight(child, parents)).sum()
    }

    /// For an allowed family, the change in log weight from adding or removing each
    /// parent; −∞ where the result is not allowed.
    pub fn toggle_gains(&self, child: usize, parents: &NodeSet) -> Vec<f64> {
        let size = parents.len();
        let cells = self.cells(parents) * self.arities[child] as f64;
        let step = |other: usize| {
            if other < self.nodes() {
                self.of_size(child, other) - self.of_size(child, size)
            } else {
                f64::NEG_INFINITY
            }
        };
        let (own, grown) = (self.forms.as_ref().map(|forms| forms.size(child, parents)), step(size + 1));
        let addition = |node: usize| {
            let fits = || match own.map(|own| own.with(node)) {
                Some(next) => size < self.most_parents && (next.has_regression() || next.has_table()),
                None => self.fits(size + 1, cells * self.arities[node] as f64),
            };
            if self.may_link(node, child) && fits() { grown } else { f64::NEG_INFINITY }
        };
        let mut gains: Vec<f64> = (0..self.nodes()).map(addition).collect();
        for parent in parents.iter() {
            gains[parent] = if self.required[child].contains(parent) { f64::NEG_INFINITY } else { step(size - 1) };
        }
        for &(node, log_odds) in &self.log_odds[child] {
            gains[node] += if parents.contains(node) { -log_odds } else { log_odds };
        }
        gains
    }

    /// Every allowed DAG, if there are at most `most`.
    pub fn few_dags(&self, most: usize) -> Option<Vec<Vec<NodeSet>>> {
        // Each optional arc that closes no cycle gives at least one more DAG.
        let optional =
            self.forbidden.iter().map(|parents| parents.count_zeroes(..)).sum::<usize>() - arcs(&self.required).count();
        if optional > 4 * most {
            return None;
        }
        let possible: Vec<NodeSet> = self.forbidden.iter().map(|parents| parents.zeroes().collect()).collect();
        all_dags(&self.required, &possible, |child, parents| self.allows(child, parents), most)
    }
}

impl FamilyWeights for StructurePrior {
    fn log_weight(&self, child: usize, parents: &NodeSet) -> f64 {
        if self.allows(child, parents) { self.log_weight(child, parents) } else { f64::NEG_INFINITY }
    }

    fn is_even(&self, nodes: &NodeSet) -> bool {
        nodes.iter().all(|child| {
            let free =
                |parent| parent == child || (self.may_link(parent, child) && !self.required[child].contains(parent));
            let is_exempt = self.uncrowded < self.nodes() && self.responses.contains(child);
            self.log_odds[child].is_empty() && !is_exempt && nodes.iter().all(free)
        })
    }
}
