//! What `learn` and `show` print: the ranked models, the links, the quantities and the verdict.

use rayon::prelude::*;

use super::answers::Figure;
use super::caveats::{note_on_overlap, notes_on_causes, notes_on_lists};
use super::compare::Comparison;
use super::figures::{counted, exact, grouped, grouped_number, probability, significant};
use super::page::{Block, Format, Grid, Page};
use super::picture::{Edge, Picture};
use super::wording::{arcs_text, difference_text, identification, window_sentence};
use crate::answers::{Answer, QueryOptions};
use crate::error::{Error, Result, Setting};
use crate::inference::Network;
use crate::monitor::Deadline;
use crate::posterior::{Average, Model, POPULATION, Run, Selection, Window, comparisons};
use crate::spec::{GraphPrior, Method, NamedQuantity, Query, Score};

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
    /// The time for computing quantities. If it is short, they rest on fewer draws and state larger errors.
    pub seconds: Option<f64>,
}

/// One quantity, averaged and under each listed model in which it has a value.
#[derive(Clone)]
pub(super) struct Quantity {
    pub average: Answer,
    pub by_model: Vec<Option<Answer>>,
    /// A short name, the query, and that with its unit.
    pub label: String,
    pub query: String,
    pub definition: String,
    pub place: Placing,
}

/// Where a quantity is shown.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placing {
    /// In the table of the run's effect.
    Effect,
    /// With the other rows of this query's table.
    Table(usize),
    /// Beside the ranked models.
    Ranked,
}

/// A run's findings, ready to be written in any format.
pub struct Results {
    pub(super) run: Run,
    pub(super) view: View,
    pub(super) window: Window,
    pub(super) shown: usize,
    pub(super) quantities: Vec<Quantity>,
    /// Assumptions and warnings.
    pub notes: Vec<String>,
    pub(super) comparison: Option<Comparison>,
    pub(super) deadline: Deadline,
}

impl Results {
    /// Collects the window and computes the quantities.
    pub fn new(run: &Run, view: &View) -> Result<Self> {
        let posterior = &run.posterior;
        let window = posterior.window(&view.selection)?;
        let shown = if window.models[0].name().is_some() { usize::MAX } else { view.top.unwrap_or(usize::MAX).max(1) }
            .min(window.models.len());
        let effect = posterior
            .spec
            .structure
            .effect
            .as_ref()
            .map(|effect| (effect, comparisons(effect, &posterior.variables, Some(&posterior.schema))));
        let of_effect = effect
            .as_ref()
            .map_or_else(Vec::new, |(effect, comparisons)| effect.quantities(&posterior.variables, comparisons));
        let population = posterior.population.as_ref().map(|_| NamedQuantity::from(POPULATION));
        let mut wanted: Vec<&NamedQuantity> = population.iter().chain(&posterior.settings.quantities).collect();
        wanted.extend(view.quantities.iter().filter(|extra| !posterior.settings.quantities.contains(extra)));
        let (mut quantities, mut binned, deadline) = (Vec::new(), Vec::new(), Deadline::after(view.seconds));
        for (done, quantity) in wanted.iter().enumerate() {
            let (draws, deadline) = (QueryOptions::default().draws, deadline.share(1.0 / (wanted.len() - done) as f64));
            let averages = posterior.ensemble(&view.selection)?.until(deadline.share(0.6)).named(quantity, draws)?;
            let of_model = |(rank, model): (usize, &Model)| {
                if model.probability() == Some(0.0)
                    || of_effect.contains(quantity)
                    || (rank > 0 && deadline.has_passed())
                {
                    return Ok(Vec::new());
                }
                let ensemble = model.ensemble()?.until(deadline.share(1.0 / shown as f64));
                match ensemble.named(quantity, if rank < 10 { draws / 4 } else { (draws / rank).max(1000) }) {
                    Err(Error::Query(_)) => Ok(Vec::new()),
                    answers => answers,
                }
            };
            let by_model: Vec<Vec<Answer>> =
                window.models[..shown].par_iter().enumerate().map(of_model).collect::<Result<_>>()?;
            binned.extend(
                Query::parse(&quantity.query, &posterior.variables)
                    .ok()
                    .and_then(|query| query.note_on_bins(&posterior.variables)),
            );
            let place = if of_effect.contains(quantity) {
                Placing::Effect
            } else if averages.len() > 1 {
                Placing::Table(done)
            } else {
                Placing::Ranked
            };
            for average in averages {
                let by_model = by_model
                    .iter()
                    .map(|answers| answers.iter().find(|answer| answer.name == average.name).cloned())
                    .collect();
                let strata =
                    Vec::from_iter(average.strata.iter().map(|(name, state)| format!("{name}={state}"))).join(", ");
                let label = match place {
                    Placing::Effect => [
                        quantity.name.split(" by ").next().unwrap_or_default().replacen("odds_ratio", "odds ratio", 1),
                        strata,
                    ]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .collect::<Vec<_>>()
                    .join(", "),
                    _ => average.name.clone(),
                };
                let definition = quantity.query.trim().to_owned()
                    + &if quantity.scale == 1.0 {
                        String::new()
                    } else {
                        format!(", per {}", grouped_number(quantity.scale))
                    };
                quantities.push(Quantity {
                    average,
                    by_model,
                    label,
                    query: quantity.query.clone(),
                    definition,
                    place,
                });
            }
        }
        let pairs: Vec<(&str, &str)> =
            wanted.iter().map(|quantity| (quantity.name.as_str(), quantity.query.as_str())).collect();
        let mut notes = identification(&window.models[..shown], &pairs, true, deadline)?;
        if let Some((effect, comparisons)) = &effect {
            notes.extend(note_on_overlap(posterior, effect, comparisons[0])?);
        }
        notes.extend(notes_on_causes(quantities.iter().map(|quantity| &quantity.average)));
        notes.extend(notes_on_lists(posterior));
        binned.dedup();
        notes.extend(binned);
        let comparison = view.compare.as_ref().map(|known| window.models[0].compare(known)).transpose()?;
        notes.extend(comparison.as_ref().map(Comparison::sentence));
        Ok(Self { run: run.clone(), view: view.clone(), window, shown, quantities, notes, comparison, deadline })
    }

