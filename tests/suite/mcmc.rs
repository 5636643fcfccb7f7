use rand::RngExt;
use rand::seq::SliceRandom;

use crate::common::*;

#[test]
fn default_runs_match_the_references() {
    let exact = ["coronary", "coronary-k2", "coronary-uniform", "sachs-500", "child-1000"].map(|name| (name, 0.03));
    for (name, tolerance) in
        exact.into_iter().chain(["alarm-1000", "insurance-1000", "hailfinder-1000"].map(|name| (name, 0.04)))
    {
        let run = Scratch::new().tables().json(&format!("{} --method mcmc", learn_like(name)));
        assert!(largest_gap(&run, &expected(name)) < tolerance && run["converged"] == true, "{name}");
    }
}

#[test]
fn the_window_is_ranked_by_exact_scores() {
    crate::exact::assert_same_classes(
        &Scratch::new().tables().json("learn data/coronary.csv --method mcmc"),
        &expected("coronary"),
        0.01,
    );
}

#[test]
fn reported_errors_match_the_real_ones() {
    let (truth, mut squares) = (arcs(&expected("sachs-500")), Vec::new());
    for seed in 0..16 {
        let run = Scratch::new().tables().json(&format!("{} --method mcmc --seed {seed}", learn_like("sachs-500")));
        for arc in list(&run["arcs"]) {
            let truth = truth.get(&format!("{}->{}", arc["from"].as_str().unwrap(), arc["to"].as_str().unwrap()));
            squares.extend(
                truth
                    .filter(|truth| (0.01..0.99).contains(*truth))
                    .map(|truth| ((number(&arc["probability"]) - truth) / number(&arc["error"])).powi(2)),
            );
        }
    }
    let ratio = (squares.iter().sum::<f64>() / squares.len() as f64).sqrt();
    assert!((0.7..1.3).contains(&ratio), "{ratio}");
}

#[test]
fn threads_and_the_order_of_rows_and_columns_change_nothing() {
    for (file, method) in [
        ("data/coronary.csv", "exact"),
        ("data/coronary.csv", "mcmc"),
        ("data/coronary.csv", "best"),
        ("tests/data/gaps-scattered.csv", "mcmc"),
    ] {
        let mut lines: Vec<String> =
            text(file).lines().map(|line| line.rsplit(',').collect::<Vec<_>>().join(",")).collect();
        lines[1..].shuffle(&mut random(1));
        let scratch = Scratch::with("shuffled.csv", lines.join("\n")).tables();
        let one = scratch.json(&format!("learn {file} --method {method} --threads 1 -o one.run"));
        assert_eq!(one, scratch.json(&format!("learn {file} --method {method} --threads 3 -o three.run")));
        assert_eq!(scratch.read("one.run"), scratch.read("three.run"));
        let shuffled = scratch.json(&format!("learn shuffled.csv --method {method}"));
        assert_eq!((arcs(&one), &one["window_mass"]), (arcs(&shuffled), &shuffled["window_mass"]));
        assert_eq!(one["models"][0]["log_marginal_likelihood"], shuffled["models"][0]["log_marginal_likelihood"]);
    }
}

#[test]
fn a_parity_family_is_found_among_noise() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let mut row: Vec<bool> = (0..30).map(|_| random.random()).collect();
        row[29] = row[3] ^ row[11] ^ row[20] ^ random.random_bool(0.05);
        row
    };
    let scratch = Scratch::with("t.csv", table(&numbered(30), 600, row)).tables();
    assert_eq!(list(&scratch.json("learn t.csv --method best")["models"][0]["directed"]).len(), 3);
    // Any of the four may be the child, in proportion to the marginal likelihood of that graph.
    let (members, found) = (["x3", "x11", "x20", "x29"], arcs(&scratch.json("learn t.csv")));
    let into = |child: &str| {
        members.iter().filter(|&&parent| parent != child).map(|parent| format!("{parent}->{child}")).collect::<Vec<_>>()
    };
    let scores = members.map(|child| {
        number(&scratch.json(&format!("score t.csv --dag {}", into(child).join(",")))["log_marginal_likelihood"])
    });
    for (child, own) in members.into_iter().zip(scores) {
        let wanted = 1.0 / scores.iter().map(|score| (score - own).exp()).sum::<f64>();
        assert!(into(child).iter().all(|arc| (found[arc] - wanted).abs() < 0.03), "{child}");
    }
}

