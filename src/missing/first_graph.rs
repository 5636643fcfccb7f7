//! The graph under which gaps are first filled.

use crate::data::Variable;
use crate::graph::{NodeSet, reached};
use crate::spec::{ParameterPrior, StructurePrior};

/// The required arcs, and arcs from the latent variables to all the others that they may reach.
/// A latent variable that began with no children would be imputed as noise, and never gain any.
pub(super) fn first_graph(variables: &[Variable], structure: &StructurePrior, prior: &ParameterPrior) -> Vec<NodeSet> {
    let mut graph = structure.required.clone();
    let has_children = |node: usize| structure.required.iter().any(|parents| parents.contains(node));
    for latent in (0..graph.len()).filter(|&node| variables[node].latent && !has_children(node)) {
        let ancestors = reached(graph.len(), |node| &graph[node], [latent]);
        for child in (0..graph.len()).filter(|&child| !variables[child].latent && !ancestors[child]) {
            // With the arc, an expert's prior might make some row impossible.
            let is_plain = prior.is_default(child);
            if is_plain && structure.allows(child, &graph[child].toggled(latent)) {
                graph[child].insert(latent);
            }
        }
    }
    graph
}
