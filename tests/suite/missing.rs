use rand::RngExt;

use crate::common::*;

#[test]
fn arcs_match_the_sum_over_every_completion() {
    for (name, method) in [("gaps-scattered", "auto"), ("gaps-heavy", "auto"), ("gaps-heavy", "mcmc")] {
        let run = Scratch::new().json(&format!("{} --tolerance 0.005 --method {method}", learn_like(name)));
        assert!(largest_gap(&run, &expected(name)) < 0.02 && run["converged"] == true, "{name}");
    }
}

#[test]
fn one_blank_cell_leaves_the_posterior_nearly_as_it_was() {
    let run =
        Scratch::with("t.csv", text("data/coronary.csv").replacen("\nyes,", "\n,", 1)).tables().json("learn t.csv");
    assert!(run["rows"] == 1841 && run["missing_cells"] == 1 && largest_gap(&run, &expected("coronary")) < 0.04);
    assert_near(&run["models"][0]["probability"], 0.163, 0.02);
}

#[test]
fn the_chain_and_the_graph_by_graph_method_agree_on_repeated_rows() {
    let counts = "a,b,c,count\n0,0,0,90\n0,0,1,60\n0,1,0,50\n0,1,1,52\n1,0,0,60\n1,0,1,45\n1,1,0,70\n1,1,1,85\n0,0,,9000\n0,1,,6500\n1,0,,7000\n1,1,,9000\n1,,,300\n";
    let scratch = Scratch::with("t.csv", counts);
    let (by_graph, chain) = (
        scratch.json("learn t.csv --count-column count"),
        scratch.json("learn t.csv --count-column count --method mcmc"),
    );
    assert!(by_graph["convergence"]["by_model"] == true && chain["convergence"]["by_model"] == false);
    assert!(largest_gap(&by_graph, &chain) < 0.035);
}

#[test]
fn chains_cross_to_an_arc_whose_fixed_probability_their_imputations_break() {
    let scratch = Scratch::with("t.csv", "a,b,count\n0,0,5\n0,1,2\n1,1,2\n1,,12\n0,,10\n");
    scratch.write("s.toml", "count-column = 'count'\nprior = [{ of = 'b', given = { a = '1' }, fixed = { 0 = 0 } }]");
    let by_graph = scratch.json("learn t.csv --study s.toml");
    assert!(by_graph["convergence"]["by_model"] == true && (0.1..0.95).contains(&arcs(&by_graph)["a->b"]));
    assert!(largest_gap(&by_graph, &scratch.json("learn t.csv --study s.toml --method mcmc")) < 0.03);
}

#[test]
fn a_prevalence_is_unbiased_where_dropping_rows_fails() {
    // The ill are mostly old, and the old are seldom tested. The true prevalence is 0.35.
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let old: bool = random.random();
        let ill = random.random_bool(if old { 0.6 } else { 0.1 }).to_string();
        vec![old.to_string(), if random.random_bool(if old { 0.75 } else { 0.05 }) { String::new() } else { ill }]
    };
    let all = table("old,ill", 2000, row);
    let scratch = Scratch::with("all.csv", &all);
    scratch.write("complete.csv", all.lines().filter(|line| !line.ends_with(',')).collect::<Vec<_>>().join("\n"));
    let prevalence =
        |file| scratch.json(&format!("learn {file} --query 'P(ill=true)'"))["quantities"]["P(ill=true)"].clone();
    let (kept, dropped) = (prevalence("all.csv"), prevalence("complete.csv"));
    assert!(number(&kept["lower"]) < 0.35 && 0.35 < number(&kept["upper"]) && number(&dropped["upper"]) < 0.3);
    // The variance of half the sum of two proportions, from about 950 and 250 tested, and of the share of the old.
    assert_near(&kept["sd"], (0.25f64 * (0.09 / 950.0 + 0.24 / 250.0) + 0.25 * 0.25 / 2000.0).sqrt(), 0.002);
}

#[test]
fn the_exact_method_names_the_alternative() {
    Scratch::new().refuses("learn tests/data/gaps-heavy.csv --method exact", &["missing cells", "--method mcmc"]);
}

#[test]
fn a_score_with_gaps_says_whether_its_chains_agree() {
    let score = Scratch::new().json("score tests/data/gaps-scattered.csv --dag ''");
    assert_eq!(score["converged"], true);
}
