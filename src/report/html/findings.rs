//! The first screen: whether to trust the run, and then the answers.

use maud::{Markup, html};

use super::blocks::paragraph;
use super::intervals::Axis;
use crate::report::figures::{counted, probability, probability_within, significant, with_interval};
use crate::report::page::legible;
use crate::report::picture::{Edge, Picture};
use crate::report::results::{Placing, Quantity, Results};
use crate::spec::{Method, Query};

/// A sentence on the links with a probability in this range, if there are any.
fn link_sentence(picture: &Picture, range: std::ops::Range<f64>, standing: &str) -> Option<String> {
    let links = picture
        .edges
        .iter()
        .filter(|edge| !edge.is_required && edge.probability.is_some_and(|share| range.contains(&share)));
    let name = |edge: &Edge| format!("{} with {}", picture.variables[edge.from].name, picture.variables[edge.to].name);
    let names: Vec<String> = links.map(name).collect();
    let list = if names.len() <= 4 { format!(": {}", names.join("; ")) } else { String::new() };
    let verb = if names.len() == 1 { "is" } else { "are" };
    (!names.is_empty()).then(|| format!("{} {verb} {standing}{list}.", counted(names.len() as u64, "link")))
}

impl Results {
    /// Quantities that share a scale, as a forest plot.
    fn forest(&self, quantities: &[Quantity]) -> Markup {
        let ends = |own: &Quantity| [own.average.lower, own.average.median, own.average.upper];
        let null =
            Query::parse(&quantities[0].query, &self.run.posterior.variables).ok().and_then(|query| query.no_effect());
        let axis = Axis::over(quantities.iter().map(ends), null);
        let crude = |own: &Quantity| self.run.posterior.crude.iter().find(|crude| crude.name == own.average.name);
        html! {
            tbody { @for (place, own) in quantities.iter().enumerate() {
                tr {
                    td {
                        b { (legible(&own.label)) }
                        @if own.definition != own.label && own.average.strata.is_empty() { small { (legible(&own.definition)) } }
                        @else if let Some((_, unit)) = own.definition.rsplit_once(", per ") { small { "per " (unit) } }
                    }
                    td.number {
                        (own.average.brief())
                        @if let Some(crude) = crude(own) { small { "crude " (with_interval([crude.estimate, crude.lower, crude.upper])) } }
                        @if let Some((chance, given)) = own.average.no_effect.zip(own.average.given_effect()).filter(|_| own.average.doubts_effect()) {
                            small { "P(no effect) " (probability_within(chance, own.average.errors.no_effect)) }
                            small { "if any, " (given) }
                        }
                    }
                    td.picture { (axis.row(ends(own), place + 1 == quantities.len(), &own.average.brief())) }
                }
            } }
        }
    }

    fn graph_sentence(&self, main: &Picture, fits_badly: bool) -> String {
        let posterior = &self.run.posterior;
        let (rows, variables) = (counted(posterior.rows, "row"), counted(posterior.variables.len() as u64, "variable"));
        let mut text = format!("The table has {rows} and {variables}.");
        let required = main.edges.iter().filter(|edge| edge.is_required).count() as u64;
        if required > 0 {
            text += &format!(
                " The analyst required {}, so the data are no evidence for {}.",
                counted(required, "link"),
                if required == 1 { "it" } else { "them" }
            );
        }
        if posterior.method == Method::Best {
            return format!("{text} The best network has {}.", counted(main.edges.len() as u64, "link"));
        }
        let certain = link_sentence(
            main,
            0.95..2.0,
            if posterior.convergence.converged { "nearly certain" } else { "in nearly every graph so far" },
        )
        .or((required == 0).then(|| "No link is nearly certain.".into()));
        let links = certain.into_iter().chain(link_sentence(main, 0.5..0.95, "less sure, but more likely than not"));
        let (best, is_trusted) = (&self.models()[0], posterior.convergence.converged && !fits_badly);
        let name = best.name().map(|name| format!(", '{name}',")).unwrap_or_default();
        let models = match best.probability() {
            _ if !is_trusted => None,
            Some(1.0) if required == main.edges.len() as u64 => None,
            Some(share) if share >= 0.9 => Some(format!("The best model{name} has probability {} among those allowed.", probability(share.min(0.9999)))),
            Some(share) => Some(format!("The best model{name} has probability {}, so answers should average over the models.", significant(share, 2))),
            None => Some("So many models are plausible that none has a probability large enough to measure. Rely on the links, not on one graph.".into()),
        };
        Vec::from_iter([text].into_iter().chain(links).chain(models)).join(" ")
    }

    pub(super) fn findings(&self, main: &Picture, misfit: Option<String>) -> Markup {
        let posterior = &self.run.posterior;
        let measure = |own: &Quantity| own.label.split([',', ':']).next().map(str::to_owned);
        let share_scale = |a: &Quantity, b: &Quantity| {
            a.place == b.place && a.place != Placing::Ranked && (a.place != Placing::Effect || measure(a) == measure(b))
        };
        let mut quantities = self.quantities.clone();
        quantities.sort_by_key(|own| {
            self.quantities.iter().position(|first| share_scale(first, own) || first.label == own.label)
        });
        html! {
            @if let Some(misfit) = &misfit { p.verdict.warning { (legible(misfit)) } }
            p.verdict.warning[!posterior.convergence.converged] { (posterior.verdict()) }
            @if let Some(heading) = self.effect_heading() { h3 { (legible(&heading)) } }
            @if !quantities.is_empty() {
                table.answers.wide {
                    thead { tr { th { "Quantity" } th.number { "Median (95% interval)" } th { span.unseen { "Picture" } } } }
                    @for group in quantities.chunk_by(share_scale) { (self.forest(group)) }
                }
            }
            (paragraph(&self.graph_sentence(main, misfit.is_some())))
            @for note in &self.notes { (paragraph(note)) }
        }
    }
}
