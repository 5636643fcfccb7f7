//! Criterion benches of the kernels, each reached through the narrowest public call, on one thread.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use manydags::{
    CellLimit, Dataset, Method, PredictOptions, Selection, Settings, Table, TableOptions, Variable, learn, score_dag,
    score_families,
};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

/// The allocator that the command uses.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The peers have tables alone.
fn tables() -> Settings {
    Settings { score: manydags::Score::Bdeu, ..Settings::default() }
}

/// Each variable copies one of the two before it, or else is noise. A share of the cells is missing.
fn columns(variables: usize, states: usize, rows: usize, missing: f64) -> Vec<Vec<Option<usize>>> {
    let (mut random, mut columns) = (ChaCha8Rng::seed_from_u64(1), Vec::<Vec<usize>>::new());
    for node in 0..variables {
        let cell = |row: usize| match node.checked_sub(random.random_range(1..=2)) {
            Some(parent) if random.random_bool(0.6) => columns[parent][row],
            _ => random.random_range(0..states),
        };
        columns.push((0..rows).map(cell).collect());
    }
    let mut hide =
        |column: Vec<usize>| column.into_iter().map(|state| (!random.random_bool(missing)).then_some(state)).collect();
    columns.into_iter().map(&mut hide).collect()
}

fn table(variables: usize, states: usize, rows: usize, missing: f64) -> Dataset {
    let variable = |node| Variable::new(format!("x{node}"), (0..states).map(|state| format!("s{state}")));
    Dataset::new((0..variables).map(variable).collect(), columns(variables, states, rows, missing), None).unwrap()
}

fn counting(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("counting");
    for (name, data, most_parents) in [
        ("by words", table(30, 2, 1000, 0.0), 3),
        ("by rows", table(40, 6, 1000, 0.0), 2),
        ("long", table(30, 2, 200_000, 0.0), 2),
        ("without lanes", table(20, 40, 10_000, 0.0), 1),
    ] {
        let settings = Settings { max_parents: Some(most_parents), max_cells: CellLimit::None, ..tables() };
        let families = || score_families(&data, &settings).unwrap().iter().map(|node| node.0).sum();
        group.throughput(Throughput::Elements(families()));
        group.bench_function(name, |bencher| bencher.iter(families));
    }
    let (data, settings) = (table(24, 3, 200_000, 0.0), tables());
    group.throughput(Throughput::Elements(24));
    group.bench_function("one graph", |bencher| {
        bencher.iter(|| score_dag(&data, "x0->x2, x1->x2, x2->x3", &settings).unwrap())
    });
}

fn learning(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("learning");
    group.sample_size(10);
    for (name, data, method) in [
        ("exact", table(15, 3, 1000, 0.0), Method::Exact),
        ("search", table(100, 3, 1000, 0.0), Method::Best),
        ("chains", table(40, 3, 1000, 0.0), Method::Mcmc),
        ("chains with gaps", table(12, 3, 500, 0.05), Method::Mcmc),
    ] {
        let settings = Settings { method, tolerance: Some(0.05), ..tables() };
        group.bench_function(name, |bencher| bencher.iter(|| learn(&data, &settings).unwrap()));
    }
}

fn inference(criterion: &mut Criterion) {
    const ROWS: usize = 500;
    let posterior = learn(&table(30, 3, 300, 0.0), &tables()).unwrap();
    let ensemble = posterior.ensemble(&Selection::default()).unwrap();
    let predictor = ensemble.predictor(&["x15"], &PredictOptions::default()).unwrap();
    let names: Vec<String> = (0..30).map(|node| format!("x{node}")).collect();
    let mut group = criterion.benchmark_group("inference");
    group.throughput(Throughput::Elements(ROWS as u64));
    for (name, missing) in [("whole rows", 0.0), ("rows with gaps", 0.2)] {
        let columns = columns(30, 3, ROWS, missing);
        let evidence = |row: usize| -> Vec<(&str, &str)> {
            let cells = names.iter().zip(&columns);
            cells.filter_map(|(name, column)| Some((name.as_str(), ["s0", "s1", "s2"][column[row]?]))).collect()
        };
        let rows: Vec<_> = (0..ROWS).map(evidence).collect();
        group.bench_function(name, |bencher| bencher.iter(|| predictor.predict_many(black_box(&rows)).unwrap()));
    }
}

fn reading(criterion: &mut Criterion) {
    let file = tempfile::Builder::new().suffix(".csv").tempfile().unwrap();
    let network = learn(&table(12, 3, 1000, 0.0), &tables()).unwrap();
    let output = manydags::Output::create(Some(file.path()), &[] as &[std::path::PathBuf]).unwrap();
    manydags::write_simulated(&network.ensemble(&Selection::default()).unwrap(), 100_000, output).unwrap();
    let mut group = criterion.benchmark_group("reading");
    group.throughput(Throughput::Bytes(file.path().metadata().unwrap().len()));
    group.bench_function("csv", |bencher| {
        bencher.iter(|| Table::read(&[file.path()], &TableOptions::default()).unwrap())
    });
}

fn on_one_thread() -> Criterion {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    Criterion::default()
}

criterion_group!(name = kernels; config = on_one_thread(); targets = counting, learning, inference, reading);
criterion_main!(kernels);
