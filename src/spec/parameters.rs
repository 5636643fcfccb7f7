//! Dirichlet priors for the rows of probability tables.

use crate::data::{Rows, Variable, arities, find_variable};
use crate::error::Result;
use crate::graph::NodeSet;

/// The forms that a family may take, and their priors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, strum::EnumString, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Score {
    /// An average over a BDeu table and regressions, with measurements left whole. A table with latent variables
    /// and no measurements gets [`Score::Bdeu`].
    #[default]
    Auto,
    /// Tables alone, with measurements in bins. The equivalent sample size is spread evenly over a table's cells.
    Bdeu,
    /// The same, with every prior count 1 (Cooper and Herskovits 1992).
    K2,
    /// Linear normal regressions that score equivalent DAGs alike (Geiger and Heckerman 2002).
    Bge,
}

impl Score {
    pub(crate) fn has_regressions(self) -> bool {
        matches!(self, Self::Auto | Self::Bge)
    }
}

/// An expert's prior for some rows of one variable's table.
///
/// It applies wherever the variables in `given` are parents. Any other parents split its
/// counts evenly among their combinations of states.
#[derive(Clone, Debug, PartialEq)]
pub struct TablePrior {
    /// The variable whose table it is.
    pub variable: String,
    /// The rows that it covers, as (parent, state).
    pub given: Vec<(String, String)>,
    /// What is believed of those rows.
    pub belief: Belief,
}

/// A Dirichlet distribution over a variable's states, or a hierarchy.
#[derive(Clone, Debug, PartialEq)]
pub enum Belief {
    /// The same prior count for every state.
    Even(f64),
    /// A prior count for each state. A count of 0 fixes that probability at 0.
    Counts(Vec<(String, f64)>),
    /// Prior means, and the sum of the prior counts. States left out share the rest evenly.
    Mean(Vec<(String, f64)>, f64),
    /// For a variable with two states: all the rows of its table are exchangeable, with normal logits
    /// whose mean and spread are learned from them. It needs a table with no missing cells.
    Pooled,
}

impl Belief {
    fn counts(&self, variable: &Variable) -> Result<Vec<f64>> {
        let by_state = |values: &[(String, f64)]| {
            let mut slots = vec![None; variable.states.len()];
            for (label, value) in values {
                if slots[variable.state(label)?].replace(*value).is_some() {
                    bail!(Settings, "the state '{label}' is given twice");
                }
            }
            Ok(slots)
        };
        let counts: Vec<f64> = match self {
            Self::Pooled if variable.states.len() == 2 => vec![1.0; 2],
            Self::Pooled => {
                bail!(Settings, "only a variable with two states can be pooled, and it has {}", variable.states.len());
            }
            Self::Even(count) => vec![*count; variable.states.len()],
            Self::Counts(counts) => {
                let absent =
                    |state| fault!(Settings, "there is no count for the state '{state}'; give one for each state");
                by_state(counts)?
                    .into_iter()
                    .zip(&variable.states)
                    .map(|(count, state)| count.ok_or_else(|| absent(state)))
                    .collect::<Result<_>>()?
            }
            Self::Mean(means, strength) => {
                let means = by_state(means)?;
                let (rest, others) =
                    (1.0 - means.iter().flatten().sum::<f64>(), means.iter().filter(|mean| mean.is_none()).count());
                if rest < -1e-6 || (others == 0 && rest > 1e-6) {
                    bail!(Settings, "the probabilities add up to {}, not 1", 1.0 - rest);
                }
                let share = if rest < 1e-12 { 0.0 } else { rest / others as f64 };
                means.iter().map(|mean| mean.unwrap_or(share) * strength).collect()
            }
        };
        if !counts.iter().all(|&count| count == 0.0 || (1e-12..=1e12).contains(&count))
            || counts.iter().all(|&count| count == 0.0)
        {
            bail!(Settings, "prior counts must be 0 or from 1e-12 to 1e12, and not all 0");
        }
        Ok(counts)
    }
}

