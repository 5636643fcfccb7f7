use std::io::Write;

use rand::RngExt;
use serde_json::{Value, json};

use crate::common::*;

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| change(index, line) + "\n").collect()
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_numbers() {
    let clean = text("data/coronary.csv");
    let (header, rows) = clean.split_once('\n').unwrap();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(clean.as_bytes()).unwrap();
    let texts = [
        clean.replace(',', ";"),
        clean.replace(',', "\t"),
        clean.replace(',', "|"),
        clean.replace(',', " , "),
        clean.replace('\n', "\r"),
        clean.replace('\n', "\r\n\r\n"),
        clean.replace('\n', ",,\n"),
        clean.replace('\n', "\n,,,,,\n"),
        format!("\u{feff}sep=;\n{}", clean.replace(',', ";")),
        format!("Car workers, 1985\n\n{clean}"),
        format!("Car workers,,,,,\nExported,today,,,,\n,,,,,\n{clean},,,,,\nSource: a survey,,,,,\n"),
        format!("{header}\n{}", rows.replace('\n', ",\n")),
        clean.replacen("\nno,", &format!("\n{header}\nno,"), 1),
        clean.replacen("\nyes,", "\nYES ,", 9).replacen("\nno,", "\nNo,", 9),
        each_line(&clean, |_, line| format!("'{}'", line.replace(',', "','"))),
        each_line(&clean, |index, line| {
            format!("\"{}\",{line}", if index == 0 { String::new() } else { index.to_string() })
        }),
        each_line(&clean, |index, line| if index == 0 { line.into() } else { format!("{index},{line}") }),
        each_line(&clean, |index, line| {
            format!(
                "{}\"{}\"",
                if index == 0 { String::new() } else { format!("\"{index}\" ") },
                line.replace(',', "\" \"")
            )
        }),
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let wanted = Scratch::new().json("learn data/coronary.csv");
    for (index, bytes) in texts.map(String::into_bytes).into_iter().chain([utf16, zipped.finish().unwrap()]).enumerate()
    {
        assert!(Scratch::with("t.csv", bytes).json("learn t.csv") == wanted, "form {index}");
    }
    let bare = Scratch::with("t.csv", rows).json("learn t.csv");
    assert_eq!((&bare["rows"], &bare["variables"][0]["name"]), (&json!(1841), &json!("V1")));
    assert_near(&bare["window_mass"], number(&wanted["window_mass"]), 1e-9);
}

#[test]
fn counts_copies_parts_workbooks_and_parquet_are_one_table() {
    let scratch = Scratch::with(
        "copies.csv",
        format!("x,y\n{}{}{}b,\n", "a,1\n".repeat(9), "a,2\n".repeat(3), "b,2\n".repeat(12)),
    );
    scratch.write("parts/_SUCCESS", "");
    scratch.write("parts/x=a/part-0.csv", "y,count\n1,4\n2,3\n1,5.0\n7,0\n");
    scratch.write("parts/x=b/part-1.csv", "count,Y\n12,2\n1,\n");
    let wanted = arcs(&scratch.json("learn copies.csv"));
    let parquet = cfg!(feature = "parquet").then_some("tests/data/counts.parquet");
    for table in ["parts", "tests/data/counts.xlsx --sheet Counts", "tests/data/counts.ods"].into_iter().chain(parquet)
    {
        assert_eq!(arcs(&scratch.json(&format!("learn {table} --count-column count"))), wanted, "{table}");
    }
    scratch.refuses("learn tests/data/counts.xlsx", &["several sheets", "--sheet"]);
    let piped = scratch
        .command("learn - --format json")
        .stdin(std::fs::File::open(scratch.path("copies.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!(arcs(&serde_json::from_slice(&piped.stdout).unwrap()), wanted);
}

fn column(cells: &str, flags: &str) -> Value {
    let lines = cells
        .split(';')
        .cycle()
        .take(4 * cells.split(';').count())
        .enumerate()
        .map(|(index, cell)| format!("{cell}\t{}\n", index % 2));
    Scratch::with("t.tsv", format!("x\tother\n{}", lines.collect::<String>())).json(&format!("inspect t.tsv {flags}"))["columns"][0].clone()
}

#[test]
fn labels_become_the_states_that_people_mean() {
    let cases = [
        ("0;1;;1.0", json!(["0", "1"]), 4),
        ("None;mild;NA;NaN;n/a;NULL;?", json!(["mild", "None"]), 20),
        ("Yes;yes ;YES;Yes;no", json!(["no", "Yes"]), 0),
        ("café;cafe\u{301};café.;café;ｔｅａ;tea;tea", json!(["café", "tea"]), 0),
        ("AA;Aa;aa", json!(["AA", "Aa", "aa"]), 0),
        ("10-14;5-9;<5;15+", json!(["<5", "5-9", "10-14", "15+"]), 0),
        ("0,5;1,25;2", json!(["0.5", "1.25", "2"]), 0),
        ("007;010;.", json!(["007", "010"]), 4),
    ];
    for (cells, states, missing) in cases {
        let column = column(cells, "");
        assert_eq!((&column["states"], &column["missing"]), (&states, &json!(missing)), "{cells}");
    }
    assert_eq!(column("1;2;-9", "--missing -9")["states"], json!(["1", "2"]));
}

#[test]
fn each_kind_of_column_meets_its_fate() {
    let mut id = 0;
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        id += 1;
        let spend = if id % 20 == 0 { id * 3 } else { 0 };
        vec![
            id.to_string(),
            format!("Person number {id}"),
            format!("2020-01-{:02}", 1 + id % 28),
            "same".into(),
            format!("{:.3}", random.random::<f64>()),
            spend.to_string(),
            String::new(),
            (id % 3).to_string(),
        ]
    };
    let scratch = Scratch::with("t.csv", table("row,name,day,site,height,spend,unused,arm", 600, row));
    let columns = |flags: &str| scratch.json(&format!("inspect t.csv {flags}"))["columns"].clone();
    let kinds: Vec<Value> = list(&columns("")).iter().map(|column| column["kind"].clone()).collect();
    assert_eq!(kinds, ["identifier", "text", "date", "constant", "measurement", "measurement", "empty", "ordinal"]);
    assert_eq!((list(&columns("")[4]["states"]).len(), &columns("")[5]["states"]), (4, &json!(["<60", ">=60"])));
    assert_eq!(columns("--bins 'Height=0.25,0.5'")[4]["states"], json!(["<0.25", "0.25 to <0.5", ">=0.5"]));
    assert_eq!(
        (list(&columns("--bins 6")[4]["states"]).len(), list(&columns("--keep day,site")[2]["states"]).len()),
        (6, 28)
    );
    assert!(
        scratch
            .prose("learn t.csv")
            .contains("Left out row (identifier), name (free text), day (date), site (constant)")
    );
    scratch.refuses("learn t.csv --require 'day->arm'", &["'day' was left out", "--keep"]);
}

#[test]
fn bad_or_ambiguous_input_names_the_place_and_the_mend() {
    let rows = "yes,no\nno,no\nno,yes\n".repeat(10);
    let cases: [(Vec<u8>, &str, &[&str]); 14] = [
        ("".into(), "", &["empty"]),
        ("a,b\n".into(), "", &["no rows"]),
        (format!("a,b\r\n\r\n{rows}yes\r\n").into(), "", &["line 33 has 1 cell", "2 columns"]),
        (format!("a,b\n{rows}yes,no,no\n").into(), "", &["line 32 has 3 cells", "quotes"]),
        (format!("a,b\n{rows}yes,\"no\nno,no\n").into(), "", &["line 32", "quote"]),
        (format!("a,a\n{rows}").into(), "", &["two variables are named 'a'"]),
        (format!("a,b\n(unit),(scale)\n{rows}").into(), "", &["lines 1 and 2", "headers"]),
        (b"a,b\nyes,caf\xe9\n".into(), "", &["line 2", "--encoding windows-1252"]),
        ("a,n\nyes,3\nno,-1\n".into(), "--count-column n", &["line 3, column 'n'", "negative"]),
        ("a,n\nyes,3\nno,1e13\n".into(), "--count-column n", &["line 3", "limit"]),
        ("a,n\nyes,\"1,234\"\nno,5\n".into(), "--count-column n", &["line 2", "1234 or 1.234", "--decimal"]),
        ("a,n\nyes,30\nno,50\nTotal,80\n".into(), "--count-column n", &["line 4", "totals"]),
        ("a,n\nyes,30\nno,50\n,80\n".into(), "--count-column n", &["line 4", "totals"]),
        (format!("a,b\n{}\n", "x".repeat(2_000_000)).into(), "", &["line 2", "limit"]),
    ];
    for (content, flags, parts) in cases {
        Scratch::with("t.csv", content).refuses(&format!("learn t.csv {flags}"), &[parts, &["t.csv"]].concat());
    }
    ["downs", "laplace"]
        .iter()
        .for_each(|name| Scratch::new().refuses(&format!("learn data/{name}.csv"), &["--count-column 'births'"]));
    Scratch::with("t.csv", format!("{}\n", numbered(30_000))).refuses("learn t.csv", &["30000 columns", "limit"]);
    assert_eq!(
        Scratch::with("t.csv", b"a\ncaf\xe9\nth\xe9\nth\xe9\n").json("inspect t.csv --encoding windows-1252")["columns"]
            [0]["states"],
        json!(["café", "thé"])
    );
}

#[test]
fn a_header_that_looks_like_data_never_costs_a_row() {
    let scratch = Scratch::with(
        "t.csv",
        format!("case,exposed\n{}", "case,exposed\ncase,unexposed\ncontrol,exposed\n".repeat(10)),
    );
    assert_eq!(scratch.json("inspect t.csv --header")["rows"], 30);
    scratch.write("t.csv", format!("case,exposed,sex\n{}", "case,exposed,m\ncontrol,unexposed,f\n".repeat(20)));
    scratch.refuses("inspect t.csv", &["line 1", "--header or --no-header"]);
}

#[test]
fn one_column_stays_one_column() {
    for (content, states) in [
        ("age group years\n20 to 29\n30 to 39\n30 to 39\n", json!(["20 to 29", "30 to 39"])),
        ("bp\n25,3\n24,5\n25,3\n", json!(["24.5", "25.3"])),
    ] {
        let read = Scratch::with("t.csv", content).json("inspect t.csv");
        assert_eq!(
            (list(&read["columns"]).len(), &read["columns"][0]["states"], &read["rows"]),
            (1, &states, &json!(3))
        );
    }
}

#[test]
fn counts_are_noticed_beside_other_figures_and_a_real_total_can_be_kept() {
    for content in [
        "a,b,n,percent\ny,y,30,15.0\ny,n,70,35.0\nn,y,10,5.0\nn,n,90,45.0\n",
        ",a,b,size\n0,y,y,30\n1,y,n,70\n2,n,y,10\n3,n,n,90\n",
        "a,cases,controls\ny,688,650\nn,21,59\n",
    ] {
        Scratch::with("t.csv", content).refuses("learn t.csv", &["--count-column"]);
    }
    let scratch = Scratch::with("t.csv", "surgery,n\nPartial,20\nRadical,15\nTotal,35\n");
    assert_eq!(scratch.json("inspect t.csv --count-column n --keep surgery")["rows"], 70);
}

#[test]
fn censored_measurements_fall_in_the_end_bins_and_marks_go_by_column() {
    let scratch = Scratch::with("t.csv", "age,q\n<5,1\n5,99\n70,-9\n90+,1\n99,2\n");
    let columns = &scratch
        .json("learn t.csv --bins age=5,80 --missing age=99,q=-9 --score k2 --forbid age--q --query 'P(age=3)'");
    assert_eq!((&columns["missing_cells"], &columns["variables"][1]["states"]), (&json!(2), &json!(["1", "2", "99"])));
    assert_near(&columns["quantities"]["P(age=3)"]["mean"], 2.0 / 7.0, 0.01);
}
