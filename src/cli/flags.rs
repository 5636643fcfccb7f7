//! The groups of flags that subcommands share. Each overrides what a study file says.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use manydags::{
    Average, Bins, CellLimit, ClassRange, Decimal, Format, GraphPrior, Method, NamedQuantity, Network, Result, Score,
    Selection, Study, TableOptions, View,
};
use strum::{ParseError, VariantNames};

/// Parses one of an enum's names, which are the same as in a study file.
pub fn one_of<T: VariantNames + FromStr<Err = ParseError> + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.to_lowercase().parse::<T>())
}

fn replace<T>(slot: &mut T, flag: Option<T>) {
    if let Some(value) = flag {
        *slot = value;
    }
}

fn replace_list<T>(slot: &mut Vec<T>, flag: Vec<T>) {
    replace(slot, Some(flag).filter(|list| !list.is_empty()));
}

/// How any table is parsed.
#[derive(Args)]
#[command(next_help_heading = "Table")]
pub struct FileFlags {
    /// The column that says how many times each row occurs
    #[arg(long, value_name = "COLUMN")]
    count_column: Option<String>,
    /// Columns to leave out
    #[arg(long, value_name = "A,B")]
    drop: Vec<String>,
    /// The first line is data; the columns are named V1, V2, ...
    #[arg(long, conflicts_with = "header")]
    no_header: bool,
    /// The first line names the columns, even if it looks like data
    #[arg(long)]
    header: bool,
    /// The character between cells, or 'tab' [default: detected]
    #[arg(long, value_name = "CHAR")]
    separator: Option<String>,
    /// The text encoding, such as windows-1252 [default: UTF-8, or as a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The decimal mark [default: detected]
    #[arg(long, value_name = "MARK", value_parser = one_of::<Decimal>())]
    decimal: Option<Decimal>,
    /// More labels that mean a missing value: '99' in every column, or 'age=99' in one
    #[arg(long, value_name = "LABELS", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// A workbook's sheet, by name or number
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
}

impl FileFlags {
    pub fn apply(self, options: &mut TableOptions) {
        replace(&mut options.count_column, self.count_column.map(Some));
        replace_list(&mut options.drop, self.drop);
        replace(&mut options.header, (self.header || self.no_header).then_some(Some(self.header)));
        replace(&mut options.separator, self.separator.map(Some));
        replace(&mut options.encoding, self.encoding.map(Some));
        replace(&mut options.decimal, self.decimal.map(Some));
        replace_list(&mut options.missing, self.missing);
        replace(&mut options.sheet, self.sheet.map(Some));
    }
}

/// A table to learn from, and its study.
#[derive(Args)]
pub struct TableFlags {
    /// CSV or other delimited text (gzipped or not), xlsx, ods or Parquet; several files or a folder; or - for standard input
    #[arg(required = true, value_name = "TABLE")]
    pub tables: Vec<PathBuf>,
    /// A study file: settings, priors, latent variables, models and quantities. Flags override it
    #[arg(long, value_name = "FILE.toml")]
    study: Option<PathBuf>,
    #[command(flatten)]
    file: FileFlags,
    /// Columns to use although they look like IDs, text, dates, constants or counts
    #[arg(long, value_name = "A,B", help_heading = "Table")]
    keep: Vec<String>,
    /// Kinds of columns, as 'a,b=category', or ordinal, measurement or count; or an ordinal's states, as 'a=low<mid<high'
    #[arg(long = "type", value_name = "COLUMNS=KIND", help_heading = "Table")]
    types: Vec<String>,
    /// The column of sampling weights, which may be fractional
    #[arg(long, value_name = "COLUMN", help_heading = "Table")]
    weights: Option<String>,
    /// The column whose cells name the variables that were set in each row, as 'a;b'
    #[arg(long, value_name = "COLUMN", help_heading = "Table")]
    intervened: Option<String>,
    /// Categories in which a blank cell is a state of its own, and not missing at random
    #[arg(long, value_name = "A,B", help_heading = "Table")]
    blank_as_state: Vec<String>,
    /// A count and its denominator, as 'cases=person_years'
    #[arg(long, value_name = "COUNT=COLUMN", help_heading = "Table")]
    exposure: Vec<String>,
    /// Cut a measurement into bins, as 'age=5' or 'age=18,65'; '4' is the number wherever bins are needed
    #[arg(long, value_parser = Bins::parse, help_heading = "Table")]
    bins: Vec<(Option<String>, Bins)>,
}