/// The form of a variable's families.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Form {
    /// Whatever the score says.
    Default,
    /// A table with an expert's prior on some rows.
    Expert,
    /// A table whose rows are exchangeable.
    Pooled,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    given: Vec<(usize, usize)>,
    counts: Vec<f64>,
    form: Form,
}

/// The default prior and the experts' rules, resolved against the variables.
#[derive(Clone, Debug)]
pub(crate) struct ParameterPrior {
    score: Score,
    ess: f64,
    pub arities: Vec<usize>,
    /// The count that stands for one observation.
    pub unit: u64,
    /// For each variable, with the rule that wins first.
    rules: Vec<Vec<Rule>>,
}

impl TablePrior {
    pub(crate) fn resolve(&self, variables: &[Variable]) -> Result<(usize, Rule)> {
        let child = find_variable(variables, &self.variable)?;
        let mut given = Vec::new();
        for (name, label) in &self.given {
            let parent = find_variable(variables, name)?;
            if parent == child || given.iter().any(|&(other, _)| other == parent) {
                bail!(Settings, "'{name}' appears twice");
            }
            given.push((parent, variables[parent].state(label)?));
        }
        let form = if self.belief == Belief::Pooled { Form::Pooled } else { Form::Expert };
        if form == Form::Pooled && !given.is_empty() {
            bail!(Settings, "a pooled prior covers the whole table; remove `given`");
        }
        Ok((child, Rule { given, counts: self.belief.counts(&variables[child])?, form }))
    }

    /// Refuses a prior that could never apply in this graph.
    pub(crate) fn check_applies(&self, dag: &[NodeSet], variables: &[Variable]) -> Result<()> {
        let (child, rule) = self.resolve(variables)?;
        if let Some(&(parent, _)) = rule.given.iter().find(|&&(parent, _)| !dag[child].contains(parent)) {
            let [parent, child] = [parent, child].map(|node| &variables[node].name);
            bail!(Settings, "a prior needs the arc '{parent}->{child}', which the model lacks; add the arc");
        }
        Ok(())
    }
}

impl ParameterPrior {
    /// Of the rules that cover a row, one in a later layer wins, then the one that names most parents, then the last.
    pub fn new(variables: &[Variable], score: Score, ess: f64, layers: &[&[TablePrior]]) -> Result<Self> {
        let mut rules = vec![Vec::<Rule>::new(); variables.len()];
        for layer in layers {
            let mut layer: Vec<&TablePrior> = layer.iter().collect();
            layer.sort_by_key(|prior| prior.given.len());
            for prior in layer {
                let (child, rule) = prior
                    .resolve(variables)
                    .map_err(|error| error.at(format!("the prior for '{}'", prior.variable)))?;
                rules[child].insert(0, rule);
            }
        }
        if let Some(child) = rules
            .iter()
            .position(|rules| rules.iter().any(|rule| rule.form == Form::Pooled) && !rules[0].given.is_empty())
        {
            bail!(Settings, "'{}' is pooled, so its rows cannot have priors of their own", variables[child].name);
        }
        Ok(Self { score, ess, arities: arities(variables), unit: 1, rules })
    }

    pub fn with_ess(self, ess: f64) -> Self {
        Self { ess, ..self }
    }

    pub fn counted_in(self, unit: u64) -> Self {
        Self { unit, ..self }
    }

    /// With the `count` of each (variable, state) as a rule above all others, for the variables that have states.
    pub fn overruled(mut self, variables: &[Variable], count: impl Fn(usize, usize) -> f64) -> Self {
        for (node, rules) in self.rules.iter_mut().enumerate().filter(|&(node, _)| !variables[node].whole) {
            let counts = (0..self.arities[node]).map(|state| count(node, state)).collect();
            rules.insert(0, Rule { given: Vec::new(), counts, form: Form::Expert });
        }
        self
    }

