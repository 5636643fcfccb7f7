//! The averaged network, with its slider and a card for each variable.

use maud::{Markup, html};

use super::intervals::dependence_chart;
use crate::answers::{Dependence, PredictOptions, Simulator};
use crate::error::{Error, Result};
use crate::monitor::Deadline;
use crate::posterior::{Posterior, Selection};
use crate::report::figures::significant;
use crate::report::layout::Layout;
use crate::report::page::legible;
use crate::report::picture::{Picture, SUPPORTED};
use crate::spec::Method;

/// With more variables than this, marginals come from simulated rows, since a network may be too wide for exact ones.
const MOST_EXACT: usize = 40;
const SIMULATED_ROWS: usize = 20_000;

/// Each variable's averaged marginal distribution.
fn marginals(posterior: &Posterior, deadline: Deadline) -> Result<Vec<Vec<f64>>> {
    let (ensemble, variables) = (posterior.ensemble(&Selection::default())?.until(deadline), &posterior.variables);
    if variables.len() <= MOST_EXACT && !ensemble.needs_sampling() {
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
        .for_each(|(value, node)| shares[node][variables[node].code(value)] += 1.0 / rows as f64);
    Ok(shares)
}

fn bar(share: f64, figure: &str) -> Markup {
    let width = format!("width:{:.0}px", 80.0 * share);
    html! { td.number { (figure) } td { span.bar style=(width) {} } }
}

fn card(
    Picture { variables, edges, .. }: &Picture,
    node: usize,
    marginal: &[f64],
    dependences: &[Dependence],
) -> Markup {
    let (edges, name) =
        (edges.iter().filter(|edge| edge.from == node || edge.to == node), legible(&variables[node].name));
    html! {
        div.card id={ "card-" (node) } role="region" aria-label=(name) hidden {
            button.close aria-label="Close" { "×" }
            h3 { (name) }
            h4 { "Distribution" }
            table { @for (state, &share) in variables[node].states.iter().zip(marginal).take(30) { tr { td { (legible(state)) } (bar(share, &significant(share, 2))) } } }
            h4 { "Neighbours" }
            table {
                @for edge in edges {
                    @let (other, mark) = if edge.from == node { (edge.to, "→") } else { (edge.from, "←") };
                    @let figure = if edge.is_required { Some("required".into()) } else { edge.probability.map(|share| edge.figure(share)) };
                    tr.neighbour data-probability=[edge.probability.map(|own| format!("{own:.4}"))] {
                        td { (if edge.is_directed { mark } else { "—" }) " " button data-node=(other) { (legible(&variables[other].name)) } }
                        (bar(edge.probability.unwrap_or(0.0), &figure.unwrap_or_default()))
                    }
                }
                tr.alone { td { "None" } }
            }
            @for own in dependences { (dependence_chart(&variables[node], &variables[own.parent], &own.points)) }
            @if !dependences.is_empty() { small { "With 95% intervals, and any other parents at their medians or commonest states." } }
        }
    }
}

/// `floor` is the least probability of any link in the picture.
pub(super) fn stage(
    run: &Posterior,
    picture: &Picture,
    layout: &Layout,
    floor: f64,
    deadline: Deadline,
) -> Result<Markup> {
    let marginals = match marginals(run, deadline) {
        // A table too large to hold costs the page its distributions, and nothing else.
        Err(Error::TooLarge(_)) => vec![Vec::new(); run.variables.len()],
        marginals => marginals?,
    };
    let dependences = run.ensemble(&Selection::default())?.until(deadline).dependences();
    let (is_average, (width, height)) = (run.method != Method::Best, layout.size);
    let start = if run.variables.len() > 12 { "0.50" } else { "0.25" };
    Ok(html! {
        p {
            @if is_average {
                "A thicker line is a more probable link. It has an arrowhead only if one direction holds at least "
                (100.0 * SUPPORTED) "% of that probability. "
            }
            @if run.variables.iter().any(|variable| variable.latent) { "A dashed box is never observed. " }
            @if picture.edges.iter().any(|edge| edge.is_required) { "A purple line was required by the analyst. " }
            span.screen { "Click a variable for its neighbours and its distribution." }
        }
        div.controls {
            @if is_average {
                label {
                    "Links with a probability of at least " output #level { (start) } " "
                    input #threshold aria-label="The least probability of a link" autocomplete="off" type="range" min=(floor) max="1" step="0.01" value=(start);
                }
            }
            label.screen { "Find a variable " input #search type="search" list="names" autocomplete="off"; }
            datalist #names { @for variable in run.variables() { option value=(legible(&variable.name)) {} } }
            label.screen { input #only type="checkbox" autocomplete="off" checked[run.variables.len() > 40]; " Show only the chosen one's neighbours" }
            @if width > 1100.0 { label.screen { input #fit type="checkbox" autocomplete="off"; " Fit to the window" } }
        }
        div.stage {
            div #network.scroll.tall style=(format!("--least:{:.0}px", 0.7 * width)) {
                (picture.svg(layout, (420.0 / width.max(height)).clamp(1.0, 1.4), true))
            }
            @for (node, marginal) in marginals.iter().enumerate() { (card(picture, node, marginal, &dependences[node])) }
        }
    })
}
