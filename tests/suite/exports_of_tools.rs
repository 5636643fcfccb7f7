//! Tables as survey, statistics and data-frame tools write them. The Python tests cover the binary formats.

use rand::RngExt;
use serde_json::{Value, json};

use crate::common::*;

/// A table whose last column is given by the number of its row.
fn beside_a_coin(name: &str, cell: impl Fn(usize) -> String) -> Scratch {
    let mut row = 0;
    let cells = |random: &mut rand::rngs::ChaCha8Rng| {
        row += 1;
        vec![random.random::<bool>().to_string(), cell(row)]
    };
    Scratch::with("t.csv", table(&format!("coin,{name}"), 600, cells))
}

fn last_column(scratch: &Scratch, flags: &str) -> Value {
    list(&scratch.json(&format!("inspect t.csv {flags}"))["columns"]).last().unwrap().clone()
}

fn names(scratch: &Scratch, flags: &str) -> Vec<Value> {
    list(&scratch.json(&format!("inspect t.csv {flags}"))["columns"]).iter().map(|own| own["name"].clone()).collect()
}

#[test]
fn a_code_far_from_a_measurement_stops_the_reading_and_a_spike_does_not() {
    let with =
        |spike: i32| beside_a_coin("x", |row| if row % 5 == 0 { spike } else { 18 + (row % 47) as i32 }.to_string());
    for code in [-200, -9, 99, 999] {
        with(code).refuses("inspect t.csv", &["line 6", &format!("--missing 'x={code}'"), "--keep"]);
        assert_eq!(last_column(&with(code), &format!("--missing x={code}"))["range"], json!([18.0, 64.0]));
        assert_eq!(last_column(&with(code), "--keep x")["missing"], 0);
    }
    assert!([0, 65, 77].into_iter().all(|spike| last_column(&with(spike), "")["kind"] == "measurement"));
    let answers = beside_a_coin("x", |row| [1, 2, 2, 1, 7, 9][row % 6].to_string());
    assert!(last_column(&answers, "")["kind"] == "category" && answers.prose("inspect t.csv").contains("'x=7,9'"));
}

#[test]
fn the_missing_marks_of_statistical_packages_are_gaps() {
    for mark in ["*", ".", ".a", ".Z", "._", "#NULL!", "#DIV/0!", "NaT"] {
        let column = last_column(&beside_a_coin("x", |row| ["1", "2", mark][row % 3].into()), "");
        assert!(column["missing"] == 200 && column["states"] == json!(["1", "2"]), "{mark}");
    }
}

#[test]
fn each_kind_of_column_is_told() {
    let kind = |name: &str, cell: fn(usize) -> String| last_column(&beside_a_coin(name, cell), "")["kind"].clone();
    assert_eq!(kind("x", |row| format!("{:02}FEB2020", 1 + row % 28)), "date");
    assert_eq!(kind("x", |row| (2_000_000_000 + row * row * 7919).to_string()), "identifier");
    assert_eq!(kind("x", |row| format!("{} day{}", row % 41, if row % 41 == 1 { "" } else { "s" })), "measurement");
    assert_eq!(kind("x", |row| format!("{} months", 6 * (row % 3))), "category");
    assert_eq!(kind("x", |row| format!("\"{},{:02}\"", ["", "3"][row % 2], row % 97)), "measurement");
    assert_eq!(kind("__index_level_1__", |row| (row % 3).to_string()), "identifier");
    let debts =
        beside_a_coin("x", |row| [format!("(${row}.50)"), format!("$-{row}"), format!("${row}")][row % 3].clone());
    assert_eq!(last_column(&debts, "")["range"], json!([-600.5, 599.0]));
}

#[test]
fn new_rows_must_have_the_same_unit() {
    let scratch = beside_a_coin("stay", |row| format!("{} days", 2 + row % 41));
    scratch.run("learn t.csv -o r");
    scratch.write("new.csv", "stay\n1 day\n7\n2 weeks\n");
    scratch.refuses("predict r new.csv --target coin", &["line 4", "2 weeks"]);
}

#[test]
fn numbered_groups_keep_their_link() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let region = random.random_range(1..=30);
        vec![region, random.random_bool(if region % 2 == 0 { 0.25 } else { 0.75 }).into()]
    };
    let found = arcs(&Scratch::with("t.csv", table("region,vote", 2000, row)).json("learn t.csv"));
    assert!(found.values().sum::<f64>() > 0.999);
}

#[test]
fn a_checkbox_has_two_states_and_a_constant_has_no_links() {
    let scratch = beside_a_coin("pet", |row| ["Cat", "", ""][row % 3].into());
    assert!(last_column(&scratch, "")["states"] == json!(["Cat", "(blank)"]));
    assert_eq!(scratch.run("impute t.csv"), scratch.read("t.csv"));
    assert!(arcs(&beside_a_coin("x", |_| "same".into()).json("learn t.csv --keep x")).is_empty());
}

#[test]
fn a_size_beside_measurements_is_not_a_count() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| [80, 50, 90, 60].map(|most| random.random_range(5..most)).into();
    assert_eq!(Scratch::with("t.csv", table("age,nodes,marker,size", 300, row)).json("inspect t.csv")["rows"], 300);
}

