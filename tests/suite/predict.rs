use rand::RngExt;

use crate::common::*;

fn coronary(flags: &str) -> Scratch {
    let scratch = Scratch::new().tables();
    scratch.run(&format!("learn data/coronary.csv -o c.run {flags}"));
    scratch
}

fn column(rows: &[Vec<String>], name: &str) -> Vec<f64> {
    let place = rows[0].iter().position(|header| header == name).unwrap();
    rows[1..].iter().map(|row| row[place].parse().unwrap()).collect()
}

#[test]
fn predictions_match_the_reference() {
    let reference = expected("coronary");
    let names = ["family_history", "lipoprotein", "physical_work", "mental_work", "smoking"];
    let lines = list(&reference["predictions"])
        .iter()
        .map(|case| names.map(|name| case["given"][name].as_str().unwrap_or("")).join(","));
    let table = [names.join(",")].into_iter().chain(lines).collect::<Vec<_>>().join("\n");
    for (method, tolerance) in [("exact", 0.001), ("mcmc", 0.005)] {
        let scratch = coronary(&format!("--method {method}"));
        scratch.write("new.csv", &table);
        let rows = records(&scratch.run("predict c.run new.csv --target pressure --intervals"));
        assert_eq!(rows[0][5..8], ["P(pressure=<140)", "P(pressure=>=140)", "pressure_predicted"]);
        for (index, case) in list(&reference["predictions"]).iter().enumerate() {
            let [lower, mean, upper] =
                ["_lower", "", "_upper"].map(|end| column(&rows, &format!("P(pressure=<140){end}"))[index]);
            assert_near(&case["probabilities"]["pressure=<140"], mean, tolerance);
            assert!(lower < mean - 0.01 && mean + 0.01 < upper && upper - lower < 0.2);
        }
    }
}

#[test]
fn every_row_and_column_is_kept_and_the_target_is_not_evidence() {
    let scratch = coronary("");
    scratch.write("new.csv", "note,Smoking ,pressure\n\"a, b\",yes,<140\n=1+1,YES,>=140\n,,\nlast,no,\n");
    let output = scratch.output("predict c.run new.csv --target pressure");
    let (rows, notices) = (records(&String::from_utf8_lossy(&output.stdout)), String::from_utf8_lossy(&output.stderr));
    assert_eq!(rows.iter().map(|row| row[0].as_str()).collect::<Vec<_>>(), ["note", "a, b", "'=1+1", "", "last"]);
    let low = column(&rows, "P(pressure=<140)");
    assert!(low[0] == low[1] && low[0] != low[2]);
    assert!(
        notices.contains(&format!(
            "log loss {:.4} and accuracy 0.5000 on the 2 rows",
            -(low[0] * (1.0 - low[0])).ln() / 2.0
        )),
        "{notices}"
    );
}

#[test]
fn a_new_label_is_an_error_unless_it_may_be_missing() {
    let scratch = coronary("");
    scratch.write("new.csv", "smoking,mental_work\n,no\nformer,no\n");
    scratch.refuses(
        "predict c.run new.csv --target pressure -o out.csv",
        &["new.csv, line 3, column 'smoking'", "'former'", "--unknown-as-missing"],
    );
    assert!(!scratch.path("out.csv").exists());
    let low = column(
        &records(&scratch.run("predict c.run new.csv --target pressure --unknown-as-missing")),
        "P(pressure=<140)",
    );
    assert_eq!(low[0], low[1]);
}

#[test]
fn many_targets_get_the_marginals_that_queries_give() {
    let scratch = Scratch::with("wet.bif", WET).tables();
    scratch.write("new.csv", "wet\nyes\n\nno\n");
    let rows = records(&scratch.run("predict wet.bif new.csv --target rain,sprinkler"));
    for (row, evidence) in [" | wet=yes", "", " | wet=no"].into_iter().enumerate() {
        for event in ["rain=yes", "sprinkler=low"] {
            assert_near(
                &scratch.json(&format!("query wet.bif 'P({event}{evidence})'"))["mean"],
                column(&rows, &format!("P({event})"))[row],
                1e-12,
            );
        }
    }
    scratch.write("never.csv", "rain,sprinkler\nno,high\nyes,high\n");
    scratch.refuses("predict wet.bif never.csv --target wet", &["never.csv, line 3", "impossible"]);
}

#[test]
fn raw_measurements_use_the_runs_cuts_and_missing_marks() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let age = random.random_range(20.0..80.0);
        vec![format!("{age:.1}"), (age >= 50.0).to_string()]
    };
    let scratch = Scratch::with("t.csv", table("age,old", 400, row)).tables();
    scratch.run("learn t.csv --bins 'age=35,50' --missing age=999 -o t.run");
    scratch.write("new.csv", "age;id\n49,9;1\n50;2\n999;3\n");
    let old = column(&records(&scratch.run("predict t.run new.csv --target old")), "P(old=true)");
    assert!(old[0] < 0.05 && old[1] > 0.95 && (old[2] - 0.5).abs() < 0.1, "{old:?}");
    assert_near(&scratch.json("query t.run 'P(old=true | age=71.5)'")["mean"], old[1], 1e-3);
}

#[test]
fn many_rows_with_gaps_get_what_each_gets_among_few() {
    let scratch = coronary("");
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let answers = [["no", "yes", ""], ["no", "yes", ""], ["no", "yes", ""], ["<3", ">=3", ""]];
        answers.map(|own| own[random.random_range(0..3)]).to_vec()
    };
    let all = table("smoking,mental_work,physical_work,lipoprotein", 200, row);
    let predict = |lines: &[&str]| {
        scratch.write("new.csv", lines.join("\n"));
        records(&scratch.run("predict c.run new.csv --target pressure,family_history"))
    };
    let lines = Vec::from_iter(all.lines());
    let (many, few) = (predict(&lines), predict(&lines[..41]));
    for name in few[0].iter().filter(|name| name.starts_with("P(")) {
        let pairs = column(&many, name).into_iter().zip(column(&few, name));
        assert_eq!(pairs.filter(|(a, b)| (a - b).abs() < 1e-12).count(), 40, "{name}");
    }

    scratch.write("wet.bif", WET);
    scratch.write("never.csv", format!("rain,sprinkler\n{}yes,high\n", ",high\n".repeat(100)));
    scratch.refuses("predict wet.bif never.csv --target wet", &["never.csv, line 102", "impossible"]);
}
