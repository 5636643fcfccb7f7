//! The commands in the manual must run, and print what the manual shows.

use crate::common::*;

/// A figure may differ by a few units of its last digit, since sampling follows the platform's maths library.
fn is_same(shown: &str, printed: &str) -> bool {
    let figure = |word: &str| word.trim_end_matches(['.', ',', ';']).parse::<f64>().ok();
    let (digits, exponent) = shown.trim_end_matches(['.', ',', ';']).split_once('e').unwrap_or((shown, "0"));
    let places = digits.split_once('.').map(|(_, fraction)| fraction.chars().filter(char::is_ascii_digit).count());
    let unit = places.zip(exponent.parse::<i32>().ok()).map(|(places, power)| 10f64.powi(power - places as i32));
    shown == printed
        || figure(shown).zip(figure(printed)).zip(unit).is_some_and(|((a, b), unit)| (a - b).abs() < 4.5 * unit)
}

fn shows(printed: &str, line: &str) -> bool {
    let (printed, line) = (Vec::from_iter(printed.split_whitespace()), Vec::from_iter(line.split_whitespace()));
    printed.windows(line.len()).any(|words| line.iter().zip(words).all(|(shown, printed)| is_same(shown, printed)))
}

#[test]
fn a_wrong_figure_is_noticed() {
    assert!(shows("mean 1.679 of 12", "1.681 of 12") && shows("1.146e-42", "1.147e-42"));
    assert!(!["1.69 of 13", "1.690 of 12", "1.679 in 12"].iter().any(|line| shows("mean 1.679 of 12", line)));
    assert!(!shows("1.146e-42", "1.146e-41"));
}

#[test]
fn every_command_in_the_manual_prints_what_is_shown() {
    let pages =
        std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([project("README.md")]);
    let mut lines = 0;
    for page in pages {
        let (scratch, text) = (Scratch::new(), std::fs::read_to_string(&page).unwrap());
        let blocks = text.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
        for example in blocks.flat_map(|block| block.split("$ manydags ").skip(1)) {
            let (command, shown) = example.split_once('\n').unwrap();
            let printed = scratch.run(command);
            for line in shown.lines().filter(|line| !["...", ""].contains(line)) {
                assert!(shows(&printed, line), "{}: {command} lacks\n{line}\nin\n{printed}", page.display());
                lines += 1;
            }
        }
    }
    assert!(lines > 10);
}

#[test]
fn the_tutorial_compares_the_figures_that_are_computed() {
    let (page, run) = (text("docs/tutorial.md"), Scratch::new().json("learn data/downs.csv --study data/downs.toml"));
    for model in list(&run["models"]) {
        let row =
            page.lines().find(|row| row.starts_with(&format!("| `{}`", model["name"].as_str().unwrap()))).unwrap();
        let own = &model["quantities"]["prevalence"];
        let figures = format!("{}, {}, {}, {}", model["probability"], own["mode"], own["mean"], own["sd"]);
        assert!(shows(&figures, row.split('|').nth(3).unwrap()), "{row} against {figures}");
    }
}
