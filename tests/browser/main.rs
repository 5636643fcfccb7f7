//! Drives the report in headless Chromium. Plain `cargo test` leaves it out; run `cargo test --test browser`.

use std::path::Path;
use std::process::Command;

use manydags::{Results, Run, Settings, Table, View};

fn faults(table: &str, width: usize) -> String {
    let table = Table::read(&[Path::new(env!("CARGO_MANIFEST_DIR")).join(table)], &Default::default()).unwrap();
    let run = Run::from(
        manydags::learn(table.dataset(), &Settings { score: manydags::Score::Bdeu, ..Settings::default() }).unwrap(),
    );
    let page = Results::new(&run, &View { top: Some(10), ..View::default() }).unwrap().to_html().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    std::fs::write(
        &path,
        page.replace("</body>", &format!("<script>{{{}}}</script></body>", include_str!("drive.js"))),
    )
    .unwrap();
    let mut browser = Command::new(std::env::var("CHROMIUM").unwrap_or("chromium".into()));
    browser.args([
        "--headless",
        "--disable-gpu",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--dump-dom",
    ]);
    // Chromium will not start as root with its sandbox on.
    let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    browser
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--window-size={width},900"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
    let output = browser
        .arg(format!("file://{}", path.display()))
        .output()
        .expect("Chromium must be on the path, or named by CHROMIUM");
    let dom = String::from_utf8_lossy(&output.stdout);
    dom.split_once("<title>")
        .and_then(|parts| parts.1.split_once("</title>"))
        .map_or("no page", |parts| parts.0)
        .to_owned()
}

#[test]
fn the_slider_and_a_click_work_and_nothing_overlaps() {
    assert_eq!(faults("data/coronary.csv", 1200), "faults: []");
    assert_eq!(faults("tests/data/alarm-1000.csv.gz", 500), "faults: []");
}
