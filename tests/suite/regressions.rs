//! The default model: typed columns, and families that average over tables and regressions.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand_distr::{Distribution, Poisson, StandardNormal};

use crate::common::*;

fn normal(random: &mut ChaCha8Rng) -> f64 {
    (random.sample::<f64, _>(StandardNormal) * 1e3).round() / 1e3
}

fn chance(random: &mut ChaCha8Rng, logit: f64) -> f64 {
    random.random_bool(1.0 / (1.0 + (-logit).exp())).into()
}

/// Age confounds x and both outcomes. x adds 2 to weight.
fn cohort(seed: u64, rows: usize) -> String {
    seeded_table(seed, "age,grade,x,weight,ill", rows, |random| {
        let age = normal(random);
        let (grade, x) = ((age + normal(random)).round().clamp(-1.0, 2.0), chance(random, age));
        let weight = 70.0 + 3.0 * age + age * age + 2.0 * x + 2.0 * normal(random);
        vec![(50.0 + 10.0 * age) as f32, grade as f32, x as f32, weight as f32, chance(random, 0.8 * age - 1.0) as f32]
    })
}

fn learned() -> Scratch {
    let scratch = Scratch::with("t.csv", cohort(1, 1500));
    scratch.run("learn t.csv --tiers 'age,grade < x < weight,ill' -o r");
    scratch
}

fn waves() -> String {
    let round = |value: f64| (value * 1e3).round() / 1e3;
    let row = |index: f64| {
        let a = round(10.0 * (index * 1.3).sin());
        let b = round(0.5 * a + 3.0 * (index * index * 0.7).sin() + 20.0);
        format!("{a},{b},{}\n", round(b - 0.2 * a + (index * index * index * 0.11).sin()))
    };
    "a,b,c\n".to_owned() + &String::from_iter((1..=60).map(f64::from).map(row))
}

