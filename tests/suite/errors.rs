//! The Monte Carlo errors that quantities state.

use rand::RngExt;

use crate::common::*;

/// The spread of a quantity's mean over seeds, in units of its stated error.
fn spread_over_error(scratch: &Scratch, line: &str, query: &str) -> f64 {
    let answer = |seed: usize| {
        scratch.json(&format!("{line} --seed {seed} --top 1 --query '{query}'"))["quantities"][query].clone()
    };
    let answers: Vec<_> = (0..12).map(answer).collect();
    let mean = answers.iter().map(|answer| number(&answer["mean"])).sum::<f64>() / 12.0;
    let variance = answers.iter().map(|answer| (number(&answer["mean"]) - mean).powi(2)).sum::<f64>() / 11.0;
    (variance / (answers.iter().map(|answer| number(&answer["error"]).powi(2)).sum::<f64>() / 12.0)).sqrt()
}

#[test]
fn stated_errors_match_the_spread_over_seeds() {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let ill = random.random_bool(0.3);
        [(); 2].map(|()| random.random_bool(if ill { 0.8 } else { 0.1 })).to_vec()
    };
    let scratch = Scratch::with("t.csv", table("a,b", 400, row));
    scratch.write("s.toml", "score = 'k2'\n[variables.ill]\nstates = ['no', 'yes']\nlatent = true\n[[model]]\nname = 'm'\narcs = 'ill->a, ill->b'");
    let effect = "P(pressure=\"<140\" | do(smoking=yes))";
    for (line, query) in [
        ("learn data/coronary.csv", effect),
        ("learn data/coronary.csv --score bdeu", effect),
        ("learn data/coronary.csv --score bdeu --method mcmc --tolerance 0.03", effect),
        ("learn tests/data/format-1/gaps.csv --tolerance 0.03", "P(c=yes | do(b=yes))"),
        ("learn t.csv --study s.toml", "P(ill=yes)"),
    ] {
        let ratio = spread_over_error(&scratch, line, query);
        assert!((0.4..1.7).contains(&ratio), "{line}: {ratio}");
    }
}

#[test]
fn no_digit_is_printed_that_the_run_does_not_resolve() {
    let scratch = Scratch::new();
    scratch.run("learn data/downs.csv --study data/downs.toml -o r");
    let (error, shown) = (number(&scratch.json("query r prevalence")["error"]), scratch.run("query r prevalence"));
    let mean = shown.lines().nth(1).unwrap().split_whitespace().nth(3).unwrap();
    let unit = 0.1f64.powi(mean.split_once('.').unwrap().1.len() as i32);
    assert!(error <= unit && unit < 10.0 * error, "{mean} with an error of {error}");
    scratch.run("learn data/laplace.csv --count-column births --score k2 -o r");
    assert_eq!(scratch.json("query r 'P(sex=female)'")["error"], 0.0);
    assert!(scratch.run("query r 'P(sex=female)'").contains("0.490291"));
}
