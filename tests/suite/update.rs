use crate::common::*;

/// Coronary as `old.csv` and `new.csv`, with a run on the first.
fn split(old_rows: usize) -> Scratch {
    let all = text("data/coronary.csv");
    let lines: Vec<&str> = all.lines().collect();
    let scratch = Scratch::with("old.csv", lines[..=old_rows].join("\n"));
    scratch.write("new.csv", [&lines[..1], &lines[old_rows + 1..]].concat().join("\n"));
    scratch.run("learn old.csv -o old.run");
    scratch
}

#[test]
fn reweighting_by_the_last_rows_matches_learning_from_all() {
    let scratch = split(1700);
    let run = scratch.json("update old.run new.csv -o new.run");
    assert!(
        run["rows"] == 1841
            && largest_gap(&run, &expected("coronary")) < 0.03
            && number(&run["convergence"]["effective_sample"]) > 400.0
    );
    assert_near(&run["models"][0]["log_marginal_likelihood"], -6732.459258, 1e-6);
    assert_near(&scratch.json("query new.run 'P(physical_work=yes | smoking=yes)'")["mean"], 0.5605, 0.003);
}

#[test]
fn gaps_in_the_new_rows_are_summed_out() {
    let scratch = split(1700);
    scratch.write("new.csv", scratch.read("new.csv").replace("\nyes,no,", "\nyes,,").replace("\nno,yes,", "\n,yes,"));
    let (updated, learned) =
        (scratch.json("update old.run new.csv"), scratch.json("learn old.csv new.csv --tolerance 0.005"));
    assert!(updated["missing_cells"] == learned["missing_cells"] && largest_gap(&updated, &learned) < 0.04);
}

#[test]
fn collapsed_weights_give_no_answer_without_the_earlier_table() {
    let scratch = split(25);
    scratch.refuses("update old.run new.csv -o new.run", &["collapse", "--earlier"]);
    scratch.refuses("update old.run new.csv --earlier new.csv", &["exactly the 25 rows"]);
    assert!(!scratch.path("new.run").exists());
    assert!(largest_gap(&scratch.json("update old.run new.csv --earlier old.csv"), &expected("coronary")) < 0.05);
}

#[test]
fn merged_runs_have_smaller_errors_and_strangers_are_refused() {
    let scratch = Scratch::new();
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
    let scratch = Scratch::new();
    [1, 2].iter().for_each(|seed| {
        drop(scratch.run(&format!("learn data/coronary.csv --method mcmc --seed {seed} -o {seed}.run")))
    });
    let mut file: serde_json::Value = serde_json::from_str(&scratch.read("2.run")).unwrap();
    file["run"]["posterior"]["arcs"][0]["probability"] = 0.9.into();
    scratch.write("2.run", file.to_string());
    assert_eq!(scratch.json("merge 1.run 2.run")["converged"], false);
}

#[test]
fn new_counts_are_never_taken_as_single_rows() {
    let counts = "x,y,n\na,a,40\na,b,10\nb,a,10\nb,b,40\n";
    let scratch = Scratch::with("old.csv", counts);
    scratch.write("renamed.csv", counts.replace(",n", ",people"));
    scratch.run("learn old.csv --count-column n -o old.run");
    assert_eq!(scratch.json("update old.run old.csv")["rows"], 200);
    scratch.refuses("update old.run renamed.csv", &["--count-column 'people'"]);
    assert!(
        String::from_utf8(scratch.output("predict old.run old.csv --target y").stderr)
            .unwrap()
            .contains("accuracy 0.8000 on the 100 rows")
    );
}