#[test]
fn parities_are_found_in_a_table_too_wide_to_enumerate() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let mut row: Vec<bool> = (0..150).map(|_| random.random()).collect();
        row[140] = row[7] ^ row[61] ^ random.random_bool(0.1);
        row[149] = row[3] ^ row[55] ^ row[120] ^ random.random_bool(0.1);
        row[90] = row[11] ^ row[30] ^ row[72] ^ row[101] ^ row[133] ^ random.random_bool(0.03);
        row
    };
    let run = Scratch::with("t.csv", table(&numbered(150), 800, row)).tables().json("learn t.csv --tolerance 0.03");
    let found = arcs(&run);
    let six = ["x11", "x30", "x72", "x90", "x101", "x133"];
    for members in [&["x7", "x61", "x140"][..], &["x3", "x55", "x120", "x149"], &six] {
        let is_inside = |arc: &str| arc.split("->").all(|end| members.contains(&end));
        let inside: f64 = found.iter().filter(|arc| is_inside(arc.0)).map(|arc| arc.1).sum();
        assert!((inside - (members.len() - 1) as f64).abs() < 0.1, "{members:?} have {inside} arcs");
    }
}

#[test]
fn two_lopsided_parents_that_matter_only_together_are_found_in_a_wide_table() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let mut row: Vec<bool> = (0..300).map(|_| random.random_bool(0.15)).collect();
        let centred = |node: usize| f64::from(row[node]) - 0.15;
        row[200] = random.random_bool(0.25 + centred(7) * centred(61));
        row
    };
    let scratch = Scratch::with("t.csv", table(&numbered(300), 3000, row));
    let found = arcs(&scratch.json("learn t.csv --tolerance 0.2"));
    let is_inside = |arc: &str| arc.split("->").all(|end| ["x7", "x61", "x200"].contains(&end));
    let inside: f64 = found.iter().filter(|arc| is_inside(arc.0)).map(|arc| arc.1).sum();
    assert!((inside - 2.0).abs() < 0.2, "{inside} arcs");
}

#[test]
fn a_short_wide_table_of_coins_gets_a_sparse_graph() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| Vec::from_iter((0..60).map(|_| random.random::<bool>()));
    let run = Scratch::with("t.csv", table(&numbered(60), 30, row)).json("learn t.csv --tolerance 0.05");
    assert!(run["converged"] == true && arcs(&run).values().sum::<f64>() < 60.0);
}

/// A field guide: each species allows one or two states of each trait, so most traits are functions of others.
fn species_table(traits: usize, seed: u64) -> String {
    let mut random = random(seed);
    let mut allowed = |node: usize| {
        let [a, b] = [(); 2].map(|()| if random.random_bool(0.6) { random.random_range(0..2 + node % 5) } else { 0 });
        [a, if random.random_bool(0.3) { b } else { a }]
    };
    let species: Vec<Vec<[usize; 2]>> = (0..23).map(|_| (0..traits).map(&mut allowed).collect()).collect();
    let specimen = |random: &mut rand::rngs::ChaCha8Rng| {
        let own = &species[random.random_range(0..23).min(random.random_range(0..23))];
        own.iter().map(|states| format!("s{}", states[random.random_range(0..2)])).collect()
    };
    table(&numbered(traits), 3000, specimen)
}

#[test]
fn chains_meet_across_the_modes_of_a_deterministic_table() {
    let scratch = Scratch::with("t.csv", species_table(14, 4)).tables();
    let sampled = scratch.json("learn t.csv --method mcmc --tolerance 0.02");
    assert!(sampled["converged"] == true && largest_gap(&scratch.json("learn t.csv --method exact"), &sampled) < 0.06);
}

#[test]
fn the_default_is_right_on_a_table_that_can_trap_chains() {
    let scratch = Scratch::with("t.csv", species_table(19, 1)).tables();
    let found = scratch.json("learn t.csv");
    assert!(found["converged"] == true && largest_gap(&scratch.json("learn t.csv --method exact"), &found) < 0.04);
}

