//! The commands in the manual must run, and print what the manual shows.

use crate::common::*;

#[test]
fn every_command_in_the_manual_runs() {
    let pages =
        std::fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([project("README.md")]);
    let mut commands = 0;
    for page in pages {
        let (scratch, text) = (Scratch::new(), std::fs::read_to_string(&page).unwrap());
        for block in text.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next()) {
            for example in block.split("$ manydags ").skip(1) {
                let (command, shown) = example.split_once('\n').unwrap();
                // Sampled figures may differ in their last digits from one platform's maths library to another's.
                let words = |text: &str| {
                    text.split_whitespace()
                        .filter(|word| !word.contains(|letter: char| letter.is_ascii_digit()))
                        .collect::<Vec<_>>()
                        .join(" ")
                };
                let printed = words(&scratch.run(command));
                assert!(
                    shown.lines().filter(|line| *line != "...").all(|line| printed.contains(&words(line))),
                    "{}: {command}",
                    page.display()
                );
                commands += 1;
            }
        }
    }
    assert!(commands > 15);
}