#[test]
fn headers_of_several_rows_or_with_blanks_name_their_columns() {
    let body = |first: fn(usize) -> String| {
        String::from_iter(
            (0..60).map(|row| format!("{},{}\n", first(row), ["Yes,Cat,", "No,,Dog", "No,Cat,Dog"][row % 3])),
        )
    };
    let read = |header: &str, first| names(&Scratch::with("t.csv", header.to_owned() + &body(first)), "");
    let id = |row: usize| (9000 + row).to_string();
    assert_eq!(read("ID,Cycles,Pets,\n,Response,Cat,Dog\n", id), ["ID", "Cycles", "Pets: Cat", "Pets: Dog"]);
    let ids = ["\"{\"\"ImportId\"\":\"\"q\"\"}\""; 4].join(",");
    assert_eq!(read(&format!("id,Q1,Q2,Q3\nWho,Cycles?,Cat?,Dog?\n{ids}\n"), id), ["id", "Q1", "Q2", "Q3"]);
    assert_eq!(read("sex,cycles,,\n", |row| ["f", "m"][row % 2].into()), ["sex", "cycles", "V3", "V4"]);
}

#[test]
fn escaped_quotes_and_cells_of_many_lines_are_read() {
    let inches = beside_a_coin("x", |row| ["\"6\\\" pipe\"", "\"none\""][row % 2].into());
    assert_eq!(last_column(&inches, "")["states"], json!(["6\" pipe", "none"]));
    let remarks = beside_a_coin("x,y", |row| if row == 9 { "\"a, b, c\nd, e, f\ng\nh\",p" } else { "ok,q" }.into());
    assert_eq!(remarks.json("inspect t.csv")["rows"], 600);
}

#[test]
fn arff_keeps_its_names_and_the_order_of_its_states() {
    let header = "% weather\n@RELATION r\n@attribute 'the sky' {sun, 'light rain', NA}\n@attribute t numeric\n@data\n";
    let scratch = Scratch::with("t.csv", header.to_owned() + &"NA,1\n'light rain',?\nsun,2 % dry\n".repeat(9));
    let columns = &scratch.json("inspect t.csv")["columns"];
    assert!(columns[0]["name"] == "the sky" && columns[0]["states"] == json!(["sun", "light rain", "NA"]));
    assert_eq!(columns[1]["missing"], 9);
    scratch.write("t.csv", header.to_owned() + "fog,1\n");
    scratch.refuses("inspect t.csv", &["line 6", "fog"]);
}

#[test]
fn folders_with_a_log_and_other_binaries_are_named() {
    let scratch = Scratch::with("t.rds", b"X\n\0\0\0\x03");
    scratch.refuses("inspect t.rds", &["an R object", "write.csv"]);
    std::fs::create_dir_all(scratch.path("lake/_delta_log")).unwrap();
    scratch.refuses("inspect lake", &["Delta"]);
    std::fs::create_dir_all(scratch.path("parts/the%20g=u")).unwrap();
    scratch.write("parts/the%20g=u/0.csv", "a,the g\nx,u\ny,u\nx,u\ny,u\n");
    assert_eq!(list(&scratch.json("inspect parts")["columns"]).len(), 2);
}

#[test]
fn networks_of_other_tools_are_read() {
    let bif = "network n {}\nvariable a { type discrete [ 2 ] { very low, _1_2] }; }\nvariable b { type discrete [ 2 ] { x, y }; }
probability ( a ) { table 0.25, 0.75// a comment\n; }\nprobability ( b | a ) {\n(very low) 1, 0;\n(_1_2]) 0, 1;\n}";
    let scratch = Scratch::with("n.bif", bif);
    assert_near(&scratch.json("query n.bif P(b=x)")["mean"], 0.25, 1e-12);
    scratch.write("n.xml", b"<?xml version='1.0' encoding='ISO-8859-1'?><BIF><NETWORK><VARIABLE><NAME>\xe9</NAME><OUTCOME>'(0-1]'</OUTCOME>
<OUTCOME>z</OUTCOME></VARIABLE><DEFINITION><FOR>\xe9</FOR><TABLE>1 0</TABLE></DEFINITION></NETWORK></BIF>");
    assert_eq!(scratch.run("simulate n.xml --rows 1"), "é\n(0-1]\n");
}

#[test]
fn predicting_a_prediction_repeats_no_name() {
    let scratch = beside_a_coin("x", |row| (row % 2).to_string());
    scratch.run("learn t.csv -o r");
    scratch.run("predict r t.csv --target x -o p.csv");
    let header = records(&scratch.run("predict r p.csv --target x")).remove(0);
    assert_eq!((header.len(), std::collections::BTreeSet::from_iter(&header).len()), (8, 8));
}

#[test]
fn the_study_that_inspect_writes_reads_the_table_alike() {
    let scratch =
        beside_a_coin("a \"b\",x", |row| format!("{},{}", row % 4, [row % 53, 999][usize::from(row % 9 == 0)]));
    let before = scratch.json("inspect t.csv --missing x=999 -o s.toml");
    assert!(scratch.read("s.toml").contains("\"x=measurement\", # many numbers"));
    for (old, new) in
        list(&before["columns"]).iter().zip(list(&scratch.json("inspect t.csv --study s.toml")["columns"]))
    {
        assert!(
            ["kind", "states", "missing"].iter().all(|field| old[field] == new[field]) && new["reason"] == "declared"
        );
    }
}
