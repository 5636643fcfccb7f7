//! Study files: a whole analysis in TOML, with errors that point at the line.

mod schema;

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use toml::Spanned;

use schema::{AllBins, ColumnBins, Counts, Many};

use super::text::{name_of, read_text};
use crate::data::{Bins, Frame, Table, TableOptions, Variable};
use crate::error::{Error, Problem, Result, Setting};
use crate::posterior::Selection;
use crate::report::Format;
use crate::spec::{
    ArcPrior, Belief, Candidate, Effect, Knowledge, NamedQuantity, PopulationPrior, Query, Settings, StructurePrior,
    TablePrior, graph_of,
};

/// A part of the file that can be checked only against the table.
#[derive(Clone, Debug)]
enum Claim {
    Knowledge(Knowledge),
    /// A prior, and the listed model that it belongs to.
    Prior(TablePrior, Option<usize>),
    Model(usize),
    Query(String),
}

/// An analysis: how to read the table, what to learn, and what to report.
#[derive(Clone, Debug, Default)]
pub struct Study {
    /// How to read the table.
    pub table: TableOptions,
    /// What to learn.
    pub settings: Settings,
    /// Which models to list and average over.
    pub selection: Selection,
    /// The most models to list.
    pub top: Option<usize>,
    /// The format of the results.
    pub format: Option<Format>,
    /// The number of threads.
    pub threads: Option<usize>,
    name: String,
    text: String,
    claims: Vec<(Range<usize>, Claim)>,
    /// Where the settings of the table are.
    keys: Vec<(Setting, Range<usize>)>,
}

fn list(entry: &Option<Spanned<Many<String>>>) -> Vec<String> {
    entry.as_ref().map(|entry| entry.get_ref().0.clone()).unwrap_or_default()
}

fn put<T>(slot: &mut T, value: T) -> Result<()> {
    *slot = value;
    Ok(())
}

fn table_prior(prior: &schema::Prior) -> Result<TablePrior> {
    let pairs = |values: &std::collections::BTreeMap<String, f64>| values.clone().into_iter().collect::<Vec<_>>();
    let belief = match (&prior.counts, &prior.mean, prior.strength, &prior.fixed) {
        (None, None, None, None) if prior.pooled => Belief::Pooled,
        _ if prior.pooled => {
            bail!(Settings, "a pooled prior takes no counts, mean or fixed probability");
        }
        (Some(Counts::Even(count)), None, None, None) => Belief::Even(*count),
        (Some(Counts::ByState(counts)), None, None, None) => Belief::Counts(pairs(counts)),
        (None, Some(means), Some(strength), None) => Belief::Mean(pairs(means), strength),
        (None, None, strength, Some(fixed)) if fixed.values().all(|&value| value == 0.0 || value == 1.0) => {
            Belief::Mean(pairs(fixed), strength.unwrap_or(1.0))
        }
        (None, None, _, Some(_)) => {
            bail!(
                Settings,
                "a fixed probability must be 0 or 1; for another value, give it as `mean` with a large `strength`"
            );
        }
        _ => {
            bail!(Settings, "a prior needs one of `counts`, `mean` with `strength`, `fixed`, or `pooled = true`");
        }
    };
    Ok(TablePrior {
        variable: prior.of.clone(),
        given: prior.given.iter().map(|(name, label)| (name.clone(), label.into())).collect(),
        belief,
    })
}

