//! Settings resolved against a table's variables. No text is read after this.

use super::knowledge::{Knowledge, graph_with};
use super::parameters::{ParameterPrior, Score, TablePrior};
use super::settings::{Candidate, ClassRange, Settings};
use super::structure::{CellLimit, GraphPrior, StructurePrior};
use crate::data::{Collection, Variable, display_order, find_variable};
use crate::error::Result;
use crate::graph::{NodeSet, arcs};
use crate::math::log_sum_exp;

/// A graph that is weighed on its own, under its own prior on tables.
#[derive(Clone)]
pub(crate) struct Listed {
    pub name: String,
    pub dag: Vec<NodeSet>,
    pub log_prior: f64,
}

pub(crate) struct Specification {
    pub structure: StructurePrior,
    /// With regressions: a flat prior with the limit on cells alone, under which a table's weight is its evidence.
    pub flat: Option<StructurePrior>,
    /// When there are any, no other graph is considered.
    pub listed: Vec<Listed>,
    /// The priors on tables: number 0 is the shared one, and number i + 1 is that of listed model i.
    pub priors: Vec<ParameterPrior>,
}

impl Candidate {
    /// Its DAG, with the required arcs.
    pub(crate) fn graph(&self, structure: &StructurePrior, variables: &[Variable]) -> Result<Vec<NodeSet>> {
        allowed(graph_with(structure.required.clone(), &self.arcs, variables)?, structure, variables)
    }
}

fn allowed(dag: Vec<NodeSet>, structure: &StructurePrior, variables: &[Variable]) -> Result<Vec<NodeSet>> {
    structure.check_size(&dag, variables)?;
    if let Some((parent, child)) = arcs(&dag).find(|&(parent, child)| !structure.may_link(parent, child)) {
        let [parent, child] = [parent, child].map(|node| &variables[node].name);
        bail!(Settings, "its arc '{parent}->{child}' is forbidden; remove the arc or the rule");
    }
    Ok(dag)
}

impl Specification {
    /// With [`Settings::classes`], the last of the `variables` must be the latent class.
    pub fn new(variables: &[Variable], rows: u64, collection: &Collection, settings: &Settings) -> Result<Self> {
        settings.check()?;
        let effective_rows = collection.effective_rows.map_or(rows, |rows| rows as u64);
        let most_cells = match settings.max_cells {
            CellLimit::Rows => Some(effective_rows),
            CellLimit::Cells(cells) => Some(cells),
            CellLimit::None => None,
        };
        let Settings { graph_prior, knowledge, max_parents, .. } = settings;
        let mut structure = StructurePrior::new(variables, *graph_prior, knowledge, *max_parents, most_cells)?;
        structure.targets.clone_from(&collection.targets);
        let prior = |own: &[TablePrior]| {
            Ok(ParameterPrior::new(variables, settings.score, settings.ess, &[&settings.priors, own])?
                .counted_in(collection.unit))
        };
        let (mut listed, mut priors) = (Vec::new(), vec![prior(&[])?]);
        let flat = || StructurePrior::new(variables, GraphPrior::Uniform, &Knowledge::default(), None, most_cells);
        let flat = settings.score.has_regressions().then(flat).transpose()?;
        if flat.is_some() {
            structure.allow_regressions(variables, &priors[0]);
        }
        if settings.score == Score::Auto {
            structure.discourage_crowds(effective_rows);
        }
        structure.check_size(&structure.required, variables)?;
        let mut list = |name: String, weight: f64, resolved: Result<(Vec<NodeSet>, ParameterPrior)>| {
            let (dag, prior) = resolved.map_err(|error| error.at(format!("model '{name}'")))?;
            priors.push(prior);
            listed.push(Listed { name, dag, log_prior: weight.ln() });
            Ok(())
        };
        for model in &settings.models {
            let resolved = model.graph(&structure, variables).and_then(|dag| {
                model.priors.iter().try_for_each(|prior| prior.check_applies(&dag, variables))?;
                Ok((dag, prior(&model.priors)?))
            });
            list(model.name.clone(), model.weight, resolved)?;
        }
        // Naive Bayes and latent classes are section 5.3 of Madigan and Ridgeway (2002).
        let star = |centre: usize| {
            let mut dag = structure.required.clone();
            (0..dag.len()).filter(|&leaf| leaf != centre).for_each(|leaf| dag[leaf].insert(centre));
            allowed(graph_with(dag, &[""; 0], variables)?, &structure, variables)
        };
        if let Some(target) = &settings.naive_bayes {
            let centre = find_variable(variables, target).map_err(|error| error.about("naive_bayes"))?;
            list("naive Bayes".into(), 1.0, star(centre).and_then(|dag| Ok((dag, prior(&[])?))))?;
        }
        for classes in settings.classes.into_iter().flat_map(|ClassRange(least, most)| least..=most) {
            let latent = display_order(variables)[variables.len() - 1];
            // Every prior count is 1 within a class, and only the first classes can occur.
            let count = |node: usize, state: usize| match node == latent {
                true => f64::from(state < classes),
                false => variables[latent].states.len() as f64,
            };
            let name = if classes == 1 { "1 class".into() } else { format!("{classes} classes") };
            list(name, 1.0, star(latent).and_then(|dag| Ok((dag, prior(&[])?.overruled(variables, count)))))?;
        }
        let log_total = log_sum_exp(listed.iter().map(|model| model.log_prior));
        listed.iter_mut().for_each(|model| model.log_prior -= log_total);
        Ok(Self { structure, flat, listed, priors })
    }
}
