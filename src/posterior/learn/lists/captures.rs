//! The people found on overlapping lists, as strata of a table whose cell for no list is unknown.

use crate::data::{Dataset, Rows, Variable, display_order, quoted_list};
use crate::error::{Result, require};
use crate::graph::NodeSet;
use crate::missing::impossible_row;
use crate::spec::listed;

/// The labels that say that someone is not on a list.
const ABSENT: [&str; 10] = ["0", "no", "n", "false", "f", "absent", "missed", "out", "-", "(blank)"];
/// The most covariates that stratify at once, the most strata, and the most covariates that are tried.
const MOST_STRATIFYING: usize = 2;
const MOST_STRATA: usize = 40;
const MOST_COVARIATES: usize = 8;

pub(super) struct Captures<'a> {
    pub data: &'a Dataset,
    pub lists: NodeSet,
    /// For each list, by variable, its state for those who are not on it.
    pub absent: Vec<u16>,
}

/// The people who share the states of some covariates.
pub(super) struct Stratum {
    pub rows: Rows,
    /// A row of theirs that is on no list.
    pub unseen: Vec<u16>,
}

impl<'a> Captures<'a> {
    pub fn new(data: &'a Dataset, names: &[String]) -> Result<Self> {
        let variables = &data.variables;
        let lists = names
            .iter()
            .map(|text| listed(text, variables))
            .collect::<Result<Vec<_>>>()
            .map_err(|error| error.about("lists"))?;
        let (lists, mut absent) = (NodeSet::from_iter(lists.concat()), vec![0; variables.len()]);
        require(
            lists.len() >= 2,
            "lists",
            "must name at least two lists, since only their overlap shows how many were missed",
        )?;
        data.collection.check_plain("an estimate from lists")?;
        require(data.observed_only(), "lists", "must be used without latent variables")?;
        for node in lists.iter() {
            let Variable { name, states, .. } = &variables[node];
            let found = Vec::from_iter(
                (0..states.len()).filter(|&state| ABSENT.contains(&states[state].to_lowercase().as_str())),
            );
            let (&[state], 2) = (&found[..], states.len()) else {
                let error = fault!(
                    Input,
                    "'{name}' has the states {}, and a list needs two: yes and no, 1 and 0, or true and false",
                    quoted_list(states, 6)
                );
                return Err(error.about("lists"));
            };
            if data.rows.missing_in(node) > 0 {
                let error =
                    fault!(Input, "'{name}' has missing cells, and each person must be on a list or not; fill them in");
                return Err(error.about("lists"));
            }
            absent[node] = state as u16;
        }
        if let Some(row) =
            (0..data.rows.len()).find(|&row| lists.iter().all(|node| data.rows.columns[node][row] == absent[node]))
        {
            let cause = "is on no list, and the table must hold only those who were found; delete the row";
            return Err(impossible_row(data, &Vec::from_iter(data.rows.row(row))).because(cause));
        }
        Ok(Self { data, lists, absent })
    }

    /// The sets of covariates that may stratify, the empty one first. A covariate with gaps cannot.
    pub fn stratifications(&self) -> Vec<NodeSet> {
        let (rows, mut sets) = (&self.data.rows, vec![NodeSet::default()]);
        let covariates = display_order(&self.data.variables)
            .into_iter()
            .filter(|&node| !self.lists.contains(node) && rows.missing_in(node) == 0);
        let mut covariates = Vec::from_iter(covariates.filter(|&node| (2..=MOST_STRATA).contains(&rows.arities[node])));
        covariates.sort_by_key(|&node| (rows.arities[node], node));
        for node in covariates.into_iter().take(MOST_COVARIATES) {
            let fits = |set: &NodeSet| set.len() <= MOST_STRATIFYING && self.cells(set) <= MOST_STRATA;
            sets.extend(Vec::from_iter(sets.iter().map(|set| set.toggled(node)).filter(fits)));
        }
        sets
    }

    pub fn cells(&self, covariates: &NodeSet) -> usize {
        covariates.iter().map(|node| self.data.rows.arities[node]).product()
    }

    /// Those in which someone was found.
    pub fn strata(&self, covariates: &NodeSet) -> Vec<Stratum> {
        let (rows, mut groups) = (&self.data.rows, std::collections::BTreeMap::<Vec<u16>, Vec<usize>>::new());
        (0..rows.len()).for_each(|row| {
            groups.entry(covariates.iter().map(|node| rows.columns[node][row]).collect()).or_default().push(row)
        });
        let stratum = |(states, own): (Vec<u16>, Vec<usize>)| {
            let mut unseen = self.absent.clone();
            covariates.iter().zip(states).for_each(|(node, state)| unseen[node] = state);
            Stratum { rows: rows.select(&own), unseen }
        };
        groups.into_iter().map(stratum).collect()
    }
}