impl Study {
    /// Reads a study file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_text(&read_text(path.as_ref())?, &name_of(path.as_ref()))
    }

    /// Reads the text of a study file. `name` is for messages; with an empty one, they name the key and not the line.
    pub fn from_text(text: &str, name: &str) -> Result<Self> {
        // TOML knows LF and CRLF; a file with CR alone means the same.
        let mut study =
            Self { name: name.into(), text: text.replace("\r\n", "\n").replace('\r', "\n"), ..Self::default() };
        let file: schema::File = toml::from_str(&study.text)
            .map_err(|error| study.point_at(error.span().unwrap_or(0..0), error.message()))?;
        study.take_table(&file)?;
        study.take_settings(&file)?;
        study.take_beliefs(&file)?;
        study.selection = Selection { average: file.average.unwrap_or_default(), window: None, razor: file.razor };
        Ok(Self { top: file.top, format: file.format, threads: file.threads, ..study })
    }

    /// The TOML that it was read from.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn point_at(&self, span: Range<usize>, message: impl std::fmt::Display) -> Error {
        let span = self.text.floor_char_boundary(span.start)..self.text.ceil_char_boundary(span.end);
        if self.name.is_empty() {
            let line = &self.text[self.text[..span.start].rfind('\n').map_or(0, |end| end + 1)..];
            let (key, message) = (
                format!("`{}`", line.split([' ', '\n']).next().unwrap_or(line).replace('-', "_")),
                message.to_string(),
            );
            return fault!(Settings, "{}{message}", if message.contains(&key) { String::new() } else { key + ": " });
        }
        let line = 1 + self.text[..span.start].matches('\n').count();
        let snippet = Snippet::source(&self.text).annotation(AnnotationKind::Primary.span(span));
        let picture = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        fault!(Settings, "{}, line {line}: {message}\n{picture}", self.name)
    }

    fn take_table(&mut self, file: &schema::File) -> Result<()> {
        let text = |entry: &Option<Spanned<String>>| entry.as_ref().map(|entry| entry.get_ref().clone());
        let mut declared: Vec<_> = file.variables.iter().collect();
        declared.sort_by_key(|variable| variable.1.span().start);
        let variable = |(name, entry): &(&String, &Spanned<schema::Declared>)| {
            let variable = Variable { latent: entry.get_ref().latent, ..Variable::new(*name, &entry.get_ref().states) };
            Variable::check_all(std::slice::from_ref(&variable))
                .map(|()| variable)
                .map_err(|error| self.point_at(entry.span(), error))
        };
        let of_column = |(name, bins): (&String, &ColumnBins)| match bins {
            ColumnBins::Count(count) => (Some(name.clone()), Bins::Count(*count)),
            ColumnBins::Cuts(cuts) => (Some(name.clone()), Bins::Cuts(cuts.clone())),
        };
        self.table = TableOptions {
            count_column: text(&file.count_column),
            weights: text(&file.weights),
            intervened: text(&file.intervened),
            usual: Default::default(),
            only_mentioned_in: Default::default(),
            drop: list(&file.drop),
            keep: list(&file.keep),
            header: file.header.or(file.no_header.then_some(false)),
            separator: text(&file.separator),
            encoding: text(&file.encoding),
            decimal: file.decimal,
            missing: file.missing.0.iter().map(String::from).collect(),
            bins: match file.bins.as_ref().map(Spanned::get_ref) {
                None => Vec::new(),
                Some(AllBins::Count(count)) => vec![(None, Bins::Count(*count))],
                Some(AllBins::ByColumn(columns)) => columns.iter().map(of_column).collect(),
            },
            blank_as_state: list(&file.blank_as_state),
            types: list(&file.types),
            exposures: list(&file.exposure),
            sheet: file.sheet.as_ref().map(String::from),
            declared: declared.iter().map(variable).collect::<Result<_>>()?,
        };
        let texts = [
            ("count_column", &file.count_column),
            ("weights", &file.weights),
            ("intervened", &file.intervened),
            ("separator", &file.separator),
            ("encoding", &file.encoding),
        ]
        .map(|(key, entry)| (key, entry.as_ref().map(Spanned::span)));
        let lists = [
            ("drop", &file.drop),
            ("keep", &file.keep),
            ("type", &file.types),
            ("exposure", &file.exposure),
            ("blank_as_state", &file.blank_as_state),
        ]
        .map(|(key, entry)| (key, entry.as_ref().map(Spanned::span)));
        let keys = texts.into_iter().chain(lists).chain([("bins", file.bins.as_ref().map(Spanned::span))]);
        self.keys = keys.filter_map(|(key, span)| Some((Setting(key), span?))).collect();
        self.keys.extend(declared.iter().map(|(_, entry)| (Setting("variables"), entry.span())));
        Ok(())
    }

    /// Applies one value, and blames it if the settings then fail their check.
    fn set<T>(
        &mut self,
        entry: &Option<Spanned<T>>,
        apply: impl FnOnce(&mut Settings, &T) -> Result<()>,
    ) -> Result<()> {
        let Some(entry) = entry else { return Ok(()) };
        let checked = apply(&mut self.settings, entry.get_ref()).and_then(|()| self.settings.check());
        checked.map_err(|error| self.point_at(entry.span(), error))
    }

    fn take_settings(&mut self, file: &schema::File) -> Result<()> {
        let settings = &mut self.settings;
        (settings.score, settings.graph_prior, settings.method) =
            (file.score.unwrap_or_default(), file.graph_prior.unwrap_or_default(), file.method.unwrap_or_default());
        (settings.max_parents, settings.seed) = (file.max_parents, file.seed.unwrap_or(settings.seed));
        settings.naive_bayes.clone_from(&file.naive_bayes);
        self.set(&file.classes, |settings, range| put(&mut settings.classes, Some(String::from(range).parse()?)))?;
        self.set(&file.lists, |settings, lists| put(&mut settings.lists, lists.0.clone()))?;
        self.set(&file.population, |settings, own| {
            put(&mut settings.population_prior, Some(PopulationPrior { mean: own.mean, sd: own.sd }))
        })?;
        if file.effect.is_some() || file.adjust.is_some() || file.by.is_some() || file.contrast.is_some() {
            let arc = file.effect.as_ref().map(|arc| arc.get_ref().clone()).unwrap_or_default();
            self.settings.knowledge.effect =
                Some(Effect { arc, adjust: list(&file.adjust), by: list(&file.by), contrast: file.contrast.clone() });
        }
        self.set(&file.ess, |settings, &ess| put(&mut settings.ess, ess))?;
        self.set(&file.max_cells, |settings, limit| put(&mut settings.max_cells, String::from(limit).parse()?))?;
        self.set(&file.tolerance, |settings, &tolerance| put(&mut settings.tolerance, Some(tolerance)))?;
        self.set(&file.seconds, |settings, &seconds| put(&mut settings.seconds, Some(seconds)))?;
        self.set(&file.chains, |settings, &chains| put(&mut settings.chains, chains))?;
        self.set(&file.window, |settings, &window| put(&mut settings.window, window))?;
        for quantity in &file.quantity {
            let query = quantity.query.get_ref();
            self.settings
                .quantities
                .push(NamedQuantity { name: quantity.name.as_ref().unwrap_or(query).clone(), ..query.as_str().into() });
            self.set(&quantity.scale, |settings, &scale| {
                settings.quantities.last_mut().map_or(Ok(()), |quantity| put(&mut quantity.scale, scale))
            })?;
            self.claims.push((quantity.query.span(), Claim::Query(query.clone())));
        }
        for query in list(&file.query) {
            self.settings.quantities.push(query.as_str().into());
            self.claims.extend(file.query.as_ref().map(|entry| (entry.span(), Claim::Query(query))));
        }
        Ok(())
    }

    fn priors(&mut self, entries: &[Spanned<schema::Prior>], model: Option<usize>) -> Result<Vec<TablePrior>> {
        let mut priors = Vec::new();
        for entry in entries {
            priors.push(table_prior(entry.get_ref()).map_err(|error| self.point_at(entry.span(), error))?);
            self.claims.extend(priors.last().map(|prior| (entry.span(), Claim::Prior(prior.clone(), model))));
        }
        Ok(priors)
    }

    fn take_beliefs(&mut self, file: &schema::File) -> Result<()> {
        // Each claim holds all the knowledge before it, so that a conflict is blamed on the later part.
        type Part = fn(&mut Knowledge) -> &mut Vec<String>;
        let parts: [(_, Part); 4] = [
            (&file.outcome, |known| &mut known.outcomes),
            (&file.require, |known| &mut known.require),
            (&file.forbid, |known| &mut known.forbid),
            (&file.tiers, |known| &mut known.tiers),
        ];
        for (entry, part) in parts {
            *part(&mut self.settings.knowledge) = list(entry);
            self.claims
                .extend(entry.as_ref().map(|entry| (entry.span(), Claim::Knowledge(self.settings.knowledge.clone()))));
        }
        for (arcs, probability) in &file.arc_probability {
            let belief = ArcPrior { arcs: arcs.clone(), probability: *probability.get_ref() };
            self.claims.push((
                probability.span(),
                Claim::Knowledge(Knowledge { arc_priors: vec![belief.clone()], ..Knowledge::default() }),
            ));
            self.settings.knowledge.arc_priors.push(belief);
        }
        self.settings.priors = self.priors(&file.prior, None)?;
        for (index, model) in file.model.iter().enumerate() {
            self.claims.push((model.arcs.as_ref().map_or(model.name.span(), Spanned::span), Claim::Model(index)));
            let candidate = Candidate {
                name: model.name.get_ref().clone(),
                arcs: list(&model.arcs),
                weight: 1.0,
                priors: self.priors(&model.prior, Some(index))?,
            };
            self.settings.models.push(candidate);
            self.set(&Some(model.name.clone()), |_, _| Ok(()))?;
            self.set(&model.weight, |settings, &weight| put(&mut settings.models[index].weight, weight))?;
        }
        Ok(())
    }

    /// Reads a table as the study says, and checks the study's names against it.
    pub fn read_table(&self, paths: &[impl AsRef<Path>]) -> Result<Table> {
        let table = Table::read(paths, &self.table_options()).map_err(|error| {
            let Some(Problem { setting, subject, .. }) = error.problem() else { return error };
            // The file is to blame only if its line has the word at fault; a flag may have overridden it.
            let line = |span: &Range<usize>| &self.text[self.text[..span.start].rfind('\n').unwrap_or(0)..span.end];
            let is_cause = |(key, span): &&(Setting, _)| {
                Some(*key) == *setting && line(span).contains(subject.as_deref().unwrap_or(""))
            };
            self.keys.iter().find(is_cause).map(|(_, span)| self.point_at(span.clone(), &error)).unwrap_or(error)
        })?;
        self.adopt(table)
    }

    /// The same for columns in memory.
    pub fn frame_table(&self, frame: &Frame) -> Result<Table> {
        self.adopt(Table::from_frame(frame, &self.table_options())?)
    }

    /// An effect alone needs only the columns that it names, and a list is never left out.
    fn table_options(&self) -> TableOptions {
        let Settings { knowledge, quantities, models, priors, lists, .. } = &self.settings;
        let is_alone = *knowledge == Knowledge { effect: knowledge.effect.clone(), ..Knowledge::default() }
            && quantities.is_empty()
            && models.is_empty()
            && priors.is_empty();
        let only = knowledge
            .effect
            .iter()
            .filter(|_| is_alone)
            .flat_map(|effect| effect.adjust.iter().chain(&effect.by).chain([&effect.arc]));
        TableOptions {
            only_mentioned_in: only.cloned().collect(),
            keep: [&self.table.keep[..], lists].concat(),
            ..self.table.clone()
        }
    }

    fn adopt(&self, table: Table) -> Result<Table> {
        let table = table.binning(|variable| self.settings.bins(variable))?;
        for (span, claim) in &self.claims {
            self.check(claim, &table.dataset().variables)
                .map_err(|error| self.point_at(span.clone(), table.explain(error)))?;
        }
        Ok(table)
    }

    fn check(&self, claim: &Claim, variables: &[Variable]) -> Result<()> {
        let (settings, current) = (&self.settings, &self.settings.knowledge);
        let structure =
            |knowledge: &Knowledge| StructurePrior::new(variables, settings.graph_prior, knowledge, None, None);
        match claim {
            Claim::Knowledge(own) => {
                let kept =
                    |own: &Vec<String>, current: &Vec<String>| if own == current { own.clone() } else { Vec::new() };
                let (require, forbid, tiers) = (
                    kept(&own.require, &current.require),
                    kept(&own.forbid, &current.forbid),
                    kept(&own.tiers, &current.tiers),
                );
                structure(&Knowledge {
                    require,
                    forbid,
                    tiers,
                    outcomes: kept(&own.outcomes, &current.outcomes),
                    effect: None,
                    arc_priors: own.arc_priors.clone(),
                })
                .map(drop)
            }
            Claim::Query(_) if settings.classes.is_some() => Ok(()),
            Claim::Query(query) => Query::parse(query, variables).map(drop),
            Claim::Model(index) => {
                settings.models.get(*index).map_or(Ok(()), |model| graph_of(&model.arcs, variables).map(drop))
            }
            Claim::Prior(prior, model) => {
                prior.resolve(variables)?;
                // A faulty flag is reported later, without this line.
                let (Ok(structure), Some(model)) =
                    (structure(current), model.and_then(|model| settings.models.get(model)))
                else {
                    return Ok(());
                };
                prior.check_applies(&model.graph(&structure, variables)?, variables)
            }
        }
    }
}
