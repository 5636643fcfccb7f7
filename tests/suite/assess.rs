use rand::RngExt;
use serde_json::json;

use crate::common::*;

/// Five columns that nearly always agree.
fn echoes(rows: usize) -> String {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let first = random.random_range(0..3);
        vec![
            first,
            first,
            first,
            random.random_range(0..2),
            if random.random_bool(0.8) { first } else { random.random_range(0..3) },
        ]
    };
    table("a,b,c,noise,y", rows, row)
}

#[test]
fn leave_one_out_matches_the_reference() {
    let checks = Scratch::new().tables().json("assess data/coronary.csv");
    assert_near(&checks["leave_one_out"], number(&expected("coronary")["leave_one_out"]), 2e-4);
    assert!(list(&checks["leave_one_out_by_model"]).len() == 10 && list(&checks["fit"]["misfits"]).is_empty());
    let counts = list(&checks["sensitivity"]["arc_count"]);
    assert!(number(&counts[0]) < number(&counts[1]) && number(&counts[1]) < number(&counts[2]));
}

#[test]
fn leave_one_out_with_a_gap_is_close_to_that_without() {
    let checks = Scratch::with("t.csv", text("data/coronary.csv").replacen("\nyes,", "\n,", 1))
        .tables()
        .json("assess t.csv --top 1 --score bdeu");
    assert_near(&checks["leave_one_out"], number(&expected("coronary")["leave_one_out"]), 0.002);
}

#[test]
fn a_planted_row_comes_first_with_its_line_and_its_cell() {
    let scratch = Scratch::with("t.csv", echoes(500) + "2,0,2,1,2\n" + echoes(20).split_once('\n').unwrap().1).tables();
    let first = &scratch.json("assess t.csv --report r.html")["outliers"][0];
    assert_eq!([&first["lines"], &first["variable"], &first["expected"]], [&json!([502]), &json!("b"), &json!("2")]);
    assert!(scratch.read("r.html").contains("The most surprising rows"));
}

#[test]
fn a_forbidden_link_shows_as_a_pair_that_fits_badly() {
    let checks = Scratch::with("t.csv", echoes(500)).tables().json("assess t.csv --drop b,c --forbid a--y");
    assert_eq!(
        list(&checks["fit"]["misfits"]).iter().map(|misfit| &misfit["pair"]).collect::<Vec<_>>(),
        [&json!(["a", "y"])]
    );
}

#[test]
fn cross_validation_finds_the_true_accuracy_and_loss() {
    let checks = Scratch::with("t.csv", echoes(3000)).tables().json("assess t.csv --folds 5 --target y");
    let (hit, miss) = (0.8f64 + 0.2 / 3.0, 0.2f64 / 3.0);
    let entropy = -hit * hit.ln() - 2.0 * miss * miss.ln();
    for score in list(&checks["cross_validation"]) {
        assert_near(&score["accuracy"], hit, 0.02);
        assert_near(&score["log_loss"], entropy, 0.04);
        assert_near(&score["log_score"], -entropy - 6f64.ln(), 0.04);
        assert_near(&score["calibration_error"], 0.0, 0.02);
    }
    assert_eq!(list(&checks["cross_validation"]).len(), 3);
}

#[test]
fn latent_classes_can_be_assessed_and_can_fill_gaps() {
    let scratch = Scratch::with("t.csv", echoes(200) + "2,0,2,1,2\n1,,1,0,1\n").tables();
    let checks = scratch.json("assess t.csv --classes 3 --folds 2 --target y --tolerance 0.05");
    assert!(checks["outliers"][0]["lines"] == json!([202]) && list(&checks["fit"]["misfits"]).is_empty());
    assert!(scratch.run("impute t.csv --classes 3").ends_with("\n1,1,1,0,1\n"));
}

#[test]
fn leave_one_out_with_gaps_is_the_ratio_of_two_marginal_likelihoods() {
    let rows = ["0,0,0", "0,0,0", "0,0,1", "1,1,1", "1,1,1", "1,1,0", "0,1,1", "2,0,0", "2,1,", "1,,1", ",0,0", "0,,"];
    let scratch = Scratch::with(
        "s.toml",
        "header = true\nvariables = { a = { states = [0, 1, 2] }, b = { states = [0, 1] }, c = { states = [0, 1] } }\nmodel = [{ name = 'm', arcs = 'a->b->c' }]",
    ).tables();
    let score = |left_out: usize| {
        let kept = rows.iter().enumerate().filter(|row| row.0 != left_out).map(|row| format!("{}\n", row.1));
        scratch.write("t.csv", format!("a,b,c\n{}", kept.collect::<String>()));
        number(&scratch.json("score t.csv --study s.toml --dag 'a->b->c'")["log_marginal_likelihood"])
    };
    let without = (0..rows.len()).map(score).sum::<f64>() / rows.len() as f64;
    let wanted = score(rows.len()) - without;
    assert_near(&scratch.json("assess t.csv --study s.toml")["leave_one_out"], wanted, 0.02);
}
