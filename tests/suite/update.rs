use rand::RngExt;

use crate::common::*;

/// Coronary as `old.csv` and `new.csv`, with a run on the first.
fn split(old_rows: usize) -> Scratch {
    let all = text("data/coronary.csv");
    let lines: Vec<&str> = all.lines().collect();
    let scratch = Scratch::with("old.csv", lines[..=old_rows].join("\n")).tables();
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
fn new_counts_are_never_taken_as_single_rows() {
    let counts = "x,y,n\na,a,40\na,b,10\nb,a,10\nb,b,40\n";
    let scratch = Scratch::with("old.csv", counts).tables();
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

#[test]
fn an_arc_that_no_draw_has_is_found_or_refused() {
    let (scratch, [old, new]) =
        (Scratch::new().tables(), ["old", "new"].map(|age| format!("tests/data/faults/update-{age}.csv")));
    scratch.run(&format!("learn {old} -o r"));
    scratch.refuses(&format!("update r {new}"), &["contradict", "'a'", "'b'", "--earlier"]);
    let updated = scratch.json(&format!("update r {new} --earlier {old}"));
    assert!(largest_gap(&updated, &scratch.json(&format!("learn {old} {new}"))) < 1e-9);
    assert!(arcs(&updated)["a->b"] + arcs(&updated)["b->a"] > 0.999);
}

#[test]
fn a_parity_or_a_new_class_in_the_new_rows_is_refused() {
    let rows = |is_new: bool| {
        move |random: &mut rand::rngs::ChaCha8Rng| {
            let [a, b, c, d] = [(); 4].map(|()| random.random_range(0..4));
            vec![a, b, c, if is_new { a ^ b ^ c } else { d }]
        }
    };
    let scratch = Scratch::with("old.csv", table("a,b,c,d", 3000, rows(false))).tables();
    scratch.write("new.csv", seeded_table(8, "a,b,c,d", 1500, rows(true)));
    scratch.run("learn old.csv -o r");
    scratch.refuses("update r new.csv", &["contradict"]);
    scratch.write("new.csv", seeded_table(8, "a,b,c,d", 600, |random| vec![random.random_range(0..4); 4]));
    scratch.run("learn old.csv --classes 1..2 -o r");
    scratch.refuses("update r new.csv", &["--earlier"]);
}

#[test]
fn an_update_has_converged_only_if_its_own_error_is_within_the_tolerance() {
    let scratch = split(1700);
    let before = scratch.json("learn old.csv --tolerance 0.001 -o old.run");
    let after = scratch.json("update old.run new.csv");
    assert!(
        before["converged"] == true
            && number(&after["convergence"]["largest_error"]) > 0.001
            && after["converged"] == false
    );
    // The draws of a chain are worth no more than its slowest arc shows.
    let before = scratch.json("learn old.csv --method mcmc -o old.run");
    let size = number(&scratch.json("update old.run new.csv")["convergence"]["effective_sample"]);
    assert!(size < 0.25 / number(&before["convergence"]["largest_error"]).powi(2));
}

#[test]
fn a_link_cannot_build_up_unseen_over_many_updates() {
    let scratch = Scratch::with("t.csv", "x,y,n\na,a,40\na,b,10\nb,a,10\nb,b,40\n").tables();
    scratch.run("learn t.csv --count-column n -o 1.run");
    scratch.run("update 1.run t.csv -o 2.run");
    scratch.refuses("update 2.run t.csv", &["more than a quarter", "--earlier"]);
}

#[test]
fn a_listed_model_recovers_however_far_behind_it_was() {
    let scratch = Scratch::with("old.csv", "x,y,n\na,a,4000\na,b,100\nb,a,100\nb,b,4000\n").tables();
    scratch.write("new.csv", "x,y,n\na,a,100\na,b,4000\nb,a,4000\nb,b,100\n");
    scratch.write("s.toml", "count-column = 'n'\nmodel = [{ name = 'apart' }, { name = 'linked', arcs = 'x->y' }]");
    scratch.run("learn old.csv --study s.toml -o r");
    assert!(
        largest_gap(&scratch.json("update r new.csv"), &scratch.json("learn old.csv new.csv --study s.toml")) < 1e-6
    );
}

/// Rows of a random network. Some tables change, a little or a lot, at `change`.
fn drifting_table(seed: u64, rows: usize, change: usize) -> String {
    let mut random = random(seed);
    let arities: Vec<usize> = (0..random.random_range(3..8)).map(|_| random.random_range(2..5)).collect();
    let drift = [0.0, 0.0, 0.3, 1.5][random.random_range(0..4)];
    let mut slope = |scale: f64, chance: f64| -> Vec<f64> {
        let scale = if random.random_bool(chance) { scale * random.random::<f64>() } else { 0.0 };
        (0..16).map(|_| scale * random.random_range(-1.0..1.0)).collect()
    };
    let slopes: Vec<[Vec<f64>; 2]> = (0..64).map(|_| [slope(1.5, 0.45), slope(drift, 0.2)]).collect();
    let mut line = 0;
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let (mut row, shift) = (Vec::<usize>::new(), f64::from(u8::from(line >= change)));
        line += 1;
        for (child, &arity) in arities.iter().enumerate() {
            let mut utility = |state: usize| {
                let term = |(parent, value): (usize, &usize)| {
                    let [before, change] = &slopes[8 * child + parent];
                    before[4 * value + state] + shift * change[4 * value + state]
                };
                row.iter().enumerate().map(term).sum::<f64>() - (-random.random::<f64>().ln()).ln()
            };
            let chosen = (0..arity).map(|state| (utility(state), state)).max_by(|a, b| a.0.total_cmp(&b.0));
            row.push(chosen.unwrap().1);
        }
        row
    };
    seeded_table(seed, &numbered(arities.len()), rows, row)
}

#[test]
fn on_random_splits_an_update_agrees_with_learning_from_all_the_rows_or_refuses() {
    let (mut answered, mut small, mut answered_small) = (0, 0, 0);
    for seed in 1000..1090 {
        let old = [150, 500, 2000][seed as usize % 3];
        let new = old * [3, 10, 30, 100, 300][seed as usize % 5] / 100;
        let all = drifting_table(seed, old + new, old);
        let lines: Vec<&str> = all.lines().collect();
        let scratch = Scratch::with("old.csv", lines[..=old].join("\n")).tables();
        scratch.write("new.csv", [&lines[..1], &lines[old + 1..]].concat().join("\n"));
        scratch.run(&format!("learn old.csv --method {} -o r", if seed % 2 == 0 { "exact" } else { "mcmc" }));
        let output = scratch.output("update r new.csv --format json --unknown-as-missing");
        small += usize::from(10 * new <= old);
        if !output.status.success() {
            assert!(String::from_utf8_lossy(&output.stderr).contains("--earlier"), "seed {seed}");

            continue;
        }
        (answered, answered_small) = (answered + 1, answered_small + usize::from(10 * new <= old));
        let (updated, learned): (serde_json::Value, _) =
            (serde_json::from_slice(&output.stdout).unwrap(), scratch.json("learn old.csv new.csv"));
        let (found, truth) = (arcs(&updated), arcs(&learned));
        for name in found.keys().chain(truth.keys()) {
            let is_it = |arc: &&serde_json::Value| {
                format!("{}->{}", arc["from"].as_str().unwrap(), arc["to"].as_str().unwrap()) == *name
            };
            let error = list(&updated["arcs"]).iter().find(is_it).map_or(0.0, |arc| number(&arc["error"]));
            let gap = (found.get(name).unwrap_or(&0.0) - truth.get(name).unwrap_or(&0.0)).abs();
            assert!(gap <= 4.0 * error + 0.01, "seed {seed}: {name} is out by {gap}, with an error of {error}");
        }
    }
    assert!(answered > 45 && 10 * answered_small > 8 * small, "{answered} and {answered_small} of {small}");
}