    /// The same with a little room in each impossible cell that no row shows, though imputing might fill it.
    pub fn softened(&self, rows: &Rows) -> Self {
        let mut softened = self.clone();
        for (child, rules) in softened.rules.iter_mut().enumerate() {
            for Rule { given, counts, .. } in rules.iter_mut().filter(|rule| !rule.given.is_empty()) {
                for (state, count) in counts.iter_mut().enumerate().filter(|count| *count.1 == 0.0) {
                    let cells = || given.iter().copied().chain([(child, state)]);
                    let shows = |row: usize| cells().all(|(node, state)| usize::from(rows.columns[node][row]) == state);
                    *count = if (0..rows.len()).any(shows) { 0.0 } else { 0.1 };
                }
            }
        }
        softened
    }

    pub fn is_bge(&self) -> bool {
        self.score == Score::Bge
    }

    pub fn is_default(&self, child: usize) -> bool {
        self.rules[child].is_empty()
    }

    pub fn form(&self, child: usize) -> Form {
        self.rules[child].first().map_or(Form::Default, |rule| rule.form)
    }

    pub fn has(&self, form: Form) -> bool {
        (0..self.rules.len()).any(|child| self.form(child) == form)
    }

    /// Whether a row's value of `child` has probability 0 whatever parents it has besides the `required` ones.
    pub fn always_rules_out(&self, child: usize, required: &NodeSet, state: impl Fn(usize) -> usize) -> bool {
        for rule in
            self.rules[child].iter().filter(|rule| rule.given.iter().all(|&(parent, wanted)| state(parent) == wanted))
        {
            if rule.counts[state(child)] > 0.0 || rule.given.iter().all(|&(parent, _)| required.contains(parent)) {
                return rule.counts[state(child)] == 0.0;
            }
        }
        false
    }

    /// Whether equivalent DAGs score alike where the prior is the default.
    pub fn is_score_equivalent(&self) -> bool {
        self.score != Score::K2
    }

    /// The default prior count of a group of `states` cells in a table with `groups` such groups.
    #[inline]
    pub fn default_count(&self, groups: f64, states: usize) -> f64 {
        if self.score == Score::K2 { states as f64 } else { self.ess / groups }
    }

    pub fn family(&self, child: usize, parents: &NodeSet) -> FamilyPrior {
        let arities = &self.arities;
        let combinations: f64 = parents.iter().map(|parent| arities[parent] as f64).product();
        let stride =
            |parent: usize| parents.iter().filter(|&later| later > parent).map(|later| arities[later] as u64).product();
        let applies = |rule: &&Rule| rule.given.iter().all(|&(parent, _)| parents.contains(parent));
        let rules = self.rules[child].iter().filter(applies).map(|rule| {
            let split = combinations / rule.given.iter().map(|&(parent, _)| arities[parent] as f64).product::<f64>();
            let tests = rule
                .given
                .iter()
                .map(|&(parent, state)| [stride(parent), arities[parent] as u64, state as u64])
                .collect();
            (tests, rule.counts.iter().map(|count| count / split).collect())
        });
        FamilyPrior {
            default: vec![self.default_count(combinations * arities[child] as f64, 1); arities[child]],
            rules: rules.collect(),
        }
    }
}

/// The prior counts of one family's table.
pub(crate) struct FamilyPrior {
    default: Vec<f64>,
    /// Tests on a row's number, as [stride, arity, state], and the counts where they all hold.
    rules: Vec<(Vec<[u64; 3]>, Vec<f64>)>,
}

impl FamilyPrior {
    /// The prior counts for one combination of parents, numbered with the last parent changing fastest.
    pub fn row(&self, row: u64) -> &[f64] {
        let covers = |tests: &[[u64; 3]]| tests.iter().all(|&[stride, arity, state]| row / stride % arity == state);
        self.rules.iter().find(|rule| covers(&rule.0)).map_or(&self.default, |rule| &rule.1)
    }
}
