use serde_json::Value;

use crate::common::*;

#[test]
fn show_prints_what_learn_did() {
    let scratch = Scratch::new().tables();
    for (table, format) in [
        ("data/coronary.csv --query 'P(smoking=yes)'", "text"),
        ("tests/data/gaps-scattered.csv", "json"),
        ("data/coronary.csv --method best", "markdown"),
        ("data/coronary.csv", "csv"),
    ] {
        assert_eq!(
            scratch.run(&format!("learn {table} --format {format} -o r.run")),
            scratch.run(&format!("show r.run --format {format}"))
        );
    }
}

#[test]
fn show_can_widen_the_window() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/coronary.csv -o r.run");
    let (shown, learned) =
        (scratch.json("show r.run --window 300"), scratch.json("learn data/coronary.csv --window 300"));
    assert!(shown["models"] == learned["models"] && shown["window_cut_short"] == false);
    assert_eq!(scratch.json("show r.run --window 1e9")["window_cut_short"], true);
    assert_eq!(list(&scratch.json("show r.run --top 3")["models"]).len(), 3);
}

#[test]
fn a_run_saved_in_format_1_still_opens() {
    let run = Scratch::new().tables().json("show tests/data/format-1/listed.run");
    assert_near(&run["quantities"]["rate"]["mean"], 1000.0 * 31.0 / 103.0, 1e-9);
    assert_eq!((&run["models"][0]["name"], &run["rows"]), (&"linked".into(), &200.into()));
}

#[test]
fn truncated_foreign_and_newer_files_are_told_apart() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/coronary.csv -o r.run");
    let good = scratch.read("r.run");
    let cases = [
        (good[..good.len() / 2].to_owned(), "truncated"),
        ("{\"a\": 1}".into(), "not a run file"),
        (good.replace("\"version\":2", "\"version\":7"), "newer"),
        (good.replace("\"child\":2", "\"child\":77"), "damaged"),
        (good.replace("\"from\":0,\"to\":1", "\"from\":1,\"to\":1"), "damaged"),
    ];
    for (content, cause) in cases {
        scratch.write("bad.run", content);
        scratch.refuses("show bad.run", &["bad.run", cause]);
    }
    scratch.refuses("query data/coronary.csv 'P(smoking)'", &["neither a run file nor a network"]);
}

#[test]
fn an_output_never_replaces_an_input_and_fails_before_the_work() {
    let scratch = Scratch::with("t.csv", text("data/coronary.csv")).tables();
    for line in
        ["learn t.csv -o ./t.csv", "impute t.csv -o t.csv", "learn . -o run.json", "simulate t.csv --rows 1 -o t.csv"]
    {
        scratch.refuses(line, &["also an input"]);
    }
    assert_eq!(scratch.read("t.csv"), text("data/coronary.csv"));
    scratch.refuses("learn absent.csv -o no/such/folder.run", &["no/such/folder.run"]);
    scratch.write("old.run", "kept");
    scratch.refuses("learn t.csv --require 'a->b' -o old.run", &["no variable 'a'"]);
    assert_eq!((scratch.read("old.run").as_str(), std::fs::read_dir(scratch.path("")).unwrap().count()), ("kept", 2));
}

/// Every field that the first release printed must still be there, with the same value.
fn assert_holds(found: &Value, released: &Value, place: &str) {
    match released {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| assert_holds(&found[key], value, &format!("{place}.{key}")))
        }
        Value::Array(notes) if place.ends_with("notes") => {
            assert!(notes.iter().all(|note| list(found).contains(note)), "{place}");
        }
        Value::Array(items) => {
            assert_eq!(list(found).len(), items.len(), "{place}");
            list(found).iter().zip(items).for_each(|(found, item)| assert_holds(found, item, place));
        }
        Value::Number(_) => assert!((number(found) - number(released)).abs() < 1e-9, "{place}: {found}, {released}"),
        _ => assert_eq!(found, released, "{place}"),
    }
}

#[test]
fn every_sort_of_released_run_opens_with_the_same_arcs_models_and_answers() {
    let queries = "--query 'P(c=yes | do(a=yes)) - P(c=yes | do(a=no))' --query 'P(a=yes | c=no)'";
    for sort in ["exact", "mcmc", "merged", "best", "gaps", "latent", "pooled", "classes", "binned", "updated"] {
        let (scratch, stem) = (Scratch::new().tables(), format!("tests/data/format-1/{sort}"));
        let released = flate2::read::GzDecoder::new(std::fs::File::open(project(&format!("{stem}.json.gz"))).unwrap());
        let released: Value = serde_json::from_reader(released).unwrap();
        assert_holds(&scratch.json(&format!("show {stem}.run.gz {queries}")), &released, sort);
        manydags::Run::read(project(&format!("{stem}.run.gz"))).unwrap().save(scratch.path("again.run")).unwrap();
        assert_holds(&scratch.json(&format!("show again.run {queries}")), &released, sort);
        let cells = |csv: &str| {
            records(csv)
                .concat()
                .into_iter()
                .map(|cell| cell.parse::<f64>().map_or(cell.into(), Value::from))
                .collect::<Value>()
        };
        let predicted = scratch.run(&format!("predict {stem}.run.gz tests/data/format-1/more.csv --target c"));
        assert_holds(&cells(&predicted), &cells(&text(&format!("{stem}.predictions.csv"))), sort);
    }
}

#[test]
fn a_released_run_still_knows_its_table() {
    let (scratch, folder) = (Scratch::new().tables(), "tests/data/format-1");
    let updated = scratch.json(&format!("update {folder}/exact.run.gz {folder}/more.csv --earlier {folder}/table.csv"));
    assert!(
        largest_gap(&updated, &scratch.json(&format!("learn {folder}/table.csv {folder}/more.csv --drop age"))) < 1e-9
    );
    scratch.run(&format!("learn {folder}/table.csv --drop age --method mcmc --tiers 'a < c' --seed 3 -o new.run"));
    assert_eq!(scratch.json(&format!("merge {folder}/merged.run.gz new.run"))["converged"], true);
}

#[test]
fn a_newer_version_is_named_whatever_follows_it() {
    Scratch::with("r.run", "{\"format\":\"manydags-run\",\"version\":9,\"run\":[[[ not JSON")
        .tables()
        .refuses("show r.run", &["version 9", "upgrade"]);
}
