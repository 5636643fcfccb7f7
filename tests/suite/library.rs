//! The library on columns in memory, beside the command on the same rows in files.

use manydags::{Frame, Predictor, Run, Selection, Setting, Settings, Silent, Table, TableOptions, Values, learn};

use crate::common::*;

fn frame(csv: &str) -> Frame {
    let rows = records(csv);
    let column = |index: usize| {
        let cells = || rows[1..].iter().map(|row| Some(row[index].clone()).filter(|cell| !cell.is_empty()));
        let number = |cell: Option<String>| cell.map(|cell| cell.parse::<f64>()).transpose().ok();
        (
            &rows[0][index],
            cells().map(number).collect::<Option<_>>().map_or(Values::Labels(cells().collect()), Values::Numbers),
        )
    };
    Frame::new((0..rows[0].len()).map(column)).unwrap()
}

/// Everything that the predictor came from is dropped before it is used.
fn predictor(rows: &Frame, target: &str) -> Predictor {
    let posterior = learn(Table::from_frame(rows, &TableOptions::default()).unwrap().dataset(), &Settings::default());
    posterior.unwrap().ensemble(&Selection::default()).unwrap().predictor(&[target], &Default::default()).unwrap()
}

#[test]
fn predictions_in_memory_equal_those_from_files() {
    let (scratch, rows) = (Scratch::new(), frame(&text("data/coronary.csv")));
    scratch.run("learn data/coronary.csv -o r");
    let (found, summary) = predictor(&rows, "smoking").predict_frame(&rows, &TableOptions::default(), false).unwrap();
    assert_eq!(found, frame(&scratch.run("predict r data/coronary.csv --target smoking")));
    assert_eq!(summary.rows, 1841);
}

#[test]
fn imputations_in_memory_equal_those_from_files() {
    let table = Table::from_frame(&frame(&text("tests/data/gaps-scattered.csv")), &TableOptions::default()).unwrap();
    let ensemble = learn(table.dataset(), &Settings::default()).unwrap().ensemble(&Selection::default()).unwrap();
    let (filled, _) = manydags::impute(&table, &ensemble, &Default::default()).unwrap();
    assert_eq!(filled, frame(&Scratch::new().run("impute tests/data/gaps-scattered.csv")));
}

#[test]
fn an_update_in_memory_equals_learning_from_all_the_rows() {
    let (all, options) = (text("data/coronary.csv"), TableOptions::default());
    let lines = Vec::from_iter(all.lines());
    let part = |keep: &dyn Fn(usize) -> bool| {
        Vec::from_iter((0..lines.len()).filter(|&line| line == 0 || keep(line)).map(|line| lines[line])).join("\n")
    };
    let [old, new, all] =
        [part(&|line| line % 9 > 0), part(&|line| line % 9 == 0), part(&|_| true)].map(|csv| frame(&csv));
    let learned = |rows| learn(Table::from_frame(rows, &options).unwrap().dataset(), &Settings::default()).unwrap();
    let updated = Run::from(learned(&old)).update_frame(&new, Some(&old), &options, false, &Silent).unwrap();
    assert_eq!(updated.posterior.arc_matrix(), learned(&all).arc_matrix());
}

#[test]
fn an_error_has_parts_and_names_no_flag() {
    let error = Table::from_frame(&frame(&text("data/laplace.csv")), &TableOptions::default()).err().unwrap();
    let problem = error.problem().unwrap();
    assert_eq!(
        Vec::from_iter(problem.remedies.iter().map(|remedy| remedy.setting)),
        ["count_column", "keep", "weights"].map(Setting)
    );
    assert!(problem.places == ["the frame"] && error.to_string().contains("use `count_column` 'births'"));
    assert!(Frame::new([("a", Values::Numbers(vec![None])), ("b", Values::Numbers(Vec::new()))]).is_err());
}
