//! What `learn` and `show` print: the ranked models, the links, the quantities and the verdict.

use rayon::prelude::*;
use serde_json::{Map, Value, json};

use super::answers::NO_HIDDEN_CAUSE;
use super::compare::Comparison;
use super::figures::{counted, exact, grouped, probability, significant};
use super::page::{Block, Format, Grid, Page};
use super::picture::{Edge, Picture};
use super::wording::{arcs_text, difference_text, identification, window_sentence};
use crate::average::{Answer, QueryOptions};
use crate::error::{Error, Result};
use crate::formats::Run;
use crate::network::Network;
use crate::posterior::{Average, Method, Model, NamedQuantity, Selection, Window};
use crate::prior::{GraphPrior, Score};

/// Text lists the links at least this probable, up to this many.
const LEAST_LINK: f64 = 0.05;
const MOST_LINKS: usize = 100;

/// What to show of a run.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Which models to list and average over.
    pub selection: Selection,
    /// The most models to list, apart from named ones; all of them by default.
    pub top: Option<usize>,
    /// Quantities in addition to the run's own.
    pub quantities: Vec<NamedQuantity>,
    /// Whether CSV holds the arcs instead of the models.
    pub arcs: bool,
    /// A known network to compare the best model with.
    pub compare: Option<Network>,
}

/// One quantity, averaged and under each listed model in which it has a value.
pub(super) struct Quantity {
    pub average: Answer,
    pub by_model: Vec<Option<Answer>>,
}

/// A run's findings, ready to be written in any format.
pub struct Results<'a> {
    pub(super) run: &'a Run,
    view: View,
    pub(super) window: Window<'a>,
    pub(super) shown: usize,
    pub(super) quantities: Vec<Quantity>,
    pub(super) notes: Vec<String>,
    comparison: Option<Comparison>,
}

impl<'a> Results<'a> {
    /// Collects the window and computes the quantities.
    pub fn new(run: &'a Run, view: &View) -> Result<Self> {
        let posterior = &run.posterior;
        let window = posterior.window(&view.selection)?;
        let shown = if window.models[0].name().is_some() { usize::MAX } else { view.top.unwrap_or(usize::MAX).max(1) }
            .min(window.models.len());
        let mut wanted: Vec<&NamedQuantity> = posterior.settings.quantities.iter().collect();
        wanted.extend(view.quantities.iter().filter(|extra| !posterior.settings.quantities.contains(extra)));
        let mut quantities = Vec::new();
        for quantity in &wanted {
            let draws = QueryOptions::default().draws;
            let of_model = |(rank, model): (usize, &Model)| match model
                .ensemble()?
                .named(quantity, if rank < 10 { draws / 4 } else { (draws / rank).max(1000) })
            {
                Err(Error::Query(_)) => Ok(Vec::new()),
                answers => {
                    answers.map(|answers| answers.into_iter().filter(|_| model.probability() != Some(0.0)).collect())
                }
            };
            let by_model: Vec<Vec<Answer>> =
                window.models[..shown].par_iter().enumerate().map(of_model).collect::<Result<_>>()?;
            for average in posterior.ensemble(&view.selection)?.named(quantity, draws)? {
                let by_model = by_model
                    .iter()
                    .map(|answers| answers.iter().find(|answer| answer.name == average.name).cloned())
                    .collect();
                quantities.push(Quantity { average, by_model });
            }
        }
        let pairs: Vec<(&str, &str)> =
            wanted.iter().map(|quantity| (quantity.name.as_str(), quantity.query.as_str())).collect();
        let mut notes = identification(&window.models[..shown], &pairs, true)?;
        notes.extend(quantities.iter().any(|quantity| quantity.average.causal).then(|| NO_HIDDEN_CAUSE.into()));
        let comparison = view.compare.as_ref().map(|known| window.models[0].compare(known)).transpose()?;
        notes.extend(comparison.as_ref().map(Comparison::sentence));
        Ok(Self { run, view: view.clone(), window, shown, quantities, notes, comparison })
    }

