//! Adjusted effects, survey weights, experiments and overlapping lists.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use statrs::function::gamma::ln_gamma;

use crate::common::*;

#[test]
fn an_adjusted_effect_covers_the_truth_that_the_crude_one_misses() {
    let run = Scratch::new().json("learn data/cohort.csv --effect 'statin->event' --adjust age,sex,smoker,cholesterol");
    for (name, truth) in [("difference", -0.093), ("ratio", 0.686)] {
        let own = &run["quantities"][name];
        assert!((number(&own["lower"])..number(&own["upper"])).contains(&truth) && own["no_effect"] == 0.0, "{own}");
    }
    assert!(number(&run["quantities"]["odds_ratio"]["upper"]) < number(&run["quantities"]["ratio"]["upper"]));
}

#[test]
fn a_trial_gives_the_ratio_of_its_risks() {
    let scratch = Scratch::with("t.csv", "x,y,n\n1,1,27\n1,0,268\n0,1,52\n0,0,255\n");
    let run = scratch.json("learn t.csv --count-column n --effect 'x->y'");
    assert_near(&run["quantities"]["ratio"]["median"], (27.0 / 295.0) / (52.0 / 307.0), 0.02);
    assert_near(&run["quantities"]["odds_ratio"]["median"], (27.0 / 268.0) / (52.0 / 255.0), 0.02);
}

#[test]
fn poor_overlap_is_noted_and_a_contrast_can_be_stated() {
    let row = |random: &mut ChaCha8Rng| {
        let age: f32 = random.random_range(20.0..80.0);
        let x = age + random.random_range(-3.0..3.0) > 50.0;
        vec![age, x.into(), 0.1 * age + f32::from(x) + random.random::<f32>()]
    };
    let scratch = Scratch::with("t.csv", table("age,x,y", 500, row));
    assert!(scratch.prose("learn t.csv --effect 'x->y' --adjust age").contains("overlap"));
    let run = scratch.json("learn t.csv --effect 'age->y' --adjust x --contrast '60 vs 50'");
    assert_near(&run["quantities"]["difference"]["mean"], 1.0, 0.15);
}

#[test]
fn sets_and_odds_agree_with_their_parts() {
    let scratch = Scratch::with("w.bif", WET);
    let mean = |query: &str| number(&scratch.json(&format!("query w.bif '{query}'"))["mean"]);
    let wet = mean("P(wet=yes)");
    assert!((mean("P(sprinkler in (low, high))") + mean("P(sprinkler=off)") - 1.0).abs() < 1e-9);
    assert!((mean("P(wet=yes | sprinkler!=off)") - mean("P(wet=yes | sprinkler in (low, high))")).abs() < 1e-9);
    assert!((mean("odds(wet=yes)") - wet / (1.0 - wet)).abs() < 1e-9);
    scratch.refuses("query w.bif 'P(wet=yes | do(sprinkler!=off))'", &["one value"]);
}

#[test]
fn a_doubtful_effect_keeps_its_width_and_names_the_open_direction() {
    let scratch = Scratch::with("t.csv", "x,y,n\n0,0,2500\n0,1,2500\n1,0,2490\n1,1,2510\n");
    scratch.run("learn t.csv --count-column n --score bdeu -o r");
    let query = "query r 'P(y=1 | do(x=1)) - P(y=1 | do(x=0))'";
    let effect = scratch.json(query);
    assert!(number(&effect["no_effect"]) > 0.975 && number(&effect["lower"]) < number(&effect["upper"]));
    assert_near(&effect["if_effect"]["mean"], 0.002, 0.001);
    scratch.write("t.csv", "x,y,n\n0,0,300\n0,1,100\n1,0,100\n1,1,300\n");
    scratch.run("learn t.csv --count-column n -o r");
    assert!(scratch.prose(query).contains("--tiers"));
}

#[test]
fn groups_and_wildcards_stand_for_their_arcs() {
    let learn = |flags: &str| Scratch::new().tables().json(&format!("learn data/coronary.csv {flags}"));
    let short = learn("--require 'smoking,pressure->lipoprotein' --forbid '*->smoking'");
    let found = arcs(&short);
    assert!(found["smoking->lipoprotein"] > 0.999_999 && found["pressure->lipoprotein"] > 0.999_999);
    assert!(found.keys().all(|arc| !arc.ends_with("->smoking")));
}

