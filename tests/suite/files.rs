//! The guard on inputs and outputs, streams, and signals.

use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::*;

fn coronary() -> Scratch {
    Scratch::with("t.csv", text("data/coronary.csv"))
}

fn listing(scratch: &Scratch) -> Vec<String> {
    let mut names: Vec<String> = std::fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn no_output_destroys_an_input_or_another_output() {
    let scratch = coronary();
    scratch.run("learn t.csv --method mcmc -o 1.run");
    scratch.run("learn t.csv --method mcmc --seed 2 -o 2.run");
    scratch.run("export 1.run -o t.bif");
    std::fs::create_dir(scratch.path("parts")).unwrap();
    symlink("../t.csv", scratch.path("parts/link.csv")).unwrap();
    symlink("a.out", scratch.path("dangling")).unwrap();
    let before = [scratch.read("t.csv"), scratch.read("t.bif")];
    for line in [
        "learn t.csv --compare t.bif -o t.bif",
        "merge 1.run 2.run --compare t.bif -o t.bif",
        "update 1.run t.csv --compare t.bif -o t.bif",
        "learn parts -o t.csv",
    ] {
        scratch.refuses(line, &["also an input"]);
    }
    for line in [
        "learn t.csv -o a.out --report ./a.out",
        "learn t.csv -o a.out --report dangling",
        "learn t.csv -o - --report -",
    ] {
        scratch.refuses(line, &["the same file"]);
    }
    for script in [
        "manydags predict 1.run t.csv --target smoking >> t.csv",
        "manydags inspect - < t.csv >> t.csv",
        "manydags score t.csv --dag t.bif >> t.bif",
    ] {
        assert!(String::from_utf8_lossy(&scratch.shell(script).stderr).contains("also an input"), "{script}");
    }
    assert!(before == [scratch.read("t.csv"), scratch.read("t.bif")] && !scratch.path("a.out").exists());
}

#[test]
fn a_link_to_a_stream_is_written_to_and_never_replaced() {
    let scratch = Scratch::with("wet.bif", WET);
    for descriptor in [1, 3] {
        let link = format!("to-{descriptor}");
        symlink(format!("/proc/self/fd/{descriptor}"), scratch.path(&link)).unwrap();
        scratch.write("log", "kept\n");
        scratch.shell(&format!(
            "for turn in 1 2; do manydags simulate wet.bif --rows 3 -o {link}; done {descriptor}>> log"
        ));
        assert!(scratch.read("log").starts_with("kept\nrain,") && scratch.read("log").lines().count() == 9);
        assert!(scratch.path(&link).is_symlink());
    }
}

#[test]
fn a_dangling_link_gets_its_target_with_the_usual_mode() {
    let scratch = Scratch::with("wet.bif", WET);
    symlink("target.csv", scratch.path("link")).unwrap();
    scratch.run("simulate wet.bif --rows 3 -o link");
    let mode = |name: &str| scratch.path(name).metadata().unwrap().permissions().mode();
    assert!(scratch.path("link").is_symlink() && mode("target.csv") == mode("wet.bif"));
}

#[test]
fn a_run_can_go_to_standard_output_and_a_closed_pipe_costs_no_file() {
    let scratch = coronary();
    scratch.shell("manydags learn t.csv -o - > piped.run; manydags learn t.csv -o - --report p.html | head -c 10");
    assert_eq!(scratch.json("show piped.run"), scratch.json("learn t.csv"));
    assert!(scratch.read("p.html").ends_with("</html>\n"));
}

/// Signals a child once it has used a fifth of a second of CPU, or is waiting for input.
fn signal(child: &Child, name: &str) {
    let is_ready = || {
        let status = std::fs::read_to_string(format!("/proc/{}/stat", child.id())).unwrap();
        child.stdin.is_some() || status.split(' ').nth(13).unwrap().parse::<u32>().unwrap() > 20
    };
    while !is_ready() {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap().success());
}

#[test]
fn sigterm_stops_the_sampling_and_keeps_the_run() {
    let scratch = coronary();
    let mut child =
        scratch.command("learn t.csv --method mcmc --seconds 600 -o t.run").stdout(Stdio::null()).spawn().unwrap();
    signal(&child, "TERM");
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.json("show t.run")["convergence"]["stop"], "interrupted");
    assert_eq!(listing(&scratch), ["t.csv", "t.run"]);
}

#[test]
fn one_ctrl_c_ends_any_other_work_and_leaves_nothing_behind() {
    let scratch = coronary();
    scratch.run("learn t.csv -o t.run");
    for line in ["simulate t.run --rows 100000000000 -o out", "learn - -o out", "update t.run - -o out"] {
        let mut command = scratch.command(line);
        let mut child =
            command.stdin(if line.contains(" - ") { Stdio::piped() } else { Stdio::null() }).spawn().unwrap();
        // More than a pipe holds, so the write ends only once the command is reading.
        let rows = text("data/coronary.csv").repeat(3);
        child.stdin.iter_mut().for_each(|stdin| stdin.write_all(rows.as_bytes()).unwrap());
        signal(&child, "INT");
        let _open = child.stdin.take();
        assert_eq!(child.wait().unwrap().code(), Some(130), "{line}");
        assert_eq!(listing(&scratch), ["t.csv", "t.run"]);
    }
}
