//! The answers to a query.

use super::caveats::{notes_on_causes, notes_on_lists};
use super::figures::{exact, grouped, probability_within, resolved, significant, to_spread, with_interval};
use super::page::{Block, Format, Grid, Page};
use super::wording::identification;
use crate::answers::{Answer, QueryOptions, Standing};
use crate::error::Result;
use crate::posterior::{Average, POPULATION, Saved, Selection};
use crate::spec::Query;

/// The answers to one query, with what a reader should know about them.
pub struct Answers {
    /// One answer, or one for each row of a table.
    pub answers: Vec<Answer>,
    /// Assumptions and warnings.
    pub notes: Vec<String>,
    above: Option<f64>,
    is_fixed: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Figure {
    Mode,
    Median,
    Mean,
    Error,
    Sd,
    Lower,
    Upper,
}

impl Answer {
    /// One of its figures, to the precision that its spread deserves and that the run resolves.
    pub(super) fn figure(&self, figure: Figure) -> String {
        let (value, error) = match figure {
            Figure::Mode => (Some(self.mode), self.errors.mode),
            Figure::Median => (Some(self.median), self.errors.median),
            Figure::Mean => (self.mean, self.errors.mean),
            Figure::Sd => (self.sd, self.errors.sd),
            Figure::Lower => (Some(self.lower), self.errors.lower),
            Figure::Upper => (Some(self.upper), self.errors.upper),
            Figure::Error => {
                return self.error.map_or("n/a".into(), |error| {
                    significant(if error > 1e-12 * self.median.abs() { error } else { 0.0 }, 1)
                });
            }
        };
        value.map_or("n/a".into(), |value| to_spread(value, self.spread(), error))
    }

    fn spread(&self) -> f64 {
        self.sd.unwrap_or(f64::MAX).min(self.upper - self.lower).max((self.upper - self.lower) / 6.0)
    }

    pub(super) fn sentence(&self) -> String {
        let [mean, error, sd] = [Figure::Mean, Figure::Error, Figure::Sd].map(|figure| self.figure(figure));
        let moments = match (self.mean, self.sd) {
            (Some(_), Some(_)) => format!("mean {mean} (Monte Carlo error {error}) and sd {sd}"),
            (Some(_), None) => format!("mean {mean} and no finite sd, as its denominator may be near 0"),
            (None, _) => "no finite mean and no finite sd, as its denominator may be near 0".into(),
        };
        let mut text = format!(
            "{} has median {}, {moments}; the 95% interval is {} to {}.",
            self.name,
            self.figure(Figure::Median),
            self.figure(Figure::Lower),
            self.figure(Figure::Upper)
        );
        if let Some(share) = self.share_between() {
            text += &format!(
                " {:.0}% of its variance is disagreement between models, and the rest is uncertainty within them.",
                100.0 * share
            );
        }
        text + &self
            .no_effect
            .filter(|&chance| chance > 0.0)
            .map(|chance| {
                format!(
                    " The probability of exactly no effect is {}.",
                    probability_within(chance, self.errors.no_effect)
                )
            })
            .unwrap_or_default()
            + &self
                .given_effect()
                .filter(|_| self.doubts_effect())
                .map(|given| format!(" If there is one, it is {given}."))
                .unwrap_or_default()
    }

    pub(super) fn doubts_effect(&self) -> bool {
        self.if_effect.is_some() && self.no_effect > Some(0.0005)
    }

    /// The median and the interval given that there is an effect.
    pub(super) fn given_effect(&self) -> Option<String> {
        self.if_effect.map(|own| with_interval([own.median, own.lower, own.upper]))
    }

    /// The median and the interval.
    pub(super) fn brief(&self) -> String {
        let [median, lower, upper] = [Figure::Median, Figure::Lower, Figure::Upper].map(|figure| self.figure(figure));
        format!("{median} ({lower} to {upper})")
    }

