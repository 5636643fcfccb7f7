//! Large tables must cost bounded memory.

#![cfg(target_os = "linux")]

use rand::RngExt;

use crate::common::*;

/// Runs a command with 2 GB of memory at most.
fn bounded(scratch: &Scratch, line: &str) -> std::process::Output {
    scratch.shell(&format!("ulimit -d 2000000; RAYON_NUM_THREADS=2 manydags {line}"))
}

#[test]
fn a_query_on_huge_counts_is_answered_in_bounded_memory() {
    let mut total = [0.0; 2];
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let row = [2, 2, 5, 2, 4, 18, 14, 2, 8, 9000].map(|arity| random.random_range(0..arity));
        total[row[1]] += row[9] as f64;
        row.to_vec()
    };
    let scratch = Scratch::with("t.csv", table(&format!("{},n", numbered(9)), 4000, row)).tables();
    scratch.run("learn t.csv --count-column n -o r");
    let answer = |query: &str| {
        serde_json::from_slice::<serde_json::Value>(
            &bounded(&scratch, &format!("query r '{query}' --format json")).stdout,
        )
        .unwrap()
    };
    assert_near(&answer("P(x1=1)")["mean"], total[1] / (total[0] + total[1]), 1e-6);
    let effect = answer("P(x1=1 | do(x0=1))");
    assert_near(&effect["mean"], 0.5, 0.03 + 3.0 * number(&effect["error"]));
}

#[test]
fn draws_of_a_huge_table_are_refused_and_its_means_still_predict() {
    let mut line = 0;
    let row = |_: &mut rand::rngs::ChaCha8Rng| {
        line += 1;
        vec![format!("s{}", line % 4000); 2]
    };
    let scratch = Scratch::with("t.csv", table("a,b", 8000, row)).tables();
    scratch.write("new.csv", "a\ns7\n");
    scratch.run("learn t.csv --keep a,b --require 'a->b' -o r");
    for line in ["predict r new.csv --target b --intervals", "assess t.csv --keep a,b --require 'a->b' --score bdeu"] {
        let output = bounded(&scratch, line);
        assert!(
            output.status.code() == Some(1)
                && String::from_utf8_lossy(&output.stderr).contains("give 'b' fewer parents or states"),
            "{line}"
        );
    }
    assert!(bounded(&scratch, "predict r new.csv --target b").stdout.ends_with(b",s7\n"));
}
