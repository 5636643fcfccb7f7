use rand::RngExt;
use statrs::function::gamma::ln_gamma;

use crate::common::*;

#[test]
fn pooled_hospitals_match_the_reference() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/hospitals.csv --study data/hospitals.toml -o h.run");
    let (table, reference) =
        (scratch.json("query h.run 'P(died=yes | hospital)'")["table"].clone(), expected("hospitals"));
    for (row, wanted) in list(&table).iter().zip(reference.as_object().unwrap().values()) {
        ["mean", "sd"].iter().for_each(|figure| assert_near(&row[figure], number(&wanted[figure]), 0.001));
    }
    let (a, e) = (&table[0], &table[4]);
    assert!(
        list(&table).len() == 12
            && e["rank"] == 1
            && a["rank"] == 2
            && a["rank_lower"] == 1
            && number(&a["rank_upper"]) > 6.0
    );
    assert_near(&e["raw"], 5.0 / 211.0, 1e-12);
    scratch.write("new.csv", "hospital\nA\n");
    assert_near(
        &reference["A"]["mean"],
        records(&scratch.run("predict h.run new.csv --target died"))[1][2].parse().unwrap(),
        2e-4,
    );
}

#[test]
fn naive_bayes_fixes_the_graph() {
    let run = Scratch::new().tables().json("learn data/coronary.csv --naive-bayes pressure");
    assert!(
        list(&run["models"]).len() == 1
            && arcs(&run).len() == 5
            && arcs(&run).keys().all(|arc| arc.starts_with("pressure->"))
    );
}

fn clustered(classes: usize) -> Scratch {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let class = random.random_range(0..classes);
        (0..6)
            .map(|column| usize::from(random.random_bool(if column / 2 == class { 0.92 } else { 0.08 })))
            .chain([class])
            .collect()
    };
    Scratch::with("t.csv", table("a,b,c,d,e,f,truth", 900, row)).tables()
}

#[test]
fn the_true_number_of_classes_wins_and_rows_find_their_class() {
    assert_eq!(clustered(1).json("learn t.csv --drop truth --classes 1..3")["models"][0]["name"], "1 class");
    let scratch = clustered(3);
    assert_eq!(
        scratch.json("learn t.csv --drop truth --classes 1..4 --memberships m.csv")["models"][0]["name"],
        "3 classes"
    );
    let mut pairs = std::collections::BTreeMap::new();
    records(&scratch.read("m.csv"))[1..]
        .iter()
        .for_each(|row| *pairs.entry((row[6].clone(), row[11].clone())).or_insert(0) += 1);
    assert!(
        pairs.values().filter(|&&count| count > 100).count() == 3
            && pairs.values().filter(|&&count| count > 100).sum::<usize>() > 830
    );
}

#[test]
fn the_marginal_likelihood_of_classes_matches_enumeration() {
    let rows = [[1, 1, 1], [1, 1, 1], [1, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 1, 1], [0, 0, 0]];
    let mut lines = rows.iter();
    let run = Scratch::with("t.csv", table("a,b,c", rows.len(), |_| lines.next().unwrap().to_vec()))
        .tables()
        .json("learn t.csv --classes 1..3");
    let uniform = |counts: &[usize]| {
        counts.iter().map(|&count| ln_gamma(1.0 + count as f64)).sum::<f64>() + ln_gamma(counts.len() as f64)
            - ln_gamma((counts.len() + counts.iter().sum::<usize>()) as f64)
    };
    for model in list(&run["models"]) {
        let classes: usize = model["name"].as_str().unwrap()[..1].parse().unwrap();
        let of_labels = |labels: usize| {
            let members =
                |class: usize| (0..rows.len()).filter(move |&row| labels / classes.pow(row as u32) % classes == class);
            let of_table = |table: usize| {
                uniform(&[0, 1].map(|value| members(table / 3).filter(|&row| rows[row][table % 3] == value).count()))
            };
            (uniform(&(0..classes).map(|class| members(class).count()).collect::<Vec<_>>())
                + (0..3 * classes).map(of_table).sum::<f64>())
            .exp()
        };
        assert_near(
            &model["log_marginal_likelihood"],
            (0..classes.pow(rows.len() as u32)).map(of_labels).sum::<f64>().ln(),
            0.04,
        );
    }
}
