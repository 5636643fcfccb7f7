use manydags::{Dataset, Network, Settings, Variable};
use rand::RngExt;

use crate::common::*;

#[test]
fn quantities_match_the_reference() {
    for (method, tolerance) in [("exact", 0.003), ("mcmc", 0.01)] {
        let scratch = Scratch::new().tables();
        scratch.run(&format!("learn data/coronary.csv --method {method} -o c.run"));
        for (query, reference) in expected("coronary")["queries"].as_object().unwrap() {
            let answer = scratch.json(&format!("query c.run '{query}'"));
            ["mean", "sd", "lower", "upper"]
                .iter()
                .for_each(|figure| assert_near(&answer[figure], number(&reference[figure]), tolerance));
            assert_near(
                &answer["sd"],
                (number(&answer["variance_within"]) + number(&answer["variance_between"])).sqrt(),
                1e-12,
            );
            assert_eq!(answer["notes"].to_string().contains("no hidden common cause"), query.contains("do("));
        }
    }
}

#[test]
fn laplaces_births_have_a_closed_form_tail() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/laplace.csv --count-column births --score k2 -o l.run");
    let answer = scratch.json("query l.run 'P(sex=female)' --above 0.5");
    assert_near(&answer["mean"], 0.490291, 5e-7);
    assert_near(&answer["sd"], 0.000712, 5e-7);
    assert_near(&answer["above"], 1.146e-42, 1e-45);
    assert_near(&answer["lower"], 0.490291 - 1.96 * 0.000712, 3e-6);
}

#[test]
fn both_directions_of_a_link_give_the_same_beta() {
    let scratch = Scratch::with("t.csv", "x,y,count\na,no,300\na,yes,2\nb,no,10\nb,yes,200\n").tables();
    scratch.run("learn t.csv --count-column count -o t.run");
    // Beta(2.25, 300.25), whose tail above 0.2 is 1.20471e-27 (scipy.stats.beta.sf).
    let answer = scratch.json("query t.run 'P(y=yes | x=a)' --above 0.2 --average best");
    assert_near(&answer["mean"], 2.25 / 302.5, 1e-12);
    assert_near(&answer["above"], 1.20471e-27, 1e-4 * 1.20471e-27);
}

#[test]
fn a_causal_contrast_averages_over_directions_and_keeps_no_effect_apart() {
    let scratch = Scratch::with("t.csv", "x,y,count\nno,no,800\nno,yes,200\nyes,no,400\nyes,yes,600\n").tables();
    scratch.run("learn t.csv --count-column count -o t.run");
    let difference = scratch.json("query t.run 'P(y=yes | do(x=yes)) - P(y=yes | do(x=no))' --average best");
    assert_near(&difference["no_effect"], 0.5, 1e-9);
    assert_near(&difference["mean"], 0.2, 0.001);
    assert_near(&difference["mode"], 0.4, 0.005);
    assert_near(&scratch.json("query t.run 'P(y=yes | x=yes) / P(y=yes | x=no)'")["median"], 3.0, 0.01);
}

#[test]
fn an_unseen_combination_is_wide_and_its_ratio_has_no_mean() {
    let scratch = Scratch::with("t.csv", "a,b,y,count\n1,1,1,50\n1,2,2,50\n2,1,3,50\n").tables();
    scratch.run("learn t.csv --count-column count --require 'a->y, b->y' -o t.run");
    let unseen = scratch.json("query t.run 'P(y=1 | a=2, b=2)'");
    assert!(number(&unseen["lower"]) < 0.01 && number(&unseen["upper"]) > 0.99);
    let ratio = scratch.json("query t.run 'P(y=1 | a=1, b=1) / P(y=1 | a=2, b=2)'");
    assert!(ratio["mean"].is_null() && ratio["sd"].is_null() && ratio["median"].is_number());
    // The label 1 is the first state, not the state with index 1.
    assert!(number(&scratch.json("query t.run 'P(y=1 | a=1 & b=1)'")["mean"]) > 0.99);
}

#[test]
fn a_fixed_network_answers_as_by_hand() {
    let scratch = Scratch::with("wet.bif", WET).tables();
    let wet_and_rain = 0.2 * (0.9 * 0.8 + 0.1 * 0.95);
    let wet = wet_and_rain + 0.8 * (0.3 * 0.5 + 0.2 * 0.9);
    let answers = [
        ("P(wet=yes)", wet),
        ("P(rain=yes | wet=yes)", wet_and_rain / wet),
        ("P(wet=yes, rain=yes)", wet_and_rain),
        ("P(wet=yes | do(sprinkler=high))", 0.8 * 0.9 + 0.2 * 0.95),
        ("P(rain=yes | do(wet=yes))", 0.2),
    ];
    answers.iter().for_each(|(query, value)| {
        assert_near(&scratch.json(&format!("query wet.bif '{query}'"))["mean"], *value, 1e-12)
    });
    assert_eq!(list(&scratch.json("query wet.bif 'P(wet | sprinkler)'")["table"]).len(), 6);
    scratch.refuses("query wet.bif 'P(wet=yes | rain=yes, sprinkler=high)'", &["impossible"]);
    scratch.refuses("query wet.bif 'P(wet=yse)'", &["'wet' has no state 'yse'"]);
    scratch.refuses("query wet.bif 'P(wet=yes | sprinkle=low)'", &["did you mean 'sprinkler'"]);
}

