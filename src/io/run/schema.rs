//! Run format 2, which is format 1 and more fields. A field may be added only if a file can do without it, and none may
//! change.
//! `tests/data/format-1` holds files that the first release wrote.

use serde::{Deserialize, Serialize};

use crate::family::{Counts, Occupied};
use crate::graph::NodeSet;
use crate::posterior::Draw;
use crate::spec::ClassRange;

use super::stored::{Stored, stored_enum, stored_struct};

stored_struct! {
    pub(super) struct Run for super::Content {
        command: Option<String>,
        table: Option<Description>,
        posterior: Posterior,
    }

    struct Description for crate::Description {
        files: Vec<String>,
        rows: u64,
        missing_cells: u64,
        columns: Vec<Column>,
        notes: Vec<String>,
        #[serde(default)]
        dialect: Dialect,
    }

    #[derive(Default)]
    struct Dialect for crate::data::Dialect {
        separator: Option<String>,
        encoding: Option<String>,
        has_header: Option<bool>,
        sheet: Option<String>,
        count_decimal: Option<Decimal>,
    }

    struct Column for crate::Column {
        name: String,
        kind: Kind,
        used: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        whole: bool,
        states: Vec<String>,
        distinct: usize,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        range: Vec<f64>,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reason: String,
        missing: u64,
    }

    struct Posterior for crate::posterior::Findings {
        variables: Vec<Variable>,
        settings: Settings,
        rows: u64,
        missing_cells: u64,
        fingerprint: u64,
        seeds: Vec<u64>,
        sample_size: f64,
        method: Method,
        convergence: Convergence,
        log_normaliser: Option<f64>,
        arcs: Vec<ArcEstimate>,
        chains: Vec<ChainRecord>,
        models: Vec<Ranked>,
        complete_to: f64,
        draws: Vec<(u32, f64)>,
        #[serde(default, skip_serializing_if = "is_default")]
        thinned_weight: f64,
        graphs: Vec<Graph>,
        families: Vec<Fitted>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        batches: Vec<Vec<(u32, f32)>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reweighting: Option<Reweighting>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        encodings: Vec<Encoding>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        directions: Vec<Vec<(u32, f64)>>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        spares: Vec<Spare>,
        #[serde(default)]
        collection: Collection,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        crude: Vec<Crude>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        population: Option<Population>,
    }

    struct Spare for crate::posterior::Spare {
        from: usize,
        to: usize,
        graph: u32,
    }

    struct Collection for crate::data::Collection {
        unit: u64,
        effective_rows: Option<f64>,
        targets: Vec<Vec<u16>>,
    }

    struct Crude for crate::posterior::Crude {
        name: String,
        estimate: f64,
        lower: f64,
        upper: f64,
    }

    struct Population for crate::posterior::Population {
        sizes: Vec<f64>,
        average: Vec<f32>,
        by_model: Vec<Vec<f32>>,
        by_ess: Vec<(f64, Vec<f32>)>,
    }

    struct PopulationPrior for crate::PopulationPrior {
        mean: f64,
        sd: f64,
    }

    struct Effect for crate::Effect {
        arc: String,
        adjust: Vec<String>,
        by: Vec<String>,
        contrast: Option<String>,
    }

    struct Variable for crate::Variable {
        name: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        kind: Option<VariableKind>,
        #[serde(default, skip_serializing_if = "is_default")]
        whole: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exposure: Option<String>,
        states: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        cuts: Vec<f64>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        missing: Vec<String>,
        #[serde(default, skip_serializing_if = "is_default")]
        has_blank_state: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        latent: bool,
        position: usize,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        decimal: Option<Decimal>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        unit: Option<String>,
    }

    struct Settings for crate::Settings {
        score: Score,
        ess: f64,
        graph_prior: GraphPrior,
        max_parents: Option<usize>,
        max_cells: CellLimit,
        knowledge: Knowledge,
        priors: Vec<TablePrior>,
        models: Vec<Candidate>,
        naive_bayes: Option<String>,
        classes: Option<(usize, usize)>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        lists: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        population_prior: Option<PopulationPrior>,
        quantities: Vec<NamedQuantity>,
        method: Method,
        tolerance: Option<f64>,
        seconds: Option<f64>,
        chains: usize,
        seed: u64,
        window: f64,
    }

    struct Knowledge for crate::Knowledge {
        require: Vec<String>,
        forbid: Vec<String>,
        tiers: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        outcomes: Vec<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effect: Option<Effect>,
        arc_priors: Vec<ArcPrior>,
    }

    struct ArcPrior for crate::ArcPrior {
        arcs: String,
        probability: f64,
    }

    struct TablePrior for crate::TablePrior {
        variable: String,
        given: Vec<(String, String)>,
        belief: Belief,
    }

    struct Candidate for crate::Candidate {
        name: String,
        arcs: Vec<String>,
        weight: f64,
        priors: Vec<TablePrior>,
    }

    struct NamedQuantity for crate::NamedQuantity {
        name: String,
        query: String,
        scale: f64,
    }

    struct Convergence for crate::Convergence {
        converged: bool,
        stop: Stop,
        by_model: bool,
        largest_error: f64,
        tolerance: f64,
        r_hat: Option<f64>,
        sweeps: u64,
        effective_sample: Option<f64>,
    }

    struct ArcEstimate for crate::structure::ArcEstimate {
        from: usize,
        to: usize,
        probability: f64,
        error: f64,
    }

    struct ChainRecord for crate::structure::ChainRecord {
        trace: Vec<f64>,
        arcs: Vec<f32>,
    }

    struct Ranked for crate::posterior::Ranked {
        name: Option<String>,
        log_weight: f64,
        probability: Option<f64>,
        error: Option<f64>,
        dags: f64,
        log_marginal_likelihood: Option<f64>,
        best: u32,
        reversible: Vec<(usize, usize)>,
        members: Vec<(u32, f64)>,
    }

    struct Graph for crate::posterior::Graph {
        group: u32,
        families: Vec<u32>,
    }

    struct Fitted for crate::family::Fitted {
        child: usize,
        parents: Vec<u16>,
        counts: Vec<(u64, u64)>,
        #[serde(default, skip_serializing_if = "is_default")]
        prior: usize,
        #[serde(default, skip_serializing_if = "is_default")]
        completion: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        regression: Option<Regression>,
    }

    struct Regression for crate::family::Regression {
        table_weight: f64,
        parts: Vec<Vec<Form>>,
    }

    struct Form for crate::family::StoredForm {
        weight: f64,
        form: Shrinkage,
        mean: Vec<f64>,
        factor: Vec<f32>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        noise: Option<Noise>,
    }

    struct Shrinkage for crate::family::Shrinkage {
        main: f64,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        extensions: Vec<[u32; 2]>,
    }

    struct Noise for crate::family::Noise {
        shape: f64,
        rate: f64,
    }

    struct Encoding for crate::family::Encoding {
        numeric: Option<Numeric>,
        levels: Vec<f64>,
        centres: Vec<f64>,
        quartiles: Vec<f64>,
        donors: Vec<Vec<f64>>,
        exposure: f64,
        rate: f64,
    }

    struct Numeric for crate::family::Numeric {
        scale: Scale,
        knots: Vec<f64>,
        smooth: Vec<Vec<f64>>,
        spike: Option<f64>,
        smallest: f64,
        largest: f64,
        grain: f64,
    }

    struct Scale for crate::family::Scale {
        centre: f64,
        width: Option<f64>,
        mean: f64,
        sd: f64,
        least: f64,
        most: f64,
    }

    struct Reweighting for crate::posterior::Reweighting {
        rows_drawn_on: u64,
        effective_draws: Vec<f64>,
    }
}