#[test]
fn the_best_network_has_parents_that_pay_only_together() {
    // An AND of four rarely shows through any one of them by enough to pay for an arc among 120 variables.
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let mut row: Vec<bool> = (0..120).map(|_| random.random()).collect();
        for gate in (0..50).step_by(5) {
            row[gate] = random.random_bool(if row[gate + 1..gate + 5].contains(&false) { 0.3 } else { 0.95 });
        }
        row
    };
    let scratch = Scratch::with("t.csv", table(&numbered(120), 1500, row)).tables();
    let weight = |arcs: Vec<String>| {
        let score = scratch.json(&format!("score t.csv --dag '{}'", arcs.join(",")));
        number(&score["log_marginal_likelihood"]) + number(&score["log_prior"])
    };
    let truth = (0..50).filter(|node| node % 5 > 0).map(|node| format!("x{node}->x{}", node - node % 5));
    let best = scratch.json("learn t.csv --method best");
    let found = list(&best["models"][0]["dag"])
        .iter()
        .map(|arc| format!("{}->{}", arc[0].as_str().unwrap(), arc[1].as_str().unwrap()));
    assert!(weight(found.collect()) >= weight(truth.collect()) - 1e-6);
}

#[test]
fn identical_columns_are_treated_alike() {
    let twins = |random: &mut rand::rngs::ChaCha8Rng| {
        let a: bool = random.random();
        vec![a, a, a ^ random.random_bool(0.2), a]
    };
    let scratch = Scratch::with("t.csv", table("a,b,c,d", 500, twins)).tables();
    let (exact, sampled) = (scratch.json("learn t.csv"), scratch.json("learn t.csv --method mcmc"));
    assert!((arcs(&exact)["a->c"] - arcs(&exact)["b->c"]).abs() < 1e-9 && largest_gap(&exact, &sampled) < 0.03);
    assert_eq!(sampled, scratch.json("learn t.csv --method mcmc"));
}

#[test]
fn the_best_network_is_the_exact_optimum_and_claims_no_probability() {
    let (scratch, learn) =
        (Scratch::new().tables(), "learn tests/data/child-1000.csv.gz --graph-prior uniform --max-parents 3");
    let (best, exact) =
        (scratch.json(&format!("{learn} --method best")), scratch.json(&format!("{learn} --method exact")));
    let optimum =
        list(&exact["models"]).iter().map(|model| number(&model["log_marginal_likelihood"])).fold(f64::MIN, f64::max);
    assert_near(&best["models"][0]["log_marginal_likelihood"], optimum, 1e-6);
    assert!(
        list(&best["models"]).len() == 1 && best["models"][0]["probability"].is_null() && best["window_mass"].is_null()
    );
}

#[test]
fn a_run_that_is_cut_short_says_so_above_its_results() {
    let output = Scratch::new().tables().run("learn tests/data/alarm-1000.csv.gz --tolerance 0.00001 --seconds 0.3");
    assert!(output.find("NOT CONVERGED").unwrap() < output.find("Rank").unwrap());
}

#[test]
fn an_interrupted_run_still_has_a_result() {
    struct Impatient(std::sync::atomic::AtomicBool);
    impl manydags::Monitor for Impatient {
        fn progress(&self, stage: &str, _: f64) {
            self.0.fetch_or(stage == "Sampling", std::sync::atomic::Ordering::Relaxed);
        }
        fn interrupted(&self) -> bool {
            self.0.load(std::sync::atomic::Ordering::Relaxed)
        }
    }
    let table = manydags::Table::read(&[project("data/coronary.csv")], &Default::default()).unwrap();
    let settings = manydags::Settings { method: manydags::Method::Mcmc, tolerance: Some(1e-6), ..tables() };
    let posterior = manydags::learn_with(table.dataset(), &settings, &Impatient(false.into())).unwrap();
    assert!(posterior.convergence().stop == manydags::Stop::Interrupted && !posterior.convergence().converged);
    assert!((posterior.arc_probability("physical_work", "smoking").unwrap() - 0.693).abs() < 0.15);
}

#[test]
fn a_run_that_needs_restarts_gives_the_first_releases_numbers() {
    let arcs = arcs(&Scratch::new().json("learn tests/data/hailfinder-1000.csv.gz --score k2"));
    assert!((arcs["N0_7muVerMo->QGVertMotion"] - 0.158_830_604_050).abs() < 1e-9);
}
