use rand::RngExt;
use serde_json::{Value, json};
use statrs::function::beta::ln_beta;

use crate::common::*;

#[test]
fn table_2_matches_the_reference() {
    let (run, reference) = (Scratch::new().json("learn data/downs.csv --study data/downs.toml"), expected("downs"));
    assert!(list(&run["models"]).len() == 5 && run["converged"] == true);
    for model in list(&run["models"]) {
        let (wanted, prevalence) =
            (&reference["listed"][model["name"].as_str().unwrap()], &model["quantities"]["prevalence"]);
        assert_near(&model["error"], 0.0, 0.002);
        assert_near(&model["probability"], number(&wanted["probability"]), 0.01);
        assert_near(&model["log_marginal_likelihood"], number(&wanted["log_marginal_likelihood"]), 0.05);
        [("mean", 0.01), ("sd", 0.01), ("mode", 0.05)]
            .iter()
            .for_each(|(figure, tolerance)| assert_near(&prevalence[figure], number(&wanted[figure]), *tolerance));
    }
    ["mean", "sd"].iter().for_each(|figure| {
        assert_near(&run["quantities"]["prevalence"][figure], number(&reference["average"][figure]), 0.01)
    });
    assert!(
        list(&run["notes"]).len() == 1
            && run["notes"][0].as_str().unwrap().contains("'dependent' the data cannot identify prevalence")
    );
}

#[test]
fn the_search_over_eight_graphs_matches_the_reference() {
    let run = Scratch::new().json("learn data/downs.csv --study data/downs-search.toml --window 10000");
    assert_eq!(list(&run["models"]).len(), 8);
    for model in list(&run["models"]) {
        let extra = [["age", "mbr"], ["age", "mia"], ["mbr", "mia"]]
            .into_iter()
            .filter(|arc| list(&model["dag"]).contains(&json!(arc)));
        let name = extra.map(|arc| arc.join("->")).reduce(|a, b| format!("{a} {b}")).unwrap_or("none".into());
        assert_near(&model["probability"], number(&expected("downs")["searched"][&name]["probability"]), 0.01);
        assert_near(
            &model["log_marginal_likelihood"],
            number(&expected("downs")["searched"][&name]["log_marginal_likelihood"]),
            0.05,
        );
    }
}

fn latent_class(tests: &[&str], priors: &str) -> String {
    let arcs: Vec<String> = tests.iter().map(|test| format!("ill->{test}")).collect();
    format!(
        "score = 'k2'\nquery = 'P(ill=yes)'\nprior = [{priors}]\n[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n[[model]]\nname = 'class'\narcs = {arcs:?}\n"
    )
}

#[test]
fn the_marginal_likelihood_sums_over_all_labellings() {
    let rows = [
        [1, 1, 1],
        [1, 1, 1],
        [1, 1, 0],
        [1, 0, 1],
        [0, 0, 0],
        [0, 0, 0],
        [0, 0, 0],
        [0, 0, 1],
        [0, 1, 0],
        [0, 0, 0],
        [1, 1, 1],
        [0, 0, 0],
    ];
    let mut lines = rows.iter();
    let scratch = Scratch::with("t.csv", table("a,b,c", rows.len(), |_| lines.next().unwrap().to_vec()));
    // With flat priors the labels are symmetric; with a Beta(3, 1) sensitivity for `a` they are not.
    for sensitivity in [1.0, 3.0] {
        let of_labels = |labels: usize| {
            let count = |class: usize, test: Option<(usize, i32)>| {
                (0..rows.len())
                    .filter(|row| {
                        labels >> row & 1 == class && test.is_none_or(|(column, value)| rows[*row][column] == value)
                    })
                    .count() as f64
            };
            let of_table = |(class, column): (usize, usize)| {
                let prior = if (class, column) == (1, 0) { sensitivity } else { 1.0 };
                ln_beta(prior + count(class, Some((column, 1))), 1.0 + count(class, Some((column, 0))))
                    - ln_beta(prior, 1.0)
            };
            (ln_beta(1.0 + count(0, None), 1.0 + count(1, None))
                + (0..6).map(|table| of_table((table % 2, table / 2))).sum::<f64>())
            .exp()
        };
        scratch.write(
            "s.toml",
            latent_class(
                &["a", "b", "c"],
                &format!("{{ of = 'a', given = {{ ill = 'yes' }}, counts = {{ 1 = {sensitivity}, 0 = 1 }} }}"),
            ),
        );
        assert_near(
            &scratch.json("learn t.csv --study s.toml")["models"][0]["log_marginal_likelihood"],
            (0..1 << rows.len()).map(of_labels).sum::<f64>().ln(),
            0.04,
        );
    }
}