    fn share_between(&self) -> Option<f64> {
        let (within, between) = self.variance_within.zip(self.variance_between)?;
        (within + between > 0.0).then(|| between / (within + between))
    }
}

impl Answers {
    /// Answers a query, or the name of one of a run's quantities.
    pub fn new(
        saved: &Saved,
        query: &str,
        selection: &Selection,
        options: &QueryOptions,
        seed: Option<u64>,
    ) -> Result<Self> {
        let posterior = if let Saved::Run(run) = saved { Some(&run.posterior) } else { None };
        let named = posterior
            .and_then(|posterior| posterior.settings.quantities.iter().find(|quantity| quantity.name == query.trim()));
        let (query, scale) = named.map_or((query, options.scale), |named| (&named.query, options.scale * named.scale));
        let ensemble = saved.ensemble(selection)?;
        let is_sampled = ensemble.has_regressions();
        if let Some(run) = posterior.filter(|run| run.population.is_some() && query.trim() == POPULATION) {
            return Ok(Self {
                answers: ensemble.query(query, options)?,
                notes: notes_on_lists(run),
                above: options.above,
                is_fixed: false,
            });
        }
        let parsed = Query::parse(query, ensemble.variables())?;
        let binned = parsed.note_on_bins(ensemble.variables());
        let cause = if parsed.goes_beyond_states() {
            "The query holds a mean, a range or a set"
        } else {
            "The network is too wide for exact inference"
        };
        let seed = seed.unwrap_or(ensemble.seed);
        let mut answers = ensemble.with_seed(seed).query(query, &QueryOptions { scale, ..*options })?;
        if let (Some(named), [answer]) = (named, answers.as_mut_slice()) {
            answer.name.clone_from(&named.name);
        }
        let mut notes = Vec::from_iter(
            posterior.and_then(|posterior| posterior.warning()).into_iter().chain(notes_on_causes(&answers)),
        );
        notes.extend(binned);
        let error = answers.iter().filter_map(|answer| answer.inference_error).reduce(f64::max);
        // With regressions that error is part of the Monte Carlo error, which is shown.
        notes.extend(error.filter(|_| !is_sampled).map(|error| {
            format!("{cause}, so it was sampled, with a standard error of at most {}.", significant(error, 2))
        }));
        if let Some(posterior) = posterior {
            let window = posterior.window(selection)?;
            let models =
                &window.models[..window.models.len().min(if selection.average == Average::Best { 1 } else { 10 })];

            notes.extend(identification(
                models,
                &[(named.map_or("this quantity", |named| &named.name), query)],
                false,
                Default::default(),
            )?);
        }
        Ok(Self { answers, notes, above: options.above, is_fixed: posterior.is_none() })
    }

    /// The total effect of every other variable on an outcome; see [`Ensemble::effects_on`](crate::Ensemble::effects_on).
    pub fn effects_on(
        saved: &Saved,
        outcome: &str,
        selection: &Selection,
        options: &QueryOptions,
        seed: Option<u64>,
    ) -> Result<Self> {
        let (ensemble, posterior) =
            (saved.ensemble(selection)?, if let Saved::Run(run) = saved { Some(&run.posterior) } else { None });
        let seed = seed.unwrap_or(ensemble.seed);
        let answers = ensemble.with_seed(seed).effects_on(outcome, options)?;
        let notes =
            posterior.and_then(|posterior| posterior.warning()).into_iter().chain(notes_on_causes(&answers)).collect();
        Ok(Self { answers, notes, above: options.above, is_fixed: posterior.is_none() })
    }

