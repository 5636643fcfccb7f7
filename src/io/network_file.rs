//! What the readers of network formats share.

use crate::data::{Variable, table_cells};
use crate::error::Result;
use crate::graph::NodeSet;
use crate::inference::Network;

/// A table as a file gives it: parents in the file's order, the last changing fastest and the child faster still.
pub(super) struct GivenTable {
    pub parents: Vec<usize>,
    pub values: Vec<f64>,
}

/// The number of cells of a family that a file lists, once it is known to be sound.
pub(super) fn checked_cells(variables: &[Variable], child: usize, parents: &[usize]) -> Result<usize> {
    let set: NodeSet = parents.iter().copied().collect();
    if set.len() < parents.len() || set.contains(child) {
        bail!(Input, "the table of '{}' names a variable twice", variables[child].name);
    }
    table_cells(variables, child, &set)
}

/// Puts parents in order and renormalises rows, which files round.
pub(super) fn assemble(mut variables: Vec<Variable>, listed: Vec<Option<GivenTable>>) -> Result<Network> {
    variables.iter_mut().enumerate().for_each(|(position, variable)| variable.position = position);
    let (mut graph, mut tables) = (Vec::new(), Vec::new());
    for (Variable { name, states, .. }, listed) in variables.iter().zip(listed) {
        let GivenTable { parents, values } = listed.ok_or_else(|| fault!(Input, "there is no table for '{name}'"))?;
        let shape: Vec<usize> =
            parents.iter().map(|&parent| variables[parent].states.len()).chain([states.len()]).collect();
        let mut axes: Vec<usize> = (0..shape.len()).collect();
        axes[..parents.len()].sort_by_key(|&axis| parents[axis]);
        let wrong_size =
            |_| fault!(Input, "the table of '{name}' should have {} numbers", shape.iter().product::<usize>());
        let array = ndarray::ArrayD::from_shape_vec(shape.clone(), values).map_err(wrong_size)?;
        let mut table: Vec<f64> = array.permuted_axes(axes).iter().copied().collect();
        for row in table.chunks_exact_mut(states.len()) {
            let total: f64 = row.iter().sum();
            if (total - 1.0).abs() > 0.02 || row.iter().any(|&cell| cell < 0.0) {
                let rule = "it must hold probabilities that add up to 1";
                bail!(Input, "a row of the table of '{name}' is {row:?}, but {rule}");
            }
            row.iter_mut().for_each(|cell| *cell /= total);
        }
        graph.push(parents.into_iter().collect());
        tables.push(table);
    }
    Network::new(variables, graph, tables)
}
