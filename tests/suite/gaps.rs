//! Gaps and latent classes under the default model.

use std::collections::BTreeMap;

use manydags::{Frame, Method, Settings, Table, TableOptions, Values, learn, score_dag};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::StandardNormal;

use crate::common::*;

type Columns = Vec<Vec<Option<f64>>>;

fn normal(random: &mut ChaCha8Rng) -> f64 {
    random.sample(StandardNormal)
}

fn table_of(names: &[&str], columns: &Columns) -> Table {
    let frame = Frame::new(names.iter().copied().zip(columns.iter().cloned().map(Values::Numbers))).unwrap();
    let count_column = names.contains(&"n").then(|| "n".into());
    Table::from_frame(&frame, &TableOptions { count_column, ..TableOptions::default() }).unwrap()
}

/// The default run's arcs against the exact ones of every completion, each given with its log weight.
fn assert_arcs_match(names: &[&str], gappy: &Columns, completions: impl Iterator<Item = (Columns, f64)>) {
    let exact = Settings { method: Method::Exact, ..Settings::default() };
    let solve = |(columns, log_weight): (Columns, f64)| {
        let posterior = learn(table_of(names, &columns).dataset(), &exact).unwrap();
        (log_weight + posterior.log_normalising_constant().unwrap(), posterior.arc_matrix())
    };
    let solved = Vec::from_iter(completions.map(solve));
    let largest = solved.iter().map(|(log, _)| *log).fold(f64::MIN, f64::max);
    let total: f64 = solved.iter().map(|(log, _)| (log - largest).exp()).sum();
    let wanted =
        solved.into_iter().map(|(log, arcs)| arcs * ((log - largest).exp() / total)).reduce(|a, b| a + b).unwrap();
    let posterior = learn(table_of(names, gappy).dataset(), &Settings::default()).unwrap();
    assert!(posterior.convergence().converged && wanted.iter().any(|arc| (0.1..0.4).contains(arc)));
    assert!(
        (posterior.arc_matrix() - &wanted).iter().all(|gap| gap.abs() < 0.03),
        "{} {wanted}",
        posterior.arc_matrix()
    );
}

fn small_mixed_table() -> (Columns, impl Iterator<Item = (Columns, f64)>) {
    let (mut random, mut columns) = (random(3), vec![Vec::new(); 3]);
    for _ in 0..60 {
        let (x, b) = (normal(&mut random), f64::from(random.random_bool(0.5)));
        let row = [x, b, 0.35 * x + 0.6 * b + normal(&mut random)];
        columns.iter_mut().zip(row).for_each(|(column, value)| column.push(Some((value * 1e3).round() / 1e3)));
    }
    (columns[0][0], columns[1][1], columns[2][0], columns[2][1]) = (None, None, Some(2.4), Some(2.6));
    let (gappy, step) = (columns.clone(), 0.5f64);
    let completion = move |index: i32| {
        (columns[0][0], columns[1][1]) = (Some(step * f64::from(index / 2 - 8)), Some(f64::from(index % 2)));
        (columns.clone(), step.ln())
    };
    (gappy, (0..36).map(completion))
}

#[test]
fn arcs_match_numerical_integration_over_the_completions() {
    let (gappy, completions) = small_mixed_table();
    assert_arcs_match(&["x", "b", "y"], &gappy, completions);
}

#[test]
fn a_graphs_score_matches_numerical_integration_over_the_completions() {
    let (gappy, completions) = small_mixed_table();
    let score = |columns: &Columns| {
        score_dag(table_of(&["x", "b", "y"], columns).dataset(), "x->y, b->y", &Settings::default()).unwrap()
    };
    let found = score(&gappy);
    let ratio: f64 = completions
        .map(|(columns, log)| (log + score(&columns).log_marginal_likelihood - found.log_marginal_likelihood).exp())
        .sum();
    assert!(found.converged && ratio.ln().abs() < 0.1, "{}", ratio.ln());
}

#[test]
fn a_much_repeated_row_with_a_gap_matches_the_sum_over_its_splits() {
    const COPIES: u64 = 60;
    let mut columns: Columns =
        (0..3).map(|bit| (0..8).map(|cell| Some(f64::from(cell >> bit & 1))).collect()).collect();
    columns.push([9.0, 4.0, 6.0, 9.0, 7.0, 5.0, 4.0, 14.0].map(Some).into());
    let with = |rows: &[(Option<f64>, u64)]| {
        let mut columns = columns.clone();
        for &(state, count) in rows {
            columns
                .iter_mut()
                .zip([state, Some(0.0), Some(0.0), Some(count as f64)])
                .for_each(|(column, cell)| column.push(cell));
        }
        columns
    };
    let split = |ones: u64| {
        (with(&[(Some(0.0), COPIES - ones), (Some(1.0), ones)]), statrs::function::factorial::ln_binomial(COPIES, ones))
    };
    assert_arcs_match(&["a", "b", "c", "n"], &with(&[(None, COPIES)]), (0..=COPIES).map(split));
}