    /// The results as text, JSON, CSV or Markdown.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    pub(super) fn models(&self) -> &[Model<'a>] {
        &self.window.models[..self.shown]
    }

    pub(super) fn model_heading(&self) -> String {
        let settings = &self.run.posterior.settings;
        let score = if settings.score == Score::K2 { "K2".into() } else { format!("BDeu with ess {}", settings.ess) };
        let tables =
            if settings.priors.is_empty() { score } else { format!("the study's priors, and otherwise {score}") };
        match self.run.posterior.method {
            _ if !settings.models.is_empty() => "The study's models".into(),
            Method::Best => format!("Best network ({tables})"),
            _ => format!(
                "Most probable models ({tables}; {} graph prior)",
                if settings.graph_prior == GraphPrior::Fair { "fair" } else { "uniform" }
            ),
        }
    }

    /// The ranked table. With a quantity it has that quantity's figures for each model, and then their average.
    pub(super) fn ranked(&self, quantity: Option<&Quantity>, is_first: bool) -> Grid {
        let models = self.models();
        let unknown = |value: Option<String>| value.unwrap_or("?".into());
        let (is_listed, is_ranked) = (models[0].name().is_some(), self.run.posterior.method != Method::Best);
        let mut columns: Vec<(&str, Vec<String>, String)> = Vec::new();
        let mut add =
            |wanted: bool, title, cell: &dyn Fn(usize, &Model) -> String, last: String| {
                columns.extend(wanted.then(|| {
                    (title, models.iter().enumerate().map(|(index, model)| cell(index, model)).collect(), last)
                }));
            };
        let averaged = ["Averaged", "Window average", "Best alone"][self.view.selection.average as usize];
        add(!is_listed, "Rank", &|index, _| (index + 1).to_string(), "All".into());
        add(is_listed, "Model", &|_, model| model.name().unwrap_or_default().into(), averaged.into());
        add(
            is_ranked,
            "Probability",
            &|_, model| {
                unknown(
                    model
                        .probability()
                        .map(|value| if value >= 0.001 { probability(value) } else { significant(value, 2) }),
                )
            },
            String::new(),
        );
        add(
            is_ranked && is_first && !(is_listed && quantity.is_some()),
            "In window",
            &|_, model| probability(model.window_weight()),
            String::new(),
        );
        let has_scores = models.iter().any(|model| model.log_marginal_likelihood().is_some());
        add(
            is_first && has_scores,
            "Log score",
            &|_, model| unknown(model.log_marginal_likelihood().map(|score| format!("{score:.2}"))),
            String::new(),
        );
        add(
            is_first && !is_listed && quantity.is_none(),
            "DAGs",
            &|_, model| {
                if model.dag_count() < 1e7 {
                    grouped(model.dag_count() as u64)
                } else {
                    significant(model.dag_count(), 2)
                }
            },
            String::new(),
        );
        if let Some(Quantity { average, by_model }) = quantity {
            type Figure = fn(&Answer) -> Option<f64>;
            let figures: [(&str, Figure); 3] =
                [("Mode", |answer| Some(answer.mode)), ("Mean", |answer| answer.mean), ("SD", |answer| answer.sd)];
            for (title, figure) in figures {
                add(
                    true,
                    title,
                    &|index, _| average.figure(by_model[index].as_ref().and_then(figure)),
                    average.figure(figure(average)),
                );
            }
        }
        let arcs = |index: usize, model: &Model| {
            if index == 0 { arcs_text(model) } else { difference_text(model, &models[0]) }
        };
        add(
            is_first,
            if models.len() > 1 { "Arcs, then changes from the best" } else { "Arcs" },
            &arcs,
            if is_listed { "" } else { averaged }.into(),
        );
        let mut grid = Grid::new(columns.iter().map(|column| column.0));
        grid.rows =
            (0..models.len()).map(|index| columns.iter().map(|column| column.1[index].clone()).collect()).collect();
        grid.rows.extend(quantity.map(|_| columns.iter().map(|column| column.2.clone()).collect()));
        grid
    }

    pub(super) fn quantity_sentence(&self, quantity: &Quantity) -> String {
        let scope = match (self.run.posterior.method, self.view.selection.average) {
            (Method::Best, _) | (_, Average::Best) => "Under the best model",
            (_, Average::Window) => "Averaged over the window",
            (_, Average::Posterior) => "Averaged over the whole posterior",
        };
        format!("{scope}, {}", quantity.average.sentence())
    }

    pub(super) fn window_text(&self) -> String {
        let has_undirected = self.models().iter().any(|model| model.dag_count() > 1.0);
        let key = has_undirected.then_some("A model stands for all the DAGs that no data could tell apart; a -- b is a link whose direction they leave open.");
        let window = (self.run.posterior.method != Method::Best)
            .then(|| window_sentence(&self.window, self.view.selection.razor, self.shown));
        key.map(str::to_owned).into_iter().chain(window).collect::<Vec<_>>().join(" ")
    }

    fn link_blocks(&self) -> Vec<Block> {
        let Picture { edges: links, variables, .. } = Picture::of_average(&self.run.posterior, LEAST_LINK);
        if links.is_empty() {
            return vec![Block::Paragraph(format!("No link has a probability of {LEAST_LINK} or more."))];
        }
        let mut grid = Grid::new(["A", "B", "Linked", "A -> B", "B -> A"]);
        let row = |link: &Edge| {
            // Only knowledge makes a link certain; otherwise 1 is a matter of rounding.
            let linked = link.probability.unwrap_or(0.0);
            let most = if link.forward == 1.0 && self.run.posterior.convergence.by_model { 1.0 } else { 0.9999 };
            let shares = [linked, link.forward, link.back].map(|share| probability(share.min(most)));
            [link.from, link.to].map(|node| variables[node].name.clone()).into_iter().chain(shares).collect()
        };
        grid.rows = links.iter().take(MOST_LINKS).map(row).collect();
        let more = (links.len() > MOST_LINKS).then(|| {
            Block::Paragraph(format!(
                "{} not shown; --format csv --arcs lists every arc.",
                counted((links.len() - MOST_LINKS) as u64, "weaker link")
            ))
        });
        [Block::Heading(format!("Links with a probability of {LEAST_LINK} or more")), Block::Table(grid)]
            .into_iter()
            .chain(more)
            .collect()
    }

    fn answers_json<'q>(answers: impl Iterator<Item = &'q Answer>) -> Map<String, Value> {
        answers.map(|answer| (answer.name.clone(), json!(answer))).collect()
    }
}

