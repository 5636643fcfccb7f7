//! What the readers of network formats share.

use std::path::Path;

use super::{bif, read_text, xmlbif};
use crate::dataset::Variable;
use crate::error::{Error, Result};
use crate::graph::NodeSet;
use crate::input::name_of;
use crate::network::{Network, table_cells};

/// A table as a file gives it: parents in the file's order, the last changing fastest and the child faster still.
pub(super) struct Listed {
    pub parents: Vec<usize>,
    pub values: Vec<f64>,
}

impl Network {
    /// Reads a BIF or XMLBIF network, gzipped or not.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_text(&read_text(path.as_ref())?).map_err(|error| error.at(name_of(path.as_ref())))
    }

    /// Reads the text of a BIF or XMLBIF network.
    pub fn from_text(text: &str) -> Result<Self> {
        if text.trim_start().starts_with('<') { xmlbif::parse(text) } else { bif::parse(text) }
    }
}

/// The number of cells of a family that a file lists, once it is known to be sound.
pub(super) fn checked_cells(variables: &[Variable], child: usize, parents: &[usize]) -> Result<usize> {
    let set: NodeSet = parents.iter().copied().collect();
    if set.len() < parents.len() || set.contains(child) {
        return Err(Error::Input(format!("the table of '{}' names a variable twice", variables[child].name)));
    }
    table_cells(variables, child, &set)
}

/// Puts parents in order and renormalises rows, which files round.
pub(super) fn assemble(mut variables: Vec<Variable>, listed: Vec<Option<Listed>>) -> Result<Network> {
    variables.iter_mut().enumerate().for_each(|(position, variable)| variable.position = position);
    let (mut graph, mut tables) = (Vec::new(), Vec::new());
    for (Variable { name, states, .. }, listed) in variables.iter().zip(listed) {
        let Listed { parents, values } =
            listed.ok_or_else(|| Error::Input(format!("there is no table for '{name}'")))?;
        let shape: Vec<usize> =
            parents.iter().map(|&parent| variables[parent].states.len()).chain([states.len()]).collect();
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        axes[..parents.len()].sort_by_key(|&axis| parents[axis]);
        let wrong_size =
            |_| Error::Input(format!("the table of '{name}' should have {} numbers", shape.iter().product::<usize>()));
        let mut table: Vec<f64> = ndarray::ArrayD::from_shape_vec(shape.clone(), values)
            .map_err(wrong_size)?
            .permuted_axes(axes)
            .iter()
            .copied()
            .collect();
        for row in table.chunks_exact_mut(states.len()) {
            let total: f64 = row.iter().sum();
            if total.is_nan() {
                return Err(Error::Input(format!(
                    "the table of '{name}' lacks a row for some combination of its parents"
                )));
            } else if (total - 1.0).abs() > 0.02 || row.iter().any(|&cell| cell < 0.0) {
                return Err(Error::Input(format!(
                    "a row of the table of '{name}' is {row:?}, but it must hold probabilities that add up to 1"
                )));
            }
            row.iter_mut().for_each(|cell| *cell /= total);
        }
        graph.push(parents.into_iter().collect());
        tables.push(table);
    }
    Network::new(variables, graph, tables)
}