#[test]
fn chains_meet_when_half_the_rows_are_one_with_a_gap() {
    let raters = [(0.4, 0.01), (0.7, 0.1), (0.6, 0.01), (0.5, 0.03), (0.9, 0.3)];
    let count = |cell: usize| {
        let chance = |is_ill: bool| {
            let of_rater = |(bit, &(ill, well)): (usize, &(f64, f64))| {
                let positive = if is_ill { ill } else { well };
                if cell >> bit & 1 == 1 { positive } else { 1.0 - positive }
            };
            raters.iter().enumerate().map(of_rater).product::<f64>()
        };
        Some((800.0 * chance(true) + 3200.0 * chance(false)).round())
    };
    let mut columns: Columns =
        (0..5).map(|bit| (0..32).map(|cell| Some(f64::from(cell >> bit & 1))).collect()).collect();
    columns.push((0..32).map(count).collect());
    columns[0][0] = None;
    let table = table_of(&["a", "b", "c", "d", "e", "n"], &columns);
    let runs = [1, 2, 3].map(|seed| learn(table.dataset(), &Settings { seed, ..Settings::default() }).unwrap());
    for run in &runs {
        assert!(run.convergence().converged && run.convergence().sweeps < 20_000, "{:?}", run.convergence());
        assert!((run.arc_matrix() - runs[0].arc_matrix()).iter().all(|gap| gap.abs() < 0.05));
    }
}

#[test]
fn a_mostly_missing_category_is_redrawn_with_its_families() {
    let (mut random, mut columns) = (random(5), vec![Vec::new(); 3]);
    for _ in 0..16 {
        let a = random.random_bool(0.5);
        let row = [a, a ^ random.random_bool(0.25), a ^ random.random_bool(0.3)];
        columns.iter_mut().zip(row).for_each(|(column, state)| column.push(Some(f64::from(state))));
    }
    let completion = |bits: u32| {
        let mut columns = columns.clone();
        (0..6).for_each(|row| columns[0][row] = Some(f64::from(bits >> row & 1)));
        (columns, 0.0)
    };
    let mut gappy = columns.clone();
    gappy[0][..6].fill(None);
    assert_arcs_match(&["a", "b", "c"], &gappy, (0..64).map(completion));
}

/// y = 1 + 2x + noise, with x missing more often where y is high. `w` is skewed and positive, and `k` a count.
fn cohort(seed: u64, rows: usize, has_gaps: bool) -> String {
    seeded_table(seed, "x,y,w,k,group", rows, |random| {
        let x = normal(random);
        let y = 1.0 + 2.0 * x + normal(random);
        let (w, k) = ((0.5 * x + normal(random)).exp() + 0.1, (x.exp() * 3.0 * random.random::<f64>()) as u32);
        let group =
            if x + normal(random) > 0.0 { ["High", "high"][usize::from(random.random_bool(0.2))] } else { "Low" };
        let cells = [format!("{x:.2}"), format!("{y:.2}"), format!("{w:.1}"), k.to_string(), group.into()];
        let chances = [if y > 1.0 { 0.5 } else { 0.1 }, 0.0, 0.15, 0.15, 0.15];
        cells
            .into_iter()
            .zip(chances)
            .map(|(cell, chance)| if random.random_bool(chance) && has_gaps { String::new() } else { cell })
            .collect()
    })
}