impl Page for Results<'_> {
    fn blocks(&self) -> Vec<Block> {
        let posterior = &self.run.posterior;
        let mut blocks: Vec<Block> = self
            .run
            .table
            .iter()
            .map(|table| table.summary())
            .chain(posterior.warning())
            .map(Block::Paragraph)
            .collect();
        let about = |quantity: &Quantity| format!(", with {}", quantity.average.name);
        blocks.push(Block::Heading(self.model_heading() + &self.quantities.first().map(about).unwrap_or_default()));
        blocks.push(Block::Table(self.ranked(self.quantities.first(), true)));
        for (index, quantity) in self.quantities.iter().enumerate() {
            if index > 0 {
                blocks.extend([
                    Block::Heading(format!("The same models{}", about(quantity))),
                    Block::Table(self.ranked(Some(quantity), false)),
                ]);
            }
            blocks.push(Block::Paragraph(self.quantity_sentence(quantity)));
        }
        blocks.extend(
            self.notes
                .iter()
                .cloned()
                .chain([self.window_text()])
                .filter(|text| !text.is_empty())
                .map(Block::Paragraph),
        );
        if posterior.method != Method::Best && posterior.variables.len() > 1 {
            blocks.extend(self.link_blocks());
        }
        blocks.extend(posterior.convergence.converged.then(|| Block::Paragraph(posterior.verdict())));
        blocks
    }

    fn json(&self) -> Value {
        let posterior = &self.run.posterior;
        let model = |(index, model): (usize, &Model)| {
            let dags = model.dag_count();
            json!({
                "name": model.name(),
                "probability": model.probability(),
                "error": model.error(),
                "window_weight": (posterior.method != Method::Best).then(|| model.window_weight()),
                "dags": if dags < 9e15 { json!(dags as u64) } else { json!(dags) },
                "log_marginal_likelihood": model.log_marginal_likelihood(),
                "directed": model.directed(),
                "undirected": model.undirected(),
                "dag": model.arcs(),
                "quantities": Self::answers_json(self.quantities.iter().filter_map(|quantity| quantity.by_model[index].as_ref())),
            })
        };
        let variable = |variable: &crate::Variable| {
            let mut json = json!(variable);
            json.as_object_mut().map(|fields| fields.shift_remove("position"));
            json
        };
        json!({
            "rows": posterior.rows,
            "missing_cells": posterior.missing_cells,
            "variables": posterior.variables().into_iter().map(variable).collect::<Value>(),
            "method": posterior.method,
            "converged": posterior.convergence.converged,
            "convergence": posterior.convergence,
            "log_normalising_constant": posterior.log_normaliser,
            "window_mass": self.window.mass,
            "window_cut_short": self.window.cut_short,
            "models": self.models().iter().enumerate().map(model).collect::<Value>(),
            "arcs": posterior.arcs().into_iter().filter(|arc| arc.probability >= 1e-8).collect::<Vec<_>>(),
            "quantities": Self::answers_json(self.quantities.iter().map(|quantity| &quantity.average)),
            "comparison": self.comparison,
            "notes": self.notes,
        })
    }

    fn csv(&self) -> Grid {
        if self.view.arcs {
            let rows = self
                .run
                .posterior
                .arcs()
                .into_iter()
                .map(|arc| vec![arc.from.into(), arc.to.into(), exact(arc.probability), exact(arc.error)])
                .collect();
            return Grid { rows, ..Grid::new(["from", "to", "probability", "error"]) };
        }
        let mut grid =
            Grid::new(["rank", "name", "probability", "window_weight", "log_marginal_likelihood", "dags", "arcs"]);
        grid.header.extend(self.quantities.iter().flat_map(|quantity| {
            ["mode", "mean", "sd", "lower", "upper"].map(|figure| format!("{} {figure}", quantity.average.name))
        }));
        let figures = |answer: Option<&Answer>| {
            answer
                .map_or([None; 5], |answer| {
                    [Some(answer.mode), answer.mean, answer.sd, Some(answer.lower), Some(answer.upper)]
                })
                .map(exact)
        };
        for (index, model) in self.models().iter().enumerate() {
            let numbers = [
                model.probability(),
                Some(model.window_weight()),
                model.log_marginal_likelihood(),
                Some(model.dag_count()),
            ]
            .map(exact);
            let start = [(index + 1).to_string(), model.name().unwrap_or_default().into()]
                .into_iter()
                .chain(numbers)
                .chain([arcs_text(model)]);
            grid.rows.push(
                start
                    .chain(self.quantities.iter().flat_map(|quantity| figures(quantity.by_model[index].as_ref())))
                    .collect(),
            );
        }
        if !self.quantities.is_empty() {
            let start = ["", "averaged", "", "", "", "", ""].map(str::to_owned).into_iter();
            grid.rows.push(
                start.chain(self.quantities.iter().flat_map(|quantity| figures(Some(&quantity.average)))).collect(),
            );
        }
        grid
    }
}