fn binary_network(nodes: usize, table: impl Fn(usize) -> String) -> Network {
    let variables = (0..nodes).map(|node| format!("variable x{node} {{ type discrete [2] {{ a, b }}; }}\n"));
    Network::from_text(
        &variables
            .chain((0..nodes).map(|node| format!("probability ( x{node} {} }}\n", table(node))))
            .collect::<String>(),
    )
    .unwrap()
}

#[test]
fn evidence_far_below_the_smallest_double_still_has_its_answer() {
    let network = binary_network(801, |node| {
        if node == 0 { ") { table 0.3, 0.7;".into() } else { "| x0 ) { (a) 0.99, 0.01; (b) 0.01, 0.99;".into() }
    });
    let evidence: Vec<String> =
        (1..=800).map(|node| format!("x{node}={}", if node <= 400 { "a" } else { "b" })).collect();
    let answers = network.ensemble().query(&format!("P(x0=a | {})", evidence.join(", ")), &Default::default()).unwrap();
    assert!((answers[0].median - 0.3).abs() < 1e-9);
}

#[test]
fn a_network_too_wide_to_eliminate_is_sampled_and_says_so() {
    // In a grid each cell copies its left or upper neighbour, so every marginal is the corner's.
    const SIDE: usize = 26;
    let network = binary_network(SIDE * SIDE, |node| match (node / SIDE, node % SIDE) {
        (0, 0) => ") { table 0.3, 0.7;".into(),
        (0, _) | (_, 0) => format!("| x{} ) {{ (a) 1, 0; (b) 0, 1;", if node < SIDE { node - 1 } else { node - SIDE }),
        _ => format!("| x{}, x{} ) {{ (a, a) 1, 0; (b, b) 0, 1; default 0.5, 0.5;", node - 1, node - SIDE),
    });
    let answer = &network.ensemble().query(&format!("P(x{}=a)", SIDE * SIDE - 1), &Default::default()).unwrap()[0];
    assert!(
        (answer.median - 0.3).abs() < 4.0 * answer.inference_error.unwrap() && answer.inference_error < Some(0.003)
    );
}

#[test]
fn with_a_quantity_the_ranked_table_has_a_row_for_each_model_and_their_average() {
    let (scratch, query) = (Scratch::new().tables(), "P(pressure=>=140 | smoking=yes)");
    let run = scratch.json(&format!("learn data/coronary.csv --query '{query}' --average window"));
    let by_hand = list(&run["models"])
        .iter()
        .map(|model| number(&model["window_weight"]) * number(&model["quantities"][query]["mean"]))
        .sum();
    assert_near(&run["quantities"][query]["mean"], by_hand, 3e-4);
    let table = scratch.prose("learn data/coronary.csv --query 'P(pressure=\">=140\")'");
    assert!(table.contains("Mode Mean SD") && table.contains("Averaged"));
}

#[test]
fn intervals_cover_the_truth_when_the_world_is_drawn_from_the_prior() {
    const WORLDS: u64 = 300;
    let covered = (0..WORLDS).filter(|&seed| {
        // Under K2 and the uniform prior on two variables: one of three graphs, and uniform tables.
        let mut random = random(seed);
        let (graph, [first, given_no, given_yes]) = (random.random_range(0..3), random.random::<[f64; 3]>());
        let given = [given_no, if graph == 0 { given_no } else { given_yes }];
        let draw = |_| {
            let cause = usize::from(random.random_bool(first));
            (Some(cause), Some(usize::from(random.random_bool(given[cause]))))
        };
        let (causes, effects): (Vec<_>, Vec<_>) = (0..25).map(draw).unzip();
        let (columns, truth) =
            if graph == 2 { (vec![effects, causes], first) } else { (vec![causes, effects], given[1]) };
        let data =
            Dataset::new(["x", "y"].map(|name| Variable::new(name, ["no", "yes"])).into(), columns, None).unwrap();
        let answer = manydags::learn(&data, &Settings { score: manydags::Score::K2, ..Settings::default() })
            .unwrap()
            .query("P(y=yes | do(x=yes))")
            .unwrap();
        (answer.lower..=answer.upper).contains(&truth)
    });
    assert!((274..=296).contains(&covered.count()));
}

#[test]
fn a_range_that_is_not_a_bin_is_refused() {
    let scratch = Scratch::new().tables();
    scratch.run("learn tests/data/format-1/table.csv --bins age=45,53 -o r");
    let mean = |query: &str| scratch.json(&format!("query r '{query}'"))["mean"].clone();
    assert!(mean("P(age=\">=53\")") == mean("P(age=53+)") && mean("P(age=\"<45\")") == mean("P(age=\"< 45.0\")"));
    for query in ["P(age=\">=65\")", "P(age=\">53\")", "P(age=\"<30\")", "P(a=yes | age=70+)"] {
        scratch.refuses(&format!("query r '{query}'"), &["bin", ">=53"]);
        scratch.refuses(&format!("show r --query '{query}'"), &["bin"]);
    }
    assert!(scratch.prose("show r --query 'P(a=yes | age=70)'").contains("this is P(a=yes | age=>=53)"));
}
