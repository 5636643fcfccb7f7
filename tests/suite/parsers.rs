//! Damaged input may be refused, but must never cause a panic.

use manydags::{Knowledge, Method, Network, Results, Run, Settings, Study, Table, TableOptions, View};
use proptest::prelude::*;

use crate::common::*;

const PIECES: [&str; 34] = [
    "",
    ",",
    ";",
    "\"",
    "'",
    "\n",
    "\r",
    "\t",
    " ",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "|",
    "=",
    "-",
    "->",
    "<",
    "0",
    "1",
    "99999999999",
    "1e999",
    "-1",
    ".",
    "é",
    "\u{feff}",
    "NA",
    "total",
    "do(",
    "/*",
    "null",
    "\\",
];

/// A sound text with a few stretches replaced.
fn damaged(sound: String) -> impl Strategy<Value = String> {
    prop::collection::vec((any::<prop::sample::Index>(), 0usize..6, prop::sample::select(&PIECES[..])), 1..4).prop_map(
        move |edits| {
            edits.into_iter().fold(sound.clone(), |mut text, (place, length, piece)| {
                let start = text.floor_char_boundary(place.index(text.len() + 1));
                text.replace_range(start..text.ceil_char_boundary(start + length), piece);
                text
            })
        },
    )
}

fn quick() -> Settings {
    Settings { method: Method::Best, ..Settings::default() }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn tables(text in damaged("Title\nx,y,n\na,\"1,5\",3\nb,,4\na,2,10\n".into()), counted: bool) {
        let scratch = Scratch::with("t.csv", &text);
        match Table::read(&[scratch.path("t.csv")], &TableOptions { count_column: counted.then(|| "n".into()), ..TableOptions::default() }) {
            Ok(table) => prop_assert!(table.dataset().row_count() > 0),
            Err(error) => prop_assert!(error.to_string().contains("t.csv"), "{}", error),
        }
    }

    #[test]
    fn queries(text in damaged("P(wet=\"yes\", rain | do(sprinkler=low)) / P(wet=yes)".into())) {
        let answers = Network::from_text(WET).unwrap().ensemble().query(&text, &Default::default());
        prop_assert!(answers.iter().flatten().all(|answer| answer.median.is_finite()));
    }

    #[test]
    fn arcs_and_tiers(forbid in damaged("rain->wet<-sprinkler, 'rain'--wet".into()), tiers in damaged("rain < sprinkler, wet".into())) {
        let data = Network::from_text(WET).unwrap().ensemble().simulate(20).unwrap();
        for knowledge in [Knowledge { forbid: vec![forbid], ..Knowledge::default() }, Knowledge { tiers: vec![tiers], ..Knowledge::default() }] {
            let learned = manydags::learn(&data, &Settings { knowledge, ..quick() });
            prop_assert!(learned.err().is_none_or(|error| error.problem().is_some_and(|own| own.setting.is_some())));
        }
    }

    #[test]
    fn networks(text in damaged(WET.into())) {
        prop_assert!(Network::from_text(&text).ok().is_none_or(|network| network.ensemble().simulate(5).is_ok()));
    }

    #[test]
    fn studies(text in damaged(text("data/downs.toml"))) {
        let read = Study::from_text(&text, "s.toml").and_then(|study| study.read_table(&[project("data/downs.csv")]));
        prop_assert!(read.err().is_none_or(|error| ["s.toml, line", "downs.csv"].iter().any(|place| error.to_string().contains(place))));
    }

    #[test]
    fn run_files(text in damaged(text("tests/data/format-1/listed.run"))) {
        if let Ok(run) = Run::from_text(&text) {
            prop_assert!(Results::new(&run, &View::default()).ok().is_none_or(|results| !results.to_format(manydags::Format::Text).is_empty()));
        }
    }
}
