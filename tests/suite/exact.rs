use rand::RngExt;
use serde_json::{Value, json};

use crate::common::*;

#[test]
fn arcs_match_the_references() {
    for name in ["coronary", "coronary-k2", "coronary-uniform", "sachs-500", "child-1000"] {
        let run = Scratch::new().tables().json(&format!("{} --method exact", learn_like(name)));
        assert!(largest_gap(&run, &expected(name)) < 1e-6 && run["converged"] == true, "{name}");
    }
}

pub fn assert_same_classes(run: &Value, reference: &Value, tolerance: f64) {
    let sorted = |links: &Value| list(links).iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(list(&run["models"]).len(), list(&reference["models"]).len());
    for (found, wanted) in list(&run["models"]).iter().zip(list(&reference["models"])) {
        assert_eq!(
            (&found["dags"], sorted(&found["directed"]), sorted(&found["undirected"])),
            (&wanted["dags"], sorted(&wanted["directed"]), sorted(&wanted["undirected"]))
        );
        assert_near(&found["log_marginal_likelihood"], number(&wanted["log_marginal_likelihood"]), 1e-5);
        assert_near(&found["probability"], number(&wanted["probability"]), tolerance);
    }
    assert_near(&run["window_mass"], number(&reference["window_mass"]), tolerance);
}

#[test]
fn the_window_has_the_reference_classes_in_order() {
    for name in ["coronary", "coronary-uniform"] {
        assert_same_classes(&Scratch::new().tables().json(&learn_like(name)), &expected(name), 1e-6);
    }
}

#[test]
fn score_gives_the_likelihood_and_the_prior_apart() {
    let dag = "smoking->physical_work->mental_work, smoking->lipoprotein<-physical_work, lipoprotein->pressure";
    let score = Scratch::new().tables().json(&format!("score data/coronary.csv --dag '{dag}'"));
    assert_near(&score["log_marginal_likelihood"], -6732.459258, 1e-6);
    assert_near(&score["log_prior"], -(5.0f64 * 5.0 * 10.0 * 5.0).ln(), 1e-12);
}

#[test]
fn independent_columns_give_no_links() {
    let scratch = Scratch::with(
        "four.csv",
        table(&numbered(10), 200, |random| (0..10).map(|_| random.random_range(0..4)).collect()),
    )
    .tables();
    scratch
        .write("measured.csv", table(&numbered(11), 200, |random| (0..11).map(|_| random.random::<f64>()).collect()));
    for line in ["learn four.csv", "learn measured.csv", "learn four.csv --method mcmc"] {
        assert!(arcs(&scratch.json(line)).values().all(|&probability| probability < 0.05), "{line}");
    }
}

#[test]
fn a_nearly_empty_posterior_survives_the_alternating_sums() {
    let scratch = Scratch::with(
        "t.csv",
        table(&numbered(15), 300, |random| (0..15).map(|_| random.random_range(0..2)).collect()),
    )
    .tables();
    let (exact, sampled) =
        (scratch.json("learn t.csv --method exact"), scratch.json("learn t.csv --method mcmc --tolerance 0.002"));
    assert!(number(&exact["convergence"]["largest_error"]) < 1e-9 && largest_gap(&exact, &sampled) < 0.01);
    assert_eq!(list(&exact["models"]).len(), list(&sampled["models"]).len());
}

#[test]
fn a_chain_is_one_model_with_no_arrowheads() {
    let chain = |random: &mut rand::rngs::ChaCha8Rng| {
        let a: bool = random.random();
        let b = a ^ random.random_bool(0.15);
        vec![a, b, b ^ random.random_bool(0.15)]
    };
    let best = &Scratch::with("t.csv", table("a,b,c", 3000, chain)).tables().json("learn t.csv")["models"][0];
    assert_eq!(
        (&best["directed"], &best["undirected"], &best["dags"]),
        (&json!([]), &json!([["a", "b"], ["b", "c"]]), &json!(3))
    );
}

#[test]
fn thirty_columns_are_refused_with_the_memory_and_the_mend() {
    let scratch =
        Scratch::with("t.csv", table(&numbered(30), 50, |random| (0..30).map(|_| random.random_range(0..2)).collect()))
            .tables();
    scratch.refuses("learn t.csv --method exact", &["GB of memory", "--method mcmc"]);
}

#[test]
fn the_razor_removes_models_with_a_more_probable_submodel() {
    let scratch = Scratch::new().tables();
    let (all, razed) = (scratch.json("learn data/coronary.csv"), scratch.json("learn data/coronary.csv --razor"));
    let is_kept =
        |rank: usize| list(&razed["models"]).iter().any(|model| model["dag"] == all["models"][rank - 1]["dag"]);
    // The third drops a link of the best, and the sixth adds one.
    assert!(is_kept(1) && is_kept(3) && !is_kept(6));
    assert!(
        (list(&razed["models"]).iter().map(|model| number(&model["window_weight"])).sum::<f64>() - 1.0).abs() < 1e-12
    );
}

#[test]
fn a_very_wide_window_holds_every_class() {
    let scratch =
        Scratch::with("t.csv", "a,b,c,n\n0,0,0,90\n0,0,1,10\n0,1,1,20\n1,0,0,20\n1,1,0,10\n1,1,1,90\n").tables();
    for method in ["exact", "mcmc"] {
        assert_eq!(
            list(&scratch.json(&format!("learn t.csv --count-column n --window 1e100 --method {method}"))["models"])
                .len(),
            11
        );
    }
}
