//! Later commands read a table as the run's own was read.

use rand::RngExt;

use crate::common::*;

fn last_columns(csv: &str, count: usize) -> Vec<Vec<String>> {
    records(csv).into_iter().map(|row| row[row.len() - count..].to_vec()).collect()
}

#[test]
fn a_decimal_comma_is_kept_even_where_the_new_rows_do_not_show_it() {
    let scratch = Scratch::with("one.csv", "preis\n3.740\n");
    scratch.run("learn tests/data/faults/decimal-comma.csv -o r --score bdeu");
    assert!(scratch.notices("predict r tests/data/faults/decimal-comma.csv --target klasse").contains("log loss 0.22"));
    let predicted = |file: &str| last_columns(&scratch.run(&format!("predict r {file} --target klasse")), 3)[1].clone();
    scratch.write("plain.csv", "preis\n3740\n");
    scratch.write("points.csv", "preis\n3740.0\n3.740\n");
    assert!(predicted("one.csv") == predicted("plain.csv") && predicted("points.csv") == predicted("plain.csv"));
    assert_ne!(predicted("one.csv --decimal point"), predicted("plain.csv"));
    scratch.write("late.csv", format!("preis\n{}3.5\n", "3.740\n".repeat(600)));
    scratch.refuses("predict r late.csv --target klasse", &["line 602", "--decimal point"]);
}

#[test]
fn counts_keep_their_decimal_mark() {
    let (scratch, table) = (Scratch::new(), "tests/data/faults/decimal-counts.csv");
    scratch.run(&format!("learn {table} --count-column n --decimal comma --score bdeu -o r"));
    assert_eq!(scratch.json(&format!("update r {table}"))["rows"], 13_000);
}

#[test]
fn one_column_never_feeds_two_variables() {
    let scratch = Scratch::new();
    scratch.run("learn tests/data/faults/two-cases.csv -o r");
    let rows = last_columns(&scratch.run("predict r tests/data/faults/two-cases-new.csv --target y"), 3);
    let alone = number(&scratch.json("query r 'P(y=yes | X=u)'")["mean"]);
    assert!((rows[3][1].parse::<f64>().unwrap() - alone).abs() < 0.005 && (0.4..0.6).contains(&alone));
    scratch.run("learn tests/data/faults/two-cases.csv --drop X -o r");
    scratch.refuses("predict r tests/data/faults/two-cases-new.csv --target y", &["none of its columns"]);
    scratch.write("t.csv", text("tests/data/faults/two-cases.csv").replace("X,x", "a b,a_b"));
    scratch.write("new.csv", "a.b\nu\n");
    scratch.run("learn t.csv -o r");
    scratch.refuses("predict r new.csv --target y", &["not clear", "'a.b'"]);
}

#[test]
fn whatever_learn_reads_update_reads_alike() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let dose = random.random_range(10..99);
        let grade = ["1", "2", ".", "3.0"][random.random_range(0..4)];
        vec![
            if dose == 50 { ">50".into() } else { format!("{dose}.5") },
            grade.into(),
            if dose > 40 { "sûr" } else { "no" }.to_owned(),
        ]
    };
    let clean = table("\"dose\nin mg\",grade,", 300, row);
    let latin: Vec<u8> = clean.chars().map(|letter| letter as u8).collect();
    let bare = clean.split_once(",\n").unwrap().1;
    for (content, flags) in [
        (latin, "--encoding windows-1252"),
        (clean.replace(',', ":").into(), "--separator :"),
        (bare.into(), "--no-header"),
    ] {
        let scratch = Scratch::with("t.csv", content);
        let missing =
            number(&scratch.json(&format!("learn t.csv {flags} --keep V3 --tolerance 0.05 -o r"))["missing_cells"]);
        let twice = scratch.json("update r t.csv --earlier t.csv");
        assert!(twice["rows"] == 600 && number(&twice["missing_cells"]) == 2.0 * missing, "{flags}");
    }
}
