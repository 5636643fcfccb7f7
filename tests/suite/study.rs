use statrs::function::beta::ln_beta;

use crate::common::*;

const COUNTS: &str = "x,y,count\nno,no,70\nno,yes,30\nyes,no,55\nyes,yes,45\n";

fn with_study(study: &str) -> Scratch {
    let scratch = Scratch::with("t.csv", COUNTS).tables();
    scratch.write("s.toml", format!("count-column = \"count\"\n{study}"));
    scratch
}

#[test]
fn a_study_says_what_flags_say_and_flags_override_it() {
    let scratch = Scratch::with(
        "s.toml",
        "score = 'k2'\ngraph-prior = 'uniform'\nforbid = 'smoking->pressure'\nmax-cells = 'none'\ntop = 3\n",
    )
    .tables();
    assert_eq!(scratch.json("learn data/coronary.csv --study s.toml"), scratch.json("learn data/coronary.csv --score k2 --graph-prior uniform --forbid smoking->pressure --max-cells none --top 3"));
    assert_eq!(
        scratch.json("learn data/coronary.csv --study s.toml --score bdeu --top 1")["models"][0]["log_marginal_likelihood"],
        scratch.json("learn data/coronary.csv --graph-prior uniform --forbid smoking->pressure")["models"][0]["log_marginal_likelihood"]
    );
}

#[test]
fn listed_models_are_weighed_by_their_priors_with_the_even_split() {
    let scratch = with_study(
        "prior = [{ of = 'y', mean = { yes = 0.25 }, strength = 8 }]\n[[model]]\nname = 'apart'\nweight = 3\n[[model]]\nname = 'linked'\narcs = 'x->y'\n",
    );
    let apart = ln_beta(2.0 + 75.0, 6.0 + 125.0) - ln_beta(2.0, 6.0);
    let linked = ln_beta(1.0 + 30.0, 3.0 + 70.0) + ln_beta(1.0 + 45.0, 3.0 + 55.0) - 2.0 * ln_beta(1.0, 3.0);
    assert_near(
        &scratch.json("learn t.csv --study s.toml")["arcs"][0]["probability"],
        1.0 / (1.0 + 3.0 * (apart - linked).exp()),
        1e-9,
    );
}

#[test]
fn an_arcs_prior_probability_multiplies_its_odds() {
    let odds = |study| {
        let arcs = arcs(&with_study(study).json("learn t.csv --study s.toml"));
        arcs["x->y"] / arcs["y->x"]
    };
    assert!((odds("") - 1.0).abs() < 1e-9 && (odds("[arc-probability]\n'x->y' = 0.8") - 4.0).abs() < 1e-9);
}

#[test]
fn declared_states_count_even_if_never_seen() {
    let run = with_study(
        "score = 'k2'\nforbid = 'x--y'\nquery = 'P(y=maybe)'\n[variables.y]\nstates = ['yes', 'maybe', 'no']",
    )
    .json("learn t.csv --study s.toml");
    assert_near(&run["quantities"]["P(y=maybe)"]["mean"], 1.0 / 203.0, 1e-12);
}

#[test]
fn errors_point_at_the_line() {
    let cases = [
        ("\nscroe = 'k2'", "unknown field `scroe`"),
        ("\ness = -1", "ess must be"),
        ("\nrequire = 'x->z'", "no variable 'z'"),
        ("\ndrop = 'z'", "no column 'z'"),
        ("require = 'x->y'\ntiers = 'y < x'", "conflicts"),
        ("prior = [\n{ of = 'y', counts = { yes = 1, never = 2 } }]", "no state 'never'"),
        ("prior = [\n{ of = 'y', fixed = { yes = 0.5 } }]", "must be 0 or 1"),
        ("[[quantity]]\nquery = 'P(y=yes'", "expected ')'"),
        (
            "\nmodel = [{ name = 'm', prior = [{ of = 'y', given = { x = 'no' }, counts = 1 }] }]",
            "needs the arc 'x->y'",
        ),
    ];
    cases
        .iter()
        .for_each(|(study, cause)| with_study(study).refuses("learn t.csv --study s.toml", &["s.toml, line 3", cause]));
}

#[test]
fn a_row_that_every_model_rules_out_is_named() {
    let never = "prior = [{ of = 'y', given = { x = 'yes' }, fixed = { no = 1 } }]\n";
    for models in ["require = 'x->y'", "[[model]]\nname = 'm'\narcs = 'x->y'"] {
        with_study(&format!("{never}{models}"))
            .refuses("learn t.csv --study s.toml", &["t.csv, line 5", "x=yes, y=yes is impossible"]);
    }
    let run = with_study(&format!("{never}[[model]]\nname = 'm'\narcs = 'x->y'\n[[model]]\nname = 'apart'"))
        .json("learn t.csv --study s.toml");
    assert_eq!((&run["models"][1]["name"], number(&run["models"][1]["probability"])), (&"m".into(), 0.0));
    assert!(!arcs(&with_study(never).json("learn t.csv --study s.toml")).contains_key("x->y"));
}

#[test]
fn only_the_ratios_of_model_weights_matter() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/coronary.csv --study tests/data/faults/huge-weights.toml -o r");
    scratch.write("s.toml", text("tests/data/faults/huge-weights.toml").replace("1e308", "1"));
    let (huge, plain) = (scratch.json("show r"), scratch.json("learn data/coronary.csv --study s.toml"));
    assert_near(&huge["models"][0]["probability"], number(&plain["models"][0]["probability"]), 1e-9);
    assert_near(&huge["models"][0]["probability"], 0.77, 0.005);
}
