use rand::RngExt;

use crate::common::*;

/// `copy` repeats `x` nine times in ten. Every tenth copy and every seventh weight are missing.
fn gapped() -> (Scratch, Vec<Vec<String>>) {
    let mut id = 0;
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        id += 1;
        let x: bool = random.random();
        let copy = if id % 10 == 0 { "NA".into() } else { (x ^ random.random_bool(0.1)).to_string() };
        let weight = if id % 7 == 0 {
            String::new()
        } else {
            format!("{:.2}", random.random_range(50.0..60.0) + if x { 30.0 } else { 0.0 })
        };
        vec![format!("{id:04}"), format!(" {x}"), copy, weight]
    };
    let text = table("id,x,copy,weight", 600, row);
    (Scratch::with("t.csv", &text), records(&text))
}

#[test]
fn gaps_get_their_most_probable_values_and_the_rest_stay_as_typed() {
    let (scratch, before) = gapped();
    let after = records(&scratch.run("impute t.csv --probabilities"));
    assert_eq!(
        (after.len(), &after[0][4..]),
        (before.len(), &["copy_probability".to_owned(), "weight_sd".to_owned()][..])
    );
    for (old, new) in before.iter().zip(&after).skip(1) {
        assert!(old.iter().zip(new).all(|(old, new)| old == new || old == "NA" || old.is_empty()));
        assert!(if old[2] == "NA" {
            new[2] == old[1].trim() && (new[4].parse::<f64>().unwrap() - 0.9).abs() < 0.07
        } else {
            new[4].is_empty()
        });
        assert_eq!(new[3].parse::<f64>().unwrap() > 70.0, old[1] == " true");
    }
}

#[test]
fn draws_are_proper_and_in_the_long_layout_of_mice() {
    let (scratch, before) = gapped();
    let long = records(&scratch.run("impute t.csv --draws 20"));
    assert_eq!((long.len(), long[0].join(",")), (1 + 21 * 600, ".imp,.id,id,x,copy,weight".into()));
    assert_eq!(
        (long[10][..2].join(","), long[10][4].as_str(), long[607][..3].join(",")),
        ("0,10".into(), "NA", "1,7,0007".into())
    );
    let filled: Vec<_> = long[601..].iter().filter(|row| before[row[1].parse::<usize>().unwrap()][2] == "NA").collect();
    let agreeing = filled.iter().filter(|row| row[4] == row[3].trim()).count() as f64 / filled.len() as f64;
    assert!((0.85..0.95).contains(&agreeing), "{agreeing}");
}

#[test]
fn gaps_too_entangled_for_exact_inference_are_sampled_with_a_notice() {
    // In a grid of 14 by 14, a blank row needs a clique of 4¹⁴ cells.
    let row = |random: &mut rand::rngs::ChaCha8Rng| (0..196).map(|_| random.random_range(0..4)).collect();
    let scratch = Scratch::with("t.csv", table(&numbered(196), 40, row) + &",".repeat(195) + "1\n");
    let arcs = (0..196).flat_map(|node| [(node, node + 1), (node, node + 14)]);
    let arcs = arcs.filter(|&(from, to)| to < 196 && (to == from + 14 || to % 14 != 0));
    let arcs: Vec<String> = arcs.map(|(from, to)| format!("x{from}->x{to}")).collect();
    let line =
        format!("impute t.csv --score bdeu --method best --max-parents 2 --require '{}' --draws 1", arcs.join(","));
    assert!(scratch.notices(&line).contains("so they were sampled"));
}
