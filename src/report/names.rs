//! Labels for pictures.

use crate::data::Variable;

const LONGEST: usize = 24;
/// What is kept of a beginning that long names share.
const HEAD: usize = 7;

/// Each variable's name, cut short where it is long, and yet like no other's.
pub(super) fn short_names(variables: &[Variable]) -> Vec<String> {
    let names = Vec::from_iter(variables.iter().map(|variable| Vec::from_iter(variable.name.chars())));
    let mut sorted = Vec::from_iter(&names);
    sorted.sort();
    let cut = |letters: &[char], most: usize| {
        if letters.len() > most {
            letters[..most - 1].iter().chain(&['…']).collect()
        } else {
            String::from_iter(letters)
        }
    };
    let mut times = rustc_hash::FxHashMap::<String, usize>::default();
    let short = |name: &Vec<char>| {
        let place = sorted.partition_point(|other| *other < name);
        let others = [place.wrapping_sub(1), place + 1].into_iter().filter_map(|other| sorted.get(other));
        let shared = others.map(|other| other.iter().zip(name).take_while(|(a, b)| a == b).count()).max().unwrap_or(0);
        let mut text = cut(name, LONGEST);
        if name.len() > LONGEST && shared > LONGEST - 6 {
            let start = (shared - 4).min(name.len() - (LONGEST - HEAD - 1));
            text = format!("{}…{}", String::from_iter(&name[..HEAD]), cut(&name[start..], LONGEST - HEAD - 1));
        }
        let before = *times.entry(text.clone()).and_modify(|times| *times += 1).or_insert(1);
        if before > 1 { format!("{text} ({before})") } else { text }
    };
    names.iter().map(short).collect()
}

#[test]
fn long_names_that_share_a_beginning_stay_distinct() {
    let name = |end: &str| Variable::new(format!("How satisfied are you with the {end}"), ["a"]);
    let short = short_names(&[name("price"), name("staff of the shop that you last saw"), Variable::new("age", ["a"])]);
    assert_eq!(short, ["How sat…u with the price", "How sat…the staff of th…", "age"]);
}
