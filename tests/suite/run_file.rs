use crate::common::*;

#[test]
fn show_prints_what_learn_did() {
    let scratch = Scratch::new();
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
    let scratch = Scratch::new();
    scratch.run("learn data/coronary.csv -o r.run");
    let (shown, learned) =
        (scratch.json("show r.run --window 300"), scratch.json("learn data/coronary.csv --window 300"));
    assert!(shown["models"] == learned["models"] && shown["window_cut_short"] == false);
    assert_eq!(scratch.json("show r.run --window 1e9")["window_cut_short"], true);
    assert_eq!(list(&scratch.json("show r.run --top 3")["models"]).len(), 3);
}

#[test]
fn a_run_saved_in_format_1_still_opens() {
    let run = Scratch::new().json("show tests/data/format-1.run");
    assert_near(&run["quantities"]["rate"]["mean"], 1000.0 * 31.0 / 103.0, 1e-9);
    assert_eq!((&run["models"][0]["name"], &run["rows"]), (&"linked".into(), &200.into()));
}

#[test]
fn truncated_foreign_and_newer_files_are_told_apart() {
    let scratch = Scratch::new();
    scratch.run("learn data/coronary.csv -o r.run");
    let good = scratch.read("r.run");
    let cases = [
        (good[..good.len() / 2].to_owned(), "truncated"),
        ("{\"a\": 1}".into(), "not a run file"),
        (good.replace("\"version\":1", "\"version\":7"), "newer"),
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
    let scratch = Scratch::with("t.csv", text("data/coronary.csv"));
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
