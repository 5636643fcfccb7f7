use crate::common::*;

#[test]
fn rows_from_a_network_have_its_frequencies_at_any_thread_count() {
    let scratch = Scratch::with("wet.bif", WET).tables();
    let text = scratch.run("simulate wet.bif --rows 40000 --threads 1");
    assert!(
        text == scratch.run("simulate wet.bif --rows 40000 --threads 3")
            && text != scratch.run("simulate wet.bif --rows 40000 --seed 2")
    );
    let share = |row: &str| text.lines().filter(|line| *line == row).count() as f64 / 40_000.0;
    assert!(text.starts_with("rain,sprinkler,wet\n") && text.lines().count() == 40_001);
    assert!((share("no,low,yes") - 0.8 * 0.3 * 0.5).abs() < 0.006 && share("no,off,yes") == 0.0);
}

#[test]
fn rows_from_a_run_follow_its_predictive_distribution() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/coronary.csv -o c.run");
    let rows = records(&scratch.run("simulate c.run --rows 50000"));
    let share = rows.iter().filter(|row| row[1] == "yes" && row[2] == "yes").count() as f64 / 50_000.0;
    assert_near(&scratch.json("query c.run 'P(mental_work=yes, physical_work=yes)'")["mean"], share, 0.005);
}

#[test]
fn a_label_that_would_run_as_a_formula_stays_text_and_reads_back() {
    let scratch = Scratch::with("t.csv", "x,@y\n=1+1,-1\n<140,-1\n=1+1,2\n<140,2\n").tables();
    let first = scratch.json("learn t.csv -o t.run");
    scratch.run("simulate t.run --rows 60 -o s.csv");
    assert!(scratch.read("s.csv").starts_with("x,'@y\n") && scratch.read("s.csv").contains("\n'=1+1,-1\n"));
    assert_eq!(scratch.json("learn s.csv")["variables"], first["variables"]);
}

#[test]
fn a_faulty_network_is_refused_with_its_line() {
    let refuses = |from: &str, to: &str, parts| {
        Scratch::with("n.bif", WET.replace(from, to)).tables().refuses("simulate n.bif --rows 1", parts)
    };
    refuses("(off, yes)", "(of, yes)", &["n.bif: line 8", "no state 'of'"]);
    refuses("0.79992", "0.5", &["'rain'", "add up to 1"]);
    refuses("default 0.05, 0.95;", "", &["'wet' lacks a row"]);
    refuses("( rain ) { table 0.79992, 0.19998;", "( rain | wet ) { default 0.5, 0.5;", &["cycle"]);
}

#[test]
fn a_closed_pipe_ends_quietly() {
    use std::process::Stdio;
    let scratch = Scratch::with("wet.bif", WET).tables();
    let mut child = scratch
        .command("simulate wet.bif --rows 100000000")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}
