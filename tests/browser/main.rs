//! Drives the report in headless Chromium. Plain `cargo test` leaves it out; run `cargo test --test browser`.

use std::path::Path;
use std::process::Command;

use manydags::{Results, Run, Settings, Table, View};

fn faults(table: &str, settings: Settings, width: usize) -> String {
    let table = Table::read(&[Path::new(env!("CARGO_MANIFEST_DIR")).join(table)], &Default::default()).unwrap();
    let run = Run::from(manydags::learn(table.dataset(), &settings).unwrap());
    let page = Results::new(&run, &View { top: Some(10), ..View::default() }).unwrap().to_html().unwrap();
    let page = page.replace("</body>", &format!("<script>{{{}}}</script></body>", include_str!("drive.js")));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    // A window cannot be as narrow as a phone, but a frame can.
    let framed = maud::html! { meta charset="utf-8"; title {} iframe width=(width) height="800" srcdoc=(page) {} };
    std::fs::write(&path, framed.into_string()).unwrap();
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
        .arg("--window-size=1300,900")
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
fn the_page_works_on_a_desk_and_on_a_phone() {
    let tables = Settings { score: manydags::Score::Bdeu, ..Settings::default() };
    let asked = Settings { quantities: vec!["P(event=yes | smoker)".into(), "E(age)".into()], ..Settings::default() };
    let unconverged =
        Settings { method: manydags::Method::Mcmc, tolerance: Some(1e-5), seconds: Some(1.0), ..tables.clone() };
    assert_eq!(faults("data/coronary.csv", unconverged, 1200), "faults: []");
    assert_eq!(faults("tests/data/alarm-1000.csv.gz", tables, 500), "faults: []");
    assert_eq!(faults("data/cohort.csv", asked, 390), "faults: []");
}