fn column(csv: &str, name: &str) -> Vec<f64> {
    let rows = records(csv);
    let place = rows[0].iter().position(|own| own == name).unwrap();
    rows[1..].iter().map(|row| row[place].parse().unwrap()).collect()
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn bge_equals_bnlearn_and_scores_equivalent_graphs_alike() {
    let scratch = Scratch::with("t.csv", waves());
    let score = scratch.json("score t.csv --score bge --dag 'a->b, a->c, b->c'");
    for (family, wanted) in
        list(&score["families"]).iter().zip([-213.315120302683, -141.105867430825, -72.612123996794])
    {
        assert_near(&family["log_marginal_likelihood"], wanted, 1e-6);
    }
    let reversed = scratch.json("score t.csv --score bge --dag 'c->b, c->a, b->a'");
    assert_near(&reversed["log_marginal_likelihood"], number(&score["log_marginal_likelihood"]), 1e-6);
    scratch.refuses("learn data/coronary.csv --score bge", &["measurements alone"]);
}

#[test]
fn a_lone_measurement_has_students_interval() {
    let mean = &Scratch::with("t.csv", waves()).json("learn t.csv --drop b,c --query E(a)")["quantities"]["E(a)"];
    assert_near(&mean["lower"], -1.6004, 0.05);
    assert_near(&mean["upper"], 2.0934, 0.05);
}

#[test]
fn chains_match_the_exact_sum_on_a_mixed_table() {
    let scratch = Scratch::with("t.csv", cohort(2, 80));
    let [exact, sampled] =
        ["exact", "mcmc --tolerance 0.003"].map(|method| scratch.json(&format!("learn t.csv --method {method}")));
    assert!(largest_gap(&exact, &sampled) < 0.015, "{}", largest_gap(&exact, &sampled));
    assert_near(&sampled["log_normalising_constant"], number(&exact["log_normalising_constant"]), 0.03);
    let best = scratch.json("learn t.csv --method best");
    assert!(number(&best["models"][0]["log_marginal_likelihood"]).is_finite());
}

#[test]
fn a_regressions_shape_directs_no_arc() {
    let scratch = Scratch::with("t.csv", cohort(3, 1000));
    let run = scratch.json("learn t.csv --drop grade,x,ill --query 'E(weight | do(age=60)) - E(weight | do(age=50))'");
    assert!(arcs(&run).len() == 2 && arcs(&run).values().all(|share| (share - 0.5).abs() < 1e-6));
    assert_near(&run["quantities"].as_object().unwrap().values().next().unwrap()["no_effect"], 0.5, 1e-6);
    assert!(!arcs(&scratch.json("learn t.csv --outcome age")).keys().any(|arc| arc.starts_with("age")));
}

#[test]
fn effects_are_adjusted_and_margins_are_kept() {
    let (scratch, rows) = (learned(), cohort(1, 1500));
    let ask = |query: &str| scratch.json(&format!("query r '{query}'"));
    let effect = ask("E(weight | do(x=1)) - E(weight | do(x=0))");
    assert_near(&effect["mean"], 2.0, 0.3);
    assert_near(&effect["sd"], 0.114, 0.02);
    assert!(number(&ask("P(ill=1 | do(x=1)) - P(ill=1 | do(x=0))")["no_effect"]) > 0.5);
    let (ill, ages, grades) = (column(&rows, "ill"), column(&rows, "age"), column(&rows, "grade"));
    let (share, answer) = (mean(ill.clone()), ask("P(ill=1)"));
    assert_near(&answer["mean"], share, 0.005);
    assert_near(&answer["sd"], (share * (1.0 - share) / 1500.0).sqrt(), 0.002);
    assert_near(
        &ask("P(age>=45, age<60)")["mean"],
        mean(ages.iter().map(|age| (45.0..60.0).contains(age).into())),
        0.025,
    );
    assert_near(&ask("P(grade>0)")["mean"], mean(grades.iter().map(|&grade| (grade > 0.0).into())), 0.01);
    assert_near(
        &ask("E(age | ill=1)")["mean"],
        mean(ages.iter().zip(&ill).filter(|(_, ill)| **ill > 0.0).map(|(age, _)| *age)),
        0.4,
    );
    assert_near(&ask("E(weight | age=60, x=0)")["mean"], 74.0, 0.4);
    scratch.refuses("query r 'P(ill=1 | age=5000)'", &["far outside"]);
    scratch.refuses("query r 'P(ill=1 | do(age>50))'", &["one value"]);
    let node = scratch.json("show r --node weight");
    assert!(node["forms"][0]["form"].as_str().unwrap().contains("smooth"));
    let x = list(&node["coefficients"]).iter().find(|own| own["term"] == "x=1 vs 0").unwrap();
    assert!(number(&x["lower"]) < 2.2 && number(&x["upper"]) > 1.8 && number(&x["upper"]) - number(&x["lower"]) < 1.0);
}

#[test]
fn predictive_intervals_cover_new_rows_of_a_child_and_of_a_parent() {
    let scratch = learned();
    scratch.write("new.csv", cohort(9, 1000));
    for (target, most_sd) in [("weight", 2.2), ("age", 6.0)] {
        let found = scratch.run(&format!("predict r new.csv --target {target} --intervals --networks 100"));
        let [truth, sd, lower, upper] =
            ["", "_sd", "_lower", "_upper"].map(|figure| column(&found, &format!("{target}{figure}")));
        let covered = mean((0..truth.len()).map(|row| (lower[row]..=upper[row]).contains(&truth[row]).into()));
        assert!((0.93..=0.97).contains(&covered) && mean(sd) < most_sd, "{target}: {covered}");
    }
}

#[test]
fn every_command_works_on_a_run_with_regressions() {
    let (scratch, rows) = (Scratch::with("t.csv", cohort(1, 400)), cohort(1, 400));
    for seed in [1, 2] {
        scratch.run(&format!("learn t.csv --method mcmc --seed {seed} -o {seed}.run"));
    }
    scratch.run("merge 1.run 2.run -o r");
    let weight = mean(column(&rows, "weight"));
    assert_near(&scratch.json("query r E(weight)")["mean"], weight, 0.15);
    assert!(number(&scratch.json("query r 'E(weight | do(x=1))'")["mean"]) > weight - 0.3);
    assert!((mean(column(&scratch.run("simulate r --rows 5000"), "weight")) - weight).abs() < 0.3);
    assert!(scratch.run("report r --query E(age)").contains("E(age)"));
    assert!(scratch.notices("export r -o r.bif").contains("over these bins: age"));
    assert_near(&scratch.json("query r.bif P(ill=1)")["mean"], mean(column(&rows, "ill")), 0.02);
    scratch.write("odd.csv", rows + "50.1,0,0,90.5,0\n");
    let checks = scratch.json("assess odd.csv --folds 3 --target ill");
    assert!(checks["outliers"][0]["lines"][0] == 402 && checks["outliers"][0]["variable"] == "weight");
    assert_near(&checks["cross_validation"][0]["log_score"], number(&checks["leave_one_out"]), 0.1);
    scratch.write("new.csv", cohort(5, 100));
    scratch.refuses("update r new.csv", &["contradict", "--earlier"]);
    assert_eq!(scratch.json("update r new.csv --earlier t.csv")["rows"], 500);
}

#[test]
fn a_count_is_a_rate_over_its_exposure() {
    let row = |random: &mut ChaCha8Rng| {
        let x = chance(random, 0.0);
        let years = 1.0 + 5.0 * x + random.random::<f64>() * 20.0;
        vec![x, years, Poisson::new(0.1 * years * (1.0 + x)).unwrap().sample(random)]
    };
    let scratch = Scratch::with("t.csv", table("x,years,events", 2000, row));
    let run = scratch.json("learn t.csv --exposure events=years --outcome events -o r");
    assert!(list(&run["variables"]).len() == 2 && run["variables"][1]["kind"] == "count");
    assert_near(&scratch.json("query r 'E(events | x=1) / E(events | x=0)'")["median"], 2.0, 0.15);
    scratch.write("new.csv", "x,years\n0,100\n");
    assert!((column(&scratch.run("predict r new.csv --target events"), "events_predicted")[0] - 10.0).abs() < 0.7);
    scratch.refuses("learn t.csv --exposure events=years --score bdeu", &["counted over"]);
    scratch.refuses("learn t.csv --type years=count", &["line 2", "not a count"]);
    scratch.refuses("learn t.csv --exposure events=x", &["not an exposure"]);
}

#[test]
fn kinds_are_guessed_and_can_be_declared() {
    let scratch = Scratch::with(
        "t.csv",
        table("level,grade,size", 200, |random| {
            vec![
                ["low", "mid", "high"][random.random_range(0..3)].to_owned(),
                random.random_range(1..5).to_string(),
                normal(random).to_string(),
            ]
        }),
    );
    let kinds = |flags: &str| {
        Vec::from_iter(
            list(&scratch.json(&format!("learn t.csv {flags}"))["variables"]).iter().map(|own| own["kind"].clone()),
        )
    };
    assert_eq!(kinds(""), ["category", "ordinal", "measurement"]);
    assert_eq!(kinds("--type level=low<mid<high --type grade=category"), ["ordinal", "category", "measurement"]);
    scratch.refuses("learn t.csv --type level=ordinal", &["order", "--type"]);
    scratch.refuses("learn t.csv --type level=measurement", &["not a number"]);
    scratch.refuses("learn t.csv --type level=fancy", &["category, ordinal"]);

    scratch.write("gap.csv", scratch.read("t.csv") + "low,1,\n");
    assert_eq!(scratch.json("learn gap.csv")["variables"][2]["kind"], "measurement");
}

#[test]
fn units_change_no_arc() {
    let rescaled = |factor: f64| {
        table("a,b,c", 100, |random| {
            let a = normal(random);
            vec![factor * (a + 5.0), (0.3 * a + normal(random)).exp() / factor, chance(random, 0.4 * a)]
        })
    };
    let [plain, other] = [1.0, 1024.0].map(|factor| Scratch::with("t.csv", rescaled(factor)).json("learn t.csv"));
    assert!(largest_gap(&plain, &other) < 1e-6);
}

#[test]
fn awkward_tables_get_finite_and_sensible_answers() {
    let row = |random: &mut ChaCha8Rng| {
        let (a, b) = (normal(random), normal(random));
        let spent = if random.random_bool(0.85) { 0.0 } else { (3.0 + normal(random)).exp() };
        vec![a, b, a, a + b, f64::from(a > 0.0), spent]
    };
    let rows = table("a,b,copy,both,split,spent", 300, row) + "0.5,1e12,0.5,0.7,1,0\n";
    let scratch = Scratch::with("t.csv", &rows);
    scratch.run("learn t.csv -o r");
    let ask = |query: &str| number(&scratch.json(&format!("query r '{query}'"))["mean"]);
    assert!(ask("P(split=1 | a=1)") > 0.9 && (ask("E(copy | a=1)") - 1.0).abs() < 0.1 && ask("E(b)").abs() < 0.3);
    assert!((ask("P(spent>0)") - mean(column(&rows, "spent").iter().map(|&spent| (spent > 0.0).into()))).abs() < 0.02);
    scratch.write("wide.csv", table(&numbered(16), 12, |random| Vec::from_iter((0..16).map(|_| normal(random)))));
    assert!(arcs(&scratch.json("learn wide.csv --tolerance 0.05")).values().all(|share| share.is_finite()));
}

#[test]
fn the_variational_bound_lies_just_below_the_evidence() {
    let score = Scratch::with("t.csv", cohort(1, 500)).json("score t.csv --dag age->ill");
    let family = &score["families"][4];
    assert!(
        (0.0..1.5).contains(&(number(&family["log_marginal_likelihood"]) - number(&family["log_variational_bound"])))
    );
}

#[test]
fn independent_columns_of_every_kind_are_not_linked() {
    let row = |random: &mut ChaCha8Rng| {
        let numbers = [
            normal(random),
            normal(random).exp(),
            chance(random, 0.0),
            random.random_range(1..6).into(),
            normal(random).max(1.0),
            Poisson::new(3.0).unwrap().sample(random),
        ];
        Vec::from_iter(
            numbers
                .map(|number| number.to_string())
                .into_iter()
                .chain([["u", "v", "w"][random.random_range(0..3)].into()]),
        )
    };
    let arcs = arcs(&Scratch::with("t.csv", table("a,b,c,d,e,f,g", 1000, row)).json("learn t.csv --type f=count"));
    assert!(arcs.values().all(|&share| share < 0.25), "{arcs:?}");
}

#[test]
fn bge_scores_a_variable_that_was_set_on_its_other_rows_alone() {
    let natural = waves();
    let set = String::from_iter((0..60).map(|row| format!("{},{},{},b\n", row % 7, 100 + row % 3, row % 11)));
    let scratch = Scratch::with("all.csv", natural.replace('\n', ",\n").replacen(",\n", ",set\n", 1) + &set);
    let score = scratch.json("score all.csv --score bge --intervened set --dag 'a->b'");
    assert_near(&score["families"][1]["log_marginal_likelihood"], -141.105867430825, 1e-6);
    scratch.run("learn all.csv --score bge --intervened set --require 'a->b' --forbid 'c->b' -o r");
    assert_near(&scratch.json("query r 'E(b | a=0)'")["mean"], 20.0, 0.5);
}

#[test]
fn counts_in_the_millions_keep_their_spread_and_get_no_false_link() {
    let row = |random: &mut ChaCha8Rng| {
        let rate = rand_distr::Gamma::new(1e4, 100.0).unwrap().sample(random);
        vec![Poisson::new(rate).unwrap().sample(random), chance(random, 0.0)]
    };
    let scratch = Scratch::with("t.csv", seeded_table(3, "y,x", 300, row));
    assert!(arcs(&scratch.json("learn t.csv --type y=count -o r")).values().sum::<f64>() < 0.1);
    // The standard deviation is 10,050.
    assert_near(&scratch.json("query r 'P(y>1010050)'")["mean"], 0.159, 0.04);
}
