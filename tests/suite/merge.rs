use rand::RngExt;

use crate::common::*;

#[test]
fn runs_merge_alike_in_any_order() {
    for (seed, columns, blank) in [(1, 16, 0.1), (2, 4, 0.1), (3, 7, 0.0)] {
        let row = |random: &mut rand::rngs::ChaCha8Rng| {
            let mut value = false;
            let cell = |_| {
                value ^= random.random_bool(0.3);
                if random.random_bool(blank) { String::new() } else { value.to_string() }
            };
            (0..columns).map(cell).collect()
        };
        let scratch = Scratch::with("t.csv", seeded_table(seed, &numbered(columns), 60, row)).tables();
        let runs = [1, 2, 3].map(|seed| {
            scratch.json(&format!("learn t.csv --method mcmc --max-parents 2 --tolerance 0.05 --seed {seed} -o {seed}"))
        });
        let merged = |order: &str| (scratch.run(&format!("merge {order}  --top 3 -o all")), scratch.read("all"));
        let first = merged("1 2 3");
        assert!(["3 1 2", "2 3 1"].into_iter().all(|order| merged(order) == first), "table {seed}");
        // Scores that only rank the models must not pass for their weights.
        for run in runs.iter().chain([&scratch.json("show all")]).filter(|_| columns == 16) {
            assert!(run["models"][0]["probability"].is_null() && run["models"][0]["window_weight"].is_null());
            scratch.refuses("query all 'P(x0=true)' --average window", &["whole posterior"]);
        }
    }
}

#[test]
fn merged_runs_have_smaller_errors_and_strangers_are_refused() {
    let scratch = Scratch::new().tables();
    let runs = [1, 2, 3]
        .map(|seed| scratch.json(&format!("learn data/coronary.csv --method mcmc --seed {seed} -o {seed}.run")));
    let merged = scratch.json("merge 1.run 2.run 3.run -o all.run");
    crate::exact::assert_same_classes(&merged, &expected("coronary"), 0.01);
    let error = |run: &serde_json::Value| {
        number(
            &list(&run["arcs"]).iter().find(|arc| arc["from"] == "smoking" && arc["to"] == "physical_work").unwrap()["error"],
        )
    };
    assert!(
        merged["converged"] == true
            && error(&merged) < error(&runs[0])
            && largest_gap(&merged, &expected("coronary")) < 0.01
    );
    scratch.refuses("merge all.run 2.run", &["repeats the seed 2"]);
    scratch.run("learn data/coronary.csv --method mcmc --seed 4 --ess 2 -o other.run");
    scratch.refuses("merge 1.run other.run", &["settings differ"]);
    scratch.write("t.csv", text("data/coronary.csv").replacen("\nyes,", "\nno,", 1));
    scratch.run("learn t.csv --method mcmc --seed 5 -o other.run");
    scratch.refuses("merge 1.run other.run", &["another table"]);
}

#[test]
fn runs_that_disagree_do_not_merge_into_a_converged_one() {
    let scratch = Scratch::new().tables();
    [1, 2].iter().for_each(|seed| {
        drop(scratch.run(&format!("learn data/coronary.csv --method mcmc --seed {seed} -o {seed}.run")))
    });
    let mut file: serde_json::Value = serde_json::from_str(&scratch.read("2.run")).unwrap();
    file["run"]["posterior"]["arcs"][0]["probability"] = 0.9.into();
    scratch.write("2.run", file.to_string());
    assert_eq!(scratch.json("merge 1.run 2.run")["converged"], false);
}