fn five_raters() -> Scratch {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let ill = random.random_bool(0.2);
        (0..5).map(|_| u8::from(random.random_bool(if ill { 0.8 } else { 0.08 }))).collect()
    };
    Scratch::with("t.csv", table("a,b,c,d,e", 3000, row))
}

#[test]
fn a_search_finds_the_hidden_cause_with_no_arc_required() {
    let scratch = five_raters();
    scratch.write("s.toml", "[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n");
    let found = arcs(&scratch.json("learn t.csv --study s.toml --tolerance 0.03"));
    for rater in ["a", "b", "c", "d", "e"] {
        let link: f64 =
            [format!("ill->{rater}"), format!("{rater}->ill")].iter().filter_map(|arc| found.get(arc)).sum();
        assert!(link > 0.95, "{rater} is linked with probability {link}");
    }
}

#[test]
fn fixed_probabilities_that_rule_out_only_some_graphs_do_not_stop_a_search() {
    let scratch = five_raters();
    let priors = "{ of = 'a', given = { ill = 'no' }, fixed = { 1 = 0 } }, { of = 'b', given = { ill = 'yes' }, fixed = { 0 = 0 } }";
    scratch.write("s.toml", format!("prior = [{priors}]\n[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n"));
    let found = arcs(&scratch.json("learn t.csv --study s.toml --seconds 1"));
    // A row with a=1 and b=0 is impossible with both arcs.
    assert!(["ill->a", "ill->b"].iter().filter_map(|&arc| found.get(arc)).sum::<f64>() < 1.001);
}

#[test]
fn labels_do_not_switch_whatever_the_seed_or_method() {
    let scratch = five_raters();
    scratch.write("listed.toml", latent_class(&["a", "b", "c", "d", "e"], ""));
    scratch.write("searched.toml", "score = 'k2'\nquery = 'P(ill=yes)'\nrequire = 'ill->a, ill->b, ill->c, ill->d, ill->e'\n[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n");
    let prevalence =
        |flags: String| -> Value { scratch.json(&format!("learn t.csv {flags}"))["quantities"]["P(ill=yes)"].clone() };
    let first = prevalence("--study listed.toml".into());
    assert_near(&first["mean"], 0.2, 0.02);
    (2..6).for_each(|seed| {
        assert_near(&prevalence(format!("--study listed.toml --seed {seed}"))["mean"], number(&first["mean"]), 0.001)
    });
    assert_near(&prevalence("--study searched.toml --tolerance 0.03".into())["mean"], number(&first["mean"]), 0.005);
}

#[test]
fn two_tests_cannot_identify_a_prevalence() {
    let scratch = five_raters();
    scratch.write("s.toml", latent_class(&["a", "b"], ""));
    assert!(
        scratch
            .prose("learn t.csv --study s.toml --drop c,d,e")
            .contains("cannot identify P(ill=yes) (5 parameters, 3 degrees of freedom)")
    );
}

#[test]
fn chains_sum_over_labellings_that_the_prior_tells_apart() {
    let scratch =
        Scratch::with("t.csv", "a,b,c,d,n\n1,1,1,1,3\n1,1,0,1,1\n0,0,0,0,3\n0,0,1,0,1\n0,1,0,1,1\n1,0,0,0,1\n");
    let priors =
        [("b", "yes", 9, 1), ("c", "yes", 1, 9), ("d", "yes", 1, 9), ("a", "yes", 6, 1)].map(|(of, ill, one, zero)| {
            format!("{{ of = '{of}', given = {{ ill = '{ill}' }}, counts = {{ 1 = {one}, 0 = {zero} }} }}")
        });
    let study = format!(
        "count-column = 'n'\nscore = 'k2'\nmax-cells = 'none'\ntiers = 'ill < a < b < c < d'\nprior = [{}]\n[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n",
        priors.join(", ")
    );
    scratch.write("s.toml", study);
    let chains = scratch.json("learn t.csv --study s.toml --tolerance 0.005");
    // Requiring an arc or forbidding it leaves few enough graphs to weigh one by one.
    let [with, without] = ["require", "forbid"]
        .map(|flag| scratch.json(&format!("learn t.csv --study s.toml --{flag} 'ill->d' --tolerance 0.01")));
    assert!(chains["convergence"]["by_model"] == false && with["convergence"]["by_model"] == true);
    let odds = (number(&with["log_normalising_constant"]) - number(&without["log_normalising_constant"])).exp();
    let (with, without) = (arcs(&with), arcs(&without));
    for (arc, found) in arcs(&chains) {
        let wanted = (odds * with[&arc] + without.get(&arc).unwrap_or(&0.0)) / (1.0 + odds);
        assert!((found - wanted).abs() < 0.02, "{arc}: {found}, not {wanted}");
    }
}