fn column(rows: &[Vec<String>], index: usize) -> Vec<f64> {
    rows.iter().filter_map(|row| row[index].parse().ok()).collect()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_measurement_gets_its_posterior_mean_within_the_columns_range_and_rounding() {
    let scratch = Scratch::with("t.csv", cohort(1, 600, true));
    let (whole, gappy) = (records(&cohort(1, 600, false)), records(&scratch.read("t.csv")));
    let filled = records(&scratch.run("impute t.csv --type k=count --probabilities"));
    assert_eq!(filled[0][5..], ["x_sd", "w_sd", "k_sd", "group_probability"]);
    let (truth, guesses) = (column(&whole, 0), column(&filled, 0));
    let gaps = || (0..600).filter(|&row| gappy[row + 1][0].is_empty());
    // Given y alone, x has a variance of 1/5.
    assert!(mean(gaps().map(|row| (guesses[row] - truth[row]).powi(2))) < 0.22);
    assert!((0.33..0.47).contains(&mean(column(&filled, 5))));
    let most = column(&gappy, 2).into_iter().fold(0.0, f64::max);
    assert!(
        column(&filled, 2).iter().all(|w| (0.1..=most).contains(w) && (w * 10.0 - (w * 10.0).round()).abs() < 1e-9)
    );
    assert!(column(&filled, 3).len() == 600 && column(&filled, 3).iter().all(|k| *k >= 0.0 && k.fract() == 0.0));
}

#[test]
fn proper_imputations_keep_a_regression_and_have_canonical_values() {
    let scratch = Scratch::with("t.csv", cohort(2, 1500, true).replace(',', ";").replace('.', ","));
    let long = records(&scratch.run("impute t.csv --draws 10"));
    let slope = |rows: &[Vec<String>]| {
        let [x, y] = [2, 3].map(|index| column(rows, index));
        assert_eq!((x.len(), y.len()), (1500, 1500));
        let (centre, level) = (mean(x.clone()), mean(y.clone()));
        mean(x.iter().zip(&y).map(|(x, y)| (x - centre) * (y - level))) / mean(x.iter().map(|x| (x - centre).powi(2)))
    };
    let slopes = Vec::from_iter(long[1501..].chunks(1500).map(slope));
    assert!((mean(slopes.clone()) - 2.0).abs() < 0.08 && slopes[0] != slopes[1], "{slopes:?}");
    assert!(long[1..].iter().all(|row| ["High", "Low", "NA"].contains(&row[6].as_str())));
}

#[test]
fn a_saved_run_fills_new_rows_and_its_answers_allow_for_the_gaps() {
    let scratch = Scratch::with("t.csv", cohort(3, 500, true));
    let learned = scratch.prose("learn t.csv --tolerance 0.04 -o r");
    assert!(learned.contains("tables and regressions") && learned.contains("missing at random"));
    // The observed values of x average about −0.2.
    assert_near(&scratch.json("query r 'E(x)'")["mean"], mean(column(&records(&cohort(3, 500, false)), 0)), 0.06);
    scratch.write("new.csv", "id,y,x\np1,5,\np2,-1,NA\np3,,0.5\n");
    let filled = records(&scratch.run("impute r new.csv"));
    assert_eq!(filled[0], ["id", "y", "x", "w", "k", "group"]);
    // E(x | y) = 0.4 (y − 1).
    assert!(
        column(&filled, 2).iter().zip([1.6, -0.8, 0.5]).all(|(found, wanted)| (found - wanted).abs() < 0.2),
        "{filled:?}"
    );
    assert!((column(&records(&scratch.run("predict r new.csv --target x")), 3)[0] - 1.6).abs() < 0.25);
    scratch.run("learn t.csv --tolerance 0.04 --seed 2 -o other");
    scratch.run("merge r other -o both");
    assert_near(&scratch.json("query both 'E(x)'")["mean"], number(&scratch.json("query r 'E(x)'")["mean"]), 0.02);
    scratch.refuses("impute r", &["after the run"]);
}

#[test]
fn every_method_takes_gaps_and_gives_the_same_bytes_on_any_threads() {
    let scratch = Scratch::with("t.csv", cohort(4, 200, true));
    for line in [
        "learn t.csv --method best --query 'E(y | do(x=1))'",
        "learn t.csv --naive-bayes group --query 'E(y)'",
        "assess t.csv --tolerance 0.1 --folds 2 --target y",
    ] {
        assert_eq!(scratch.run(&format!("{line} --threads 1")), scratch.run(&format!("{line} --threads 3")));
    }
}

#[test]
fn classes_of_measurements_are_normal_mixtures() {
    let row = |random: &mut ChaCha8Rng| {
        let shift = 4.0 * f64::from(random.random_bool(0.3));
        vec![format!("{:.2}", shift + normal(random)), format!("{:.2}", normal(random) - shift)]
    };
    let scratch = Scratch::with("t.csv", table("a,b", 250, row));
    let found =
        scratch.json("learn t.csv --classes 1..2 --query 'E(a | class=2)' --query 'P(class=2)' --memberships m.csv");
    assert!(found["models"][0]["name"] == "2 classes" && found["converged"] == true);
    assert_near(&found["quantities"]["E(a | class=2)"]["mean"], 4.0, 0.3);
    assert_near(&found["quantities"]["P(class=2)"]["mean"], 0.3, 0.07);
    let rows = records(&scratch.read("m.csv"));
    assert!(rows[1..].iter().filter(|row| (row[0].parse::<f64>().unwrap() > 2.0) == (row[4] == "2")).count() > 235);
    // The classes are so far apart that the evidence is that of the labelled table, under either labelling.
    let labelled: String = rows.iter().map(|row| format!("{},{},{}\n", row[0], row[1], row[4])).collect();
    scratch.write("labelled.csv", labelled);
    scratch.write("s.toml", "[[prior]]\nof = 'class_predicted'\ncounts = 1");
    let known = scratch.json("score labelled.csv --study s.toml --dag 'class_predicted->a, class_predicted->b'");
    assert_near(
        &found["models"][0]["log_marginal_likelihood"],
        number(&known["log_marginal_likelihood"]) + 2f64.ln(),
        1.5,
    );
}

#[test]
fn an_update_of_regressions_agrees_with_learning_or_refuses() {
    let row = |link: f64, bend: f64| {
        move |random: &mut ChaCha8Rng| {
            let (x, z) = (normal(random), normal(random));
            let y = 0.1 * x + z + bend * z * z + normal(random);
            let b = f64::from(z + link * x + 2.0 * normal(random) > 0.0);
            Vec::from([x, z, y, b].map(|value| format!("{value:.3}")))
        }
    };
    let scratch = Scratch::with("old.csv", seeded_table(1, "x,z,y,b", 600, row(0.0, 0.0)));
    scratch.write("new.csv", seeded_table(2, "x,z,y,b", 200, row(0.0, 0.0)));
    scratch.run("learn old.csv -o r");
    let (updated, learned) = (scratch.json("update r new.csv -o u"), scratch.json("learn old.csv new.csv -o all"));
    assert!(largest_gap(&updated, &learned) < 0.04);
    let [found, wanted] = ["u", "all"].map(|run| scratch.json(&format!("query {run} 'E(y | z=1)'")));
    assert_near(&found["mean"], number(&wanted["mean"]), 0.01);
    assert_near(&found["sd"], number(&wanted["sd"]), 0.005);
    scratch.write("bent.csv", seeded_table(3, "x,z,y,b", 3000, row(0.0, 0.6)));
    scratch.write("gaps.csv", "x,z,y,b\n1,,1,1\n");
    ["bent", "gaps"].into_iter().for_each(|name| scratch.refuses(&format!("update r {name}.csv"), &["--earlier"]));
    assert_eq!(scratch.json("update r gaps.csv --earlier old.csv")["missing_cells"], 1);
}

#[test]
fn a_blank_that_means_something_is_named_and_can_be_a_state() {
    let row = |random: &mut ChaCha8Rng| {
        let survived = random.random_bool(0.4);
        vec![
            if survived { "yes" } else { "no" },
            if survived == random.random_bool(0.97) { ["A", "B"][usize::from(random.random_bool(0.5))] } else { "" },
        ]
    };
    let scratch = Scratch::with("t.csv", table("survived,boat", 400, row));
    assert!(scratch.prose("inspect t.csv").contains("Whether 'boat' is missing is strongly tied to 'survived'"));
    let found = scratch.json("learn t.csv --blank-as-state boat -o r");
    assert!(found["missing_cells"] == 0 && arcs(&found).values().sum::<f64>() > 0.999);
    scratch.write("new.csv", "id,boat\n1,\n2,A\n");
    let chances = column(&records(&scratch.run("predict r new.csv --target survived")), 3);
    assert!(chances[0] < 0.06 && chances[1] > 0.9, "{chances:?}");
    scratch.write("c.csv", cohort(1, 300, true).replace("High", "high"));
    assert!(!scratch.prose("inspect c.csv").contains("strongly tied"));
    scratch.refuses("inspect c.csv --blank-as-state x", &["only a category"]);
}

#[test]
fn a_link_between_many_state_columns_survives_their_gaps() {
    let row = |random: &mut ChaCha8Rng| {
        let a = random.random_range(0..45);
        let b = if random.random_bool(0.8) { a } else { random.random_range(0..45) };
        Vec::from([a, b].map(|state| if random.random_bool(0.4) { String::new() } else { format!("s{state}") }))
    };
    let found: BTreeMap<String, f64> = arcs(&Scratch::with("t.csv", table("a,b", 1500, row)).json("learn t.csv"));
    assert!(found.values().sum::<f64>() > 0.99);
}