    /// The answers as text, JSON, CSV or Markdown.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }
}

impl Page for Answers {
    fn blocks(&self) -> Vec<Block> {
        let mut grid = Grid::new(if self.is_fixed {
            vec!["Quantity", "Value"]
        } else {
            vec!["Quantity", "Mode", "Median", "Mean", "SD", "2.5%", "97.5%", "MC error", "Between models"]
        });
        grid.header.extend(self.above.map(|threshold| format!("P(> {threshold})")));
        grid.header.extend(self.answers[0].no_effect.filter(|_| !self.is_fixed).map(|_| "P(no effect)".into()));
        let is_in_doubt = self.answers.iter().any(Answer::doubts_effect);
        grid.header.extend(is_in_doubt.then(|| "If an effect".into()));
        let standing = self.answers[0].standing;
        let has_raw = standing.is_some_and(|standing| standing.rows.is_some());
        grid.header.splice(1..1, ["Rows", "Raw"].map(str::to_owned).into_iter().filter(|_| has_raw));
        grid.header.extend(["Rank", "95% of rank"].map(str::to_owned).into_iter().filter(|_| standing.is_some()));
        for answer in &self.answers {
            let figures =
                [Figure::Mode, Figure::Median, Figure::Mean, Figure::Sd, Figure::Lower, Figure::Upper, Figure::Error]
                    .map(|figure| answer.figure(figure));
            let between = answer.share_between().map_or("n/a".into(), |share| format!("{share:.2}"));
            let mut row = if self.is_fixed {
                vec![significant(answer.median, 7)]
            } else {
                [figures.as_slice(), &[between]].concat()
            };
            row.insert(0, answer.name.clone());
            row.extend(answer.above.map(|chance| resolved(chance, 4, answer.errors.above)));
            row.extend(
                answer
                    .no_effect
                    .filter(|_| !self.is_fixed)
                    .map(|chance| probability_within(chance, answer.errors.no_effect)),
            );
            row.extend(is_in_doubt.then(|| answer.given_effect().unwrap_or("n/a".into())));
            if let Some(Standing { rank, rank_lower, rank_upper, rows, raw }) = answer.standing {
                row.splice(
                    1..1,
                    rows.map(|rows| {
                        [grouped(rows), raw.map_or("n/a".into(), |raw| to_spread(raw, answer.spread(), 0.0))]
                    })
                    .into_iter()
                    .flatten(),
                );
                row.extend([rank.to_string(), format!("{rank_lower} to {rank_upper}")]);
            }
            grid.rows.push(row);
        }
        let key = "2.5% to 97.5% is the 95% interval, and \"MC error\" the Monte Carlo standard error of the mean. \"Between models\" is the share of the variance that is disagreement between models; the rest is uncertainty within them.";
        let infinite = self
            .answers
            .iter()
            .any(|answer| answer.sd.is_none())
            .then_some(" A ratio has no finite mean or sd (n/a) where its denominator may be near 0.");
        let doubt =
            if is_in_doubt { " \"If an effect\" is the median and the interval given that there is one." } else { "" };
        let key = (!self.is_fixed).then(|| {
            format!("{key}{doubt}{}{}", infinite.unwrap_or_default(), standing.map_or("", |_| " Rank 1 is the lowest."))
        });
        [Block::Table(grid)]
            .into_iter()
            .chain(key.into_iter().chain(self.notes.clone()).map(Block::Paragraph))
            .collect()
    }

    fn csv(&self) -> Grid {
        let mut grid = Grid::new([
            "quantity",
            "mode",
            "median",
            "mean",
            "sd",
            "lower",
            "upper",
            "above",
            "no_effect",
            "variance_within",
            "variance_between",
            "error",
        ]);
        let row = |answer: &Answer| {
            let Answer {
                mode,
                median,
                mean,
                sd,
                lower,
                upper,
                above,
                no_effect,
                variance_within,
                variance_between,
                error,
                ..
            } = *answer;
            let figures = [
                Some(mode),
                Some(median),
                mean,
                sd,
                Some(lower),
                Some(upper),
                above,
                no_effect,
                variance_within,
                variance_between,
                error,
            ];
            let given = answer
                .if_effect
                .map_or([None; 4], |own| [Some(own.median), own.mean, Some(own.lower), Some(own.upper)]);
            let (given, strata) = (
                given.into_iter().filter(|_| no_effect.is_some()),
                answer.strata.iter().map(|(_, state)| state.clone()),
            );
            [answer.name.clone()].into_iter().chain(figures.into_iter().chain(given).map(exact)).chain(strata).collect()
        };
        let given = ["median", "mean", "lower", "upper"].map(|figure| format!("if_effect_{figure}"));
        grid.header.extend(given.into_iter().filter(|_| self.answers[0].no_effect.is_some()));
        for (name, _) in &self.answers[0].strata {
            let name = std::iter::successors(Some(name.clone()), |name| Some(format!("{name}_")))
                .find(|name| !grid.header.contains(name));
            grid.header.extend(name);
        }
        grid.rows = self.answers.iter().map(row).collect();
        grid
    }
}