impl TableFlags {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.tables.iter().chain(&self.study)
    }

    /// The study with these flags applied, and the table's paths.
    pub fn study(self) -> Result<(Study, Vec<PathBuf>)> {
        let mut study = self.study.map(Study::read).transpose()?.unwrap_or_default();
        self.file.apply(&mut study.table);
        replace_list(&mut study.table.keep, self.keep);
        replace_list(&mut study.table.blank_as_state, self.blank_as_state);
        replace(&mut study.table.weights, self.weights.map(Some));
        replace(&mut study.table.intervened, self.intervened.map(Some));
        study.table.bins.extend(self.bins);
        study.table.types.extend(self.types);
        study.table.exposures.extend(self.exposure);
        Ok((study, self.tables))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct ModelFlags {
    /// auto averages over tables and regressions; bdeu and k2 use tables and bins alone; bge is linear and normal [default: auto]
    #[arg(long, ignore_case = true, value_parser = one_of::<Score>())]
    score: Option<Score>,
    /// The equivalent sample size of BDeu [default: 1]
    #[arg(long, allow_negative_numbers = true)]
    ess: Option<f64>,
    /// The prior on graphs; fair favours few parents [default: fair]
    #[arg(long, value_name = "PRIOR", value_parser = one_of::<GraphPrior>())]
    graph_prior: Option<GraphPrior>,
    /// The most parents of any variable
    #[arg(long, value_name = "K")]
    max_parents: Option<usize>,
    /// The most cells of a table with two or more parents [default: the number of rows]
    #[arg(long, value_name = "N|none")]
    max_cells: Option<CellLimit>,
}

impl ModelFlags {
    pub fn apply(self, Study { settings, .. }: &mut Study) {
        replace(&mut settings.score, self.score);
        replace(&mut settings.ess, self.ess);
        replace(&mut settings.graph_prior, self.graph_prior);
        replace(&mut settings.max_parents, self.max_parents.map(Some));
        replace(&mut settings.max_cells, self.max_cells);
    }
}

#[derive(Args)]
pub struct Threads {
    /// The number of threads, which changes no result [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
}

/// The model, what is known, and the search.
#[derive(Args)]
pub struct LearnFlags {
    #[command(flatten)]
    model: ModelFlags,
    /// Estimate the effect of one variable on another, as 'x->y'. Columns that are not named are left out
    #[arg(long, value_name = "X->Y", help_heading = "Effect")]
    effect: Option<String>,
    /// The variables to adjust the effect for
    #[arg(long, value_name = "A,B", help_heading = "Effect")]
    adjust: Vec<String>,
    /// Also give the effect within each state of these variables
    #[arg(long, value_name = "A,B", help_heading = "Effect")]
    by: Vec<String>,
    /// The exposure's values to compare, as 'high vs low' [default: each state with the first, or the quartiles]
    #[arg(long, value_name = "B vs A", allow_hyphen_values = true, help_heading = "Effect")]
    contrast: Option<String>,
    /// The rows are the people found on at least one of these lists; estimate how many there are in all
    #[arg(long, value_name = "A,B,C", help_heading = "Knowledge")]
    lists: Vec<String>,
    /// Arcs that every graph has, as 'a->b, b->c', 'a,b->c' or '*->c'
    #[arg(long, value_name = "ARCS", help_heading = "Knowledge")]
    require: Vec<String>,
    /// Arcs that no graph has: 'a->b' this way, 'a--b' either way
    #[arg(long, value_name = "ARCS", help_heading = "Knowledge")]
    forbid: Vec<String>,
    /// An order in time, as 'a,b < c < d,e'; no arc runs from a later tier to an earlier one
    #[arg(long, help_heading = "Knowledge")]
    tiers: Vec<String>,
    /// Variables that have no children, and so are predicted as in a regression
    #[arg(long, value_name = "Y", help_heading = "Knowledge")]
    outcome: Vec<String>,
    /// Fix the graph: this variable is the only parent of every other
    #[arg(long, value_name = "TARGET", help_heading = "Knowledge")]
    naive_bayes: Option<String>,
    /// Cluster the rows: compare these numbers of latent classes, such as 1..5
    #[arg(long, value_name = "1..K", help_heading = "Knowledge")]
    classes: Option<ClassRange>,
    /// auto is exact where that takes a few seconds at most, and otherwise mcmc; best finds one network [default: auto]
    #[arg(long, help_heading = "Search", value_parser = one_of::<Method>())]
    method: Option<Method>,
    /// The standard error at which sampling stops [default: 0.01; 0.002 for a few models of tables]
    #[arg(long, help_heading = "Search", allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// A time limit for the whole command. Without --tolerance, all of it goes on accuracy
    #[arg(long, value_name = "S", help_heading = "Search", allow_negative_numbers = true)]
    seconds: Option<f64>,
    /// The number of Markov chains [default: 4]
    #[arg(long, value_name = "N", help_heading = "Search")]
    chains: Option<usize>,
    /// The random seed [default: 1]
    #[arg(long, help_heading = "Search")]
    seed: Option<u64>,
    #[command(flatten, next_help_heading = "Search")]
    threads: Threads,
}

impl LearnFlags {
    pub fn apply(self, study: &mut Study) -> Result<()> {
        self.model.apply(study);
        let settings = &mut study.settings;
        replace_list(&mut settings.knowledge.require, self.require);
        replace_list(&mut settings.knowledge.forbid, self.forbid);
        replace_list(&mut settings.knowledge.tiers, self.tiers);
        replace_list(&mut settings.knowledge.outcomes, self.outcome);
        if self.effect.is_some() || self.contrast.is_some() || !self.adjust.is_empty() || !self.by.is_empty() {
            let effect = settings.knowledge.effect.get_or_insert_default();
            replace(&mut effect.arc, self.effect);
            replace_list(&mut effect.adjust, self.adjust);
            replace_list(&mut effect.by, self.by);
            replace(&mut effect.contrast, self.contrast.map(Some));
        }
        replace_list(&mut settings.lists, self.lists);
        replace(&mut settings.naive_bayes, self.naive_bayes.map(Some));
        replace(&mut settings.classes, self.classes.map(Some));
        replace(&mut settings.method, self.method);
        replace(&mut settings.tolerance, self.tolerance.map(Some));
        replace(&mut settings.seconds, self.seconds.map(Some));
        replace(&mut settings.chains, self.chains);
        replace(&mut settings.seed, self.seed);
        settings.check()?;
        super::terminal::use_threads(self.threads.threads.or(study.threads))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct SelectionFlags {
    /// What answers average over [default: posterior]
    #[arg(long, value_name = "OVER", value_parser = one_of::<Average>())]
    average: Option<Average>,
    /// Occam's window holds the models at least 1/RATIO as probable as the best [default: 20]
    #[arg(long, value_name = "RATIO", allow_negative_numbers = true)]
    window: Option<f64>,
    /// Also remove from the window each model that has a more probable submodel
    #[arg(long)]
    razor: bool,
}

impl SelectionFlags {
    pub fn over(&self, base: Selection) -> Selection {
        Selection {
            average: self.average.unwrap_or(base.average),
            window: self.window.or(base.window),
            razor: self.razor || base.razor,
        }
    }
}

#[derive(Args)]
pub struct FormatFlag {
    /// The format of the results [default: text]
    #[arg(long, help_heading = "Results", value_parser = one_of::<Format>())]
    format: Option<Format>,
}

impl FormatFlag {
    pub fn or(&self, base: Option<Format>) -> Format {
        self.format.or(base).unwrap_or_default()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct ViewFlags {
    #[command(flatten)]
    selection: SelectionFlags,
    /// The most models to list [default: 10 in text and in a report, and otherwise all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// A quantity to give for each model and averaged, such as 'P(y=yes | x=1)'
    #[arg(long)]
    query: Vec<String>,
}

impl ViewFlags {
    pub fn over(&self, study: &Study) -> View {
        let quantities = self.query.iter().map(|query| NamedQuantity::from(query.as_str())).collect();
        View {
            selection: self.selection.over(study.selection),
            top: self.top.map(|top| top as usize).or(study.top),
            quantities,
            ..View::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct ResultFlags {
    #[command(flatten)]
    view: ViewFlags,
    #[command(flatten)]
    format: FormatFlag,
    /// With --format csv, list the arcs instead of the models
    #[arg(long)]
    arcs: bool,
    /// Compare the best model with a known network: SHD, precision and recall
    #[arg(long, value_name = "NETWORK")]
    pub compare: Option<PathBuf>,
}

impl ResultFlags {
    pub fn view(&self, study: &Study) -> Result<(View, Format)> {
        let compare = self.compare.as_ref().map(Network::read).transpose()?;
        Ok((View { arcs: self.arcs, compare, ..self.view.over(study) }, self.format.or(study.format)))
    }
}