stored_enum! {
    enum Kind for crate::Kind {
        Category, Ordinal, Measurement, Events, Exposure, Count, Weight, Intervened, Identifier, Text, Date, Constant, Empty, Latent, Dropped
    }
    enum VariableKind for crate::VariableKind { Category, Ordinal, Measurement, Count }
    enum Decimal for crate::Decimal { Point, Comma }
    enum Method for crate::Method { Auto, Exact, Mcmc, Best }
    enum Stop for crate::Stop { Done, Budget, Time, Interrupted }
    enum Score for crate::Score { Auto, Bdeu, K2, Bge }
    enum GraphPrior for crate::GraphPrior { Fair, Uniform }
    enum CellLimit for crate::CellLimit { Rows, Cells(cells: u64), None }
    enum Belief for crate::Belief {
        Even(count: f64),
        Counts(counts: Vec<(String, f64)>),
        Mean(means: Vec<(String, f64)>, strength: f64),
        Pooled
    }
}

impl Default for Collection {
    fn default() -> Self {
        Self::store(&crate::data::Collection::default())
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Stored<ClassRange> for (usize, usize) {
    fn load(self) -> ClassRange {
        ClassRange(self.0, self.1)
    }

    fn store(&ClassRange(least, most): &ClassRange) -> Self {
        (least, most)
    }
}

impl Stored<NodeSet> for Vec<u16> {
    fn load(self) -> NodeSet {
        NodeSet::unchecked(&self)
    }

    fn store(parents: &NodeSet) -> Self {
        parents.as_slice().to_vec()
    }
}

/// The occupied cells as (cell, count), numbered by the parents in order and then the child, which changes fastest.
impl Stored<Counts> for Vec<(u64, u64)> {
    fn load(self) -> Counts {
        Counts { cells: self.into_iter().map(|(number, count)| Occupied { number, count }).collect() }
    }

    fn store(counts: &Counts) -> Self {
        counts.cells.iter().map(|cell| (cell.number, cell.count)).collect()
    }
}

impl Stored<Draw> for (u32, f64) {
    fn load(self) -> Draw {
        let (graph, weight) = self;
        Draw { graph, weight }
    }

    fn store(draw: &Draw) -> Self {
        (draw.graph, draw.weight)
    }
}

impl Stored<crate::VariableKind> for Option<VariableKind> {
    fn load(self) -> crate::VariableKind {
        self.map(Stored::load).unwrap_or_default()
    }

    fn store(kind: &crate::VariableKind) -> Self {
        Some(Stored::store(kind))
    }
}

impl Stored<std::sync::Arc<crate::family::Regression>> for Regression {
    fn load(self) -> std::sync::Arc<crate::family::Regression> {
        std::sync::Arc::new(self.load())
    }

    fn store(regression: &std::sync::Arc<crate::family::Regression>) -> Self {
        Stored::<crate::family::Regression>::store(regression)
    }
}
