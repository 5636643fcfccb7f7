//! The averaged network, with its slider and a card for each variable.

use std::fmt::Write;

use crate::average::{PredictOptions, Simulator};
use crate::error::{Error, Result};
use crate::monitor::Deadline;
use crate::posterior::{Posterior, Selection};
use crate::report::figures::{probability, significant};
use crate::report::layout::Layout;
use crate::report::page::escaped;
use crate::report::picture::{Picture, SUPPORTED};

/// With more variables than this, marginals come from simulated rows, since a network may be too wide for exact ones.
const MOST_EXACT: usize = 40;
const SIMULATED_ROWS: usize = 20_000;

/// Each variable's averaged marginal distribution.
fn marginals(posterior: &Posterior, deadline: Deadline) -> Result<Vec<Vec<f64>>> {
    let (ensemble, variables) = (posterior.ensemble(&Selection::default())?.until(deadline), &posterior.variables);
    if variables.len() <= MOST_EXACT {
        let names: Vec<&String> = variables.iter().map(|variable| &variable.name).collect();
        return Ok(ensemble
            .predictor(&names, &PredictOptions::default())?
            .predict(&[])?
            .into_iter()
            .map(|forecast| forecast.probabilities)
            .collect());
    }
    let mut simulator = ensemble.simulator()?;
    simulator.columns = (0..variables.len()).collect();
    let mut shares: Vec<Vec<f64>> = variables.iter().map(|variable| vec![0.0; variable.states.len()]).collect();
    let rows = SIMULATED_ROWS.min((deadline.work_left() / 60.0) as usize / variables.len()).max(100);
    let codes = (0..Simulator::blocks(rows)).flat_map(|block| simulator.block(block, rows));
    codes
        .zip((0..variables.len()).cycle())
        .for_each(|(code, node)| shares[node][usize::from(code)] += 1.0 / rows as f64);
    Ok(shares)
}

fn bar(label: &str, share: f64, figure: &str) -> String {
    format!(
        "<tr><td>{}</td><td class=\"number\">{}</td><td><span class=\"bar\" style=\"width:{:.0}px\"></span></td></tr>",
        escaped(label),
        escaped(figure),
        80.0 * share
    )
}

fn card(picture: &Picture, node: usize, marginal: &[f64]) -> String {
    let variables = picture.variables;
    let states: String = variables[node]
        .states
        .iter()
        .zip(marginal)
        .take(30)
        .map(|(state, &share)| bar(state, share, &significant(share, 2)))
        .collect();
    let neighbour = |edge: &crate::report::Edge| {
        let (other, mark) = if edge.from == node { (edge.to, "→") } else { (edge.from, "←") };
        let label = format!("{} {}", if edge.is_directed { mark } else { "—" }, variables[other].name);
        bar(&label, edge.probability.unwrap_or(0.0), &edge.probability.map(probability).unwrap_or_default())
    };
    let neighbours: String =
        picture.edges.iter().filter(|edge| edge.from == node || edge.to == node).map(neighbour).collect();
    let neighbours = if neighbours.is_empty() { "<tr><td>None</td></tr>" } else { &neighbours };
    format!(
        "<div class=\"card\" id=\"card-{node}\" hidden><h3>{}</h3><h4>Distribution</h4><table>{states}</table><h4>Neighbours</h4><table>{neighbours}</table></div>\n",
        escaped(&variables[node].name)
    )
}

/// `floor` is the least probability of any link in the picture.
pub(super) fn html(
    posterior: &Posterior,
    picture: &Picture,
    layout: &Layout,
    floor: f64,
    deadline: Deadline,
) -> Result<String> {
    let mut html = String::from("<p>");
    let is_average = posterior.method != crate::Method::Best;
    if is_average {
        _ = write!(
            html,
            "A thicker line is a more probable link. It has an arrowhead only if one direction holds at least {:.0}% of that probability. ",
            100.0 * SUPPORTED
        );
    }
    html += if posterior.variables.iter().any(|variable| variable.latent) {
        "A dashed box is never observed. "
    } else {
        ""
    };
    html += "<span class=\"screen\">Click a variable for its neighbours and its distribution.</span></p>\n<div class=\"controls\">";
    if is_average {
        let start = if posterior.variables.len() > 12 { 0.5 } else { 0.25 };
        _ = write!(
            html,
            "<label>Links with a probability of at least <output id=\"level\">{start:.2}</output> <input id=\"threshold\" type=\"range\" min=\"{floor}\" max=\"1\" step=\"0.01\" value=\"{start}\"></label>"
        );
    }
    if layout.size.0 > 1100.0 {
        html += "<label class=\"screen\"><input id=\"fit\" type=\"checkbox\"> Fit to the window</label>";
    }
    // A table too large to hold costs the page its distributions, and nothing else.
    let marginals = marginals(posterior, deadline).or_else(|error| {
        if matches!(error, Error::TooLarge(_)) { Ok(vec![Vec::new(); posterior.variables.len()]) } else { Err(error) }
    })?;
    let cards: String = marginals.iter().enumerate().map(|(node, marginal)| card(picture, node, marginal)).collect();
    let scale = (420.0 / layout.size.0.max(layout.size.1)).clamp(1.0, 1.4);
    _ = write!(
        html,
        "</div>\n<div class=\"stage\"><div id=\"network\" class=\"scroll tall\" style=\"--least:{:.0}px\">{}</div>\n{cards}</div>\n",
        0.7 * layout.size.0,
        picture.svg(layout, scale, true)
    );
    Ok(html)
}