#[test]
fn weighted_intervals_cover_a_stratified_population() {
    // A fifth of the population is urban, and half of the sample.
    let (truth, repeats) = (0.2 * 0.7 + 0.8 * 0.3, 100);
    let covers = |&seed: &u64| {
        let mut urban = false;
        let row = |random: &mut ChaCha8Rng| {
            urban = !urban;
            vec![random.random_bool(if urban { 0.7 } else { 0.3 }).into(), if urban { 1200.5 } else { 4802.0 }]
        };
        let scratch = Scratch::with("t.csv", seeded_table(seed, "y,w", 400, row));
        let own = &scratch.json("learn t.csv --weights w --query P(y=1)")["quantities"]["P(y=1)"];
        assert!(number(&own["sd"]) < 0.031);
        (number(&own["lower"])..number(&own["upper"])).contains(&truth)
    };
    assert!((0..repeats).filter(covers).count() >= 92);
}

#[test]
fn a_set_variable_does_not_count_towards_its_own_family() {
    let scratch = Scratch::with("t.csv", "a,b,set,n\n0,0,,9\n0,1,,2\n1,0,,3\n1,1,,8\n0,1,b,5\n1,0,b,4\n1,1,a,6\n");
    let beta = |prior: f64, [no, yes]: [f64; 2]| {
        ln_gamma(no + prior) + ln_gamma(yes + prior) - ln_gamma(no + yes + 2.0 * prior) + ln_gamma(2.0 * prior)
            - 2.0 * ln_gamma(prior)
    };
    let (a, b) = (beta(0.5, [16.0, 15.0]), beta(0.5, [12.0, 16.0]));
    let b_given_a = beta(0.25, [9.0, 2.0]) + beta(0.25, [3.0, 14.0]);
    let a_given_b = beta(0.25, [9.0, 7.0]) + beta(0.25, [7.0, 8.0]);
    let weights = [a + b_given_a, b + a_given_b, a + b].map(f64::exp);
    let run = scratch.json("learn t.csv --count-column n --intervened set --score bdeu --graph-prior uniform");
    assert_near(&run["models"][0]["log_marginal_likelihood"], a + b_given_a, 1e-9);
    assert!((arcs(&run)["b->a"] - weights[1] / weights.iter().sum::<f64>()).abs() < 1e-9);
}

#[test]
fn setting_the_middle_of_a_chain_directs_both_arcs() {
    let row = |random: &mut ChaCha8Rng| {
        let (a, is_set): (bool, bool) = random.random();
        let b = if is_set { random.random() } else { a ^ random.random_bool(0.15) };
        let c = b ^ random.random_bool(0.15);
        vec![a.to_string(), b.to_string(), c.to_string(), if is_set { "b" } else { "" }.to_owned()]
    };
    let scratch = Scratch::with("t.csv", table("a,b,c,set", 1000, row));
    for score in ["auto", "bdeu"] {
        let run = scratch.json(&format!("learn t.csv --intervened set --score {score}"));
        assert!(arcs(&run)["a->b"] > 0.99 && arcs(&run)["b->c"] > 0.99 && run["models"][0]["dags"] == 1, "{score}");
    }
}

#[test]
fn spina_bifida_matches_the_paper_and_a_direct_sum() {
    let paper = Scratch::new().json("learn data/spina-bifida.csv --study data/spina-bifida.toml");
    for (model, (probability, mode)) in
        list(&paper["models"]).iter().zip([(0.373, 729.0), (0.31, 752.0), (0.281, 709.0)])
    {
        assert_near(&model["probability"], probability, 0.005);
        assert_near(&model["quantities"]["population"]["mode"], mode, 2.0);
    }
    let usual = Scratch::new().json("learn data/spina-bifida.csv --count-column cases --lists medical,death,birth");
    for (run, sizes) in [(paper, [728.0, 731.0, 682.0, 797.0]), (usual, [729.0, 731.0, 694.0, 786.0])] {
        for (field, size) in ["mode", "median", "lower", "upper"].into_iter().zip(sizes) {
            assert_near(&run["quantities"]["population"][field], size, 2.0);
        }
    }
}

#[test]
fn bad_designs_are_refused_with_their_place() {
    let scratch = Scratch::with("t.csv", "a,b,w,set\n0,1,2.5,\n1,0,-1,a\n1,1,3.5,q\n0,0,1,\n");
    scratch.refuses("learn t.csv --weights w --drop set", &["line 3", "weight"]);
    scratch.refuses("learn t.csv --intervened set --drop w", &["line 4", "'q'"]);
    scratch.refuses("learn t.csv --lists a,b --drop w,set", &["line 5", "no list"]);
    scratch.refuses("learn t.csv --lists a --drop w,set", &["two"]);
    scratch.refuses("learn t.csv --count-column w --drop set", &["--weights"]);
}