    /// The results as text, JSON, CSV or Markdown.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    pub(super) fn models(&self) -> &[Model] {
        &self.window.models[..self.shown]
    }

    pub(super) fn model_heading(&self) -> String {
        let settings = &self.run.posterior.settings;
        let score = match settings.score {
            Score::Auto => "tables and regressions".into(),
            Score::Bdeu => format!("BDeu with ess {}", settings.ess),
            Score::K2 => "K2".into(),
            Score::Bge => "BGe".to_owned(),
        };
        let tables =
            if settings.priors.is_empty() { score } else { format!("the study's priors, and otherwise {score}") };
        match self.run.posterior.method {
            _ if !self.run.posterior.spec.listed.is_empty() => "The study's models".into(),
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
            &|_, model| unknown(self.window_weight(model).map(probability)),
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
        if let Some(Quantity { average, by_model, .. }) = quantity {
            for (title, figure) in [("Mode", Figure::Mode), ("Mean", Figure::Mean), ("SD", Figure::Sd)] {
                add(
                    true,
                    title,
                    &|index, _| by_model[index].as_ref().map_or("n/a".into(), |answer| answer.figure(figure)),
                    average.figure(figure),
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

    pub(super) fn link_blocks(&self) -> Vec<Block> {
        let Picture { edges: links, variables, .. } = Picture::of_average(&self.run.posterior, LEAST_LINK);
        if links.is_empty() {
            return vec![Block::Paragraph(format!("No link has a probability of {LEAST_LINK} or more."))];
        }
        let mut grid = Grid::new(["A", "B", "Linked", "A -> B", "B -> A"]);
        let row = |link: &Edge| {
            let mut shares = [link.probability.unwrap_or(0.0), link.forward, link.back].map(|share| link.figure(share));
            if link.is_required {
                shares[0] = "required".into();
            }
            [link.from, link.to].map(|node| variables[node].name.clone()).into_iter().chain(shares).collect()
        };
        grid.rows = links.iter().take(MOST_LINKS).map(row).collect();
        let more = (links.len() > MOST_LINKS).then(|| {
            Block::Paragraph(format!(
                "{} not shown; {} csv {} lists every arc.",
                counted((links.len() - MOST_LINKS) as u64, "weaker link"),
                Setting("format"),
                Setting("arcs")
            ))
        });
        [Block::Heading(format!("Links with a probability of {LEAST_LINK} or more")), Block::Table(grid)]
            .into_iter()
            .chain(more)
            .collect()
    }

    /// A model's share of the window, if the run could resolve it.
    pub(super) fn window_weight(&self, model: &Model) -> Option<f64> {
        self.run.posterior.has_model_weights().then(|| model.window_weight())
    }
}

impl Page for Results {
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
        let placed = |place: Placing| Vec::from_iter(self.quantities.iter().filter(|quantity| quantity.place == place));
        if let Some(heading) = self.effect_heading() {
            blocks.extend([Block::Heading(heading), Block::Table(self.answer_grid(&placed(Placing::Effect)))]);
            // The graphs of the adjusters are a nuisance here.
            if self.view.top == Some(1) && self.quantities.iter().all(|quantity| quantity.place == Placing::Effect) {
                let verdict = posterior.convergence.converged.then(|| posterior.verdict());
                blocks.extend(self.notes.iter().cloned().chain(verdict).map(Block::Paragraph));
                return blocks;
            }
        }
        for table in self
            .quantities
            .chunk_by(|a, b| a.place == b.place)
            .filter(|table| matches!(table[0].place, Placing::Table(_)))
        {
            blocks.extend([
                Block::Heading(table[0].definition.clone()),
                Block::Table(self.answer_grid(&Vec::from_iter(table))),
            ]);
        }
        let (about, ranked) =
            (|quantity: &Quantity| format!(", with {}", quantity.average.name), placed(Placing::Ranked));
        blocks.push(Block::Heading(self.model_heading() + &ranked.first().copied().map(about).unwrap_or_default()));
        blocks.push(Block::Table(self.ranked(ranked.first().copied(), true)));
        for (index, quantity) in ranked.into_iter().enumerate() {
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
        grid.header.extend(self.quantities.iter().map(|quantity| format!("{} error", quantity.average.name)));
        let figures = |answers: Vec<Option<&Answer>>| {
            let summary = |answer: &Option<&Answer>| {
                answer.map_or([None; 5], |answer| {
                    [Some(answer.mode), answer.mean, answer.sd, Some(answer.lower), Some(answer.upper)]
                })
            };
            let errors = answers.iter().map(|answer| answer.and_then(|answer| answer.error));
            answers.iter().flat_map(summary).chain(errors).map(exact).collect::<Vec<_>>()
        };
        for (index, model) in self.models().iter().enumerate() {
            let numbers = [
                model.probability(),
                self.window_weight(model),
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
                    .chain(figures(self.quantities.iter().map(|quantity| quantity.by_model[index].as_ref()).collect()))
                    .collect(),
            );
        }
        if !self.quantities.is_empty() {
            let start = ["", "averaged", "", "", "", "", ""].map(str::to_owned).into_iter();
            grid.rows.push(
                start
                    .chain(figures(self.quantities.iter().map(|quantity| Some(&quantity.average)).collect()))
                    .collect(),
            );
        }
        grid
    }
}
