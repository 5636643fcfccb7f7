use manydags::Network;
use rand::RngExt;

use crate::common::*;

const HOSTILE: [&str; 4] = ["M. Work & rest", "<script>alert(\"x\")</script>", "a\\N]|[b", "table"];

/// A run with awkward names and labels, in which the third variable has two parents.
fn awkward() -> Scratch {
    let row = |random: &mut rand::rngs::ChaCha8Rng| {
        let (a, b) = (random.random_range(0..3), usize::from(random.random_bool(0.3)));
        let c = usize::from(random.random_bool(0.1 + 0.15 * a as f64 + 0.5 * b as f64));
        vec![
            ["\"(0,15]\"", "<140", ">=140"][a],
            ["-1", "1"][b],
            ["é ü", "</text>"][c],
            ["a b", "a_b"][c ^ usize::from(random.random_bool(0.2))],
        ]
    };
    let header = HOSTILE.map(|name| format!("\"{}\"", name.replace('"', "\"\""))).join(",");
    let scratch = Scratch::with("t.csv", table(&header, 3000, row)).tables();
    scratch.run("learn t.csv -o t.run");
    scratch
}

#[test]
fn exported_networks_read_back_with_the_same_tables() {
    let scratch = awkward();
    let run = manydags::Run::read(scratch.path("t.run")).unwrap();
    let best = run.posterior.window(&Default::default()).unwrap().models[0].network().unwrap();
    assert_eq!(best.table(HOSTILE[2]).unwrap().0.len(), 2);
    let joint = |network: &Network| {
        let names: Vec<String> = network.variables().iter().map(|variable| format!("`{}`", variable.name)).collect();
        network
            .ensemble()
            .query(&format!("P({})", names.join(", ")), &Default::default())
            .unwrap()
            .iter()
            .map(|answer| answer.median)
            .collect::<Vec<_>>()
    };
    for file in ["n.bif", "n.xmlbif"] {
        let notices = String::from_utf8(scratch.output(&format!("export t.run -o {file}")).stderr).unwrap();
        assert_eq!(
            notices.contains("'M. Work & rest' to 'M_Work_rest'") && notices.contains("'a b' to 'a_b_2'"),
            file == "n.bif"
        );
        let found = joint(&Network::read(scratch.path(file)).unwrap());
        assert!(found.len() == 24 && found.iter().zip(joint(&best)).all(|(a, b)| (a - b).abs() < 1e-12), "{file}");
    }
}

#[test]
fn hostile_labels_stay_text() {
    let scratch = awkward();
    for format in ["xmlbif", "xdsl", "svg", "graphml", "svg --averaged"] {
        let text = scratch.run(&format!("export t.run --to {format}"));
        assert!(
            roxmltree::Document::parse(&text).unwrap().descendants().all(|node| !node.has_tag_name("script")),
            "{format}"
        );
    }
    assert!(scratch.run("export t.run --to dot").contains(r#"label="<script>alert(\"x\")</script>"];"#));
    assert!(!scratch.run("export t.run --to mermaid --averaged").contains('<'));
    assert_eq!(scratch.run("export t.run --to bnlearn").matches('[').count(), 4);
    assert!(
        scratch.run("show t.run --format latex").contains(r"M. Work \& rest")
            && scratch.run("show t.run --format markdown").contains(r"\<script\>")
    );
    let page = scratch.run("report t.run --query 'P(table=a b)'");
    assert!(page.matches("<script").count() == 1 && page.contains("&lt;script&gt;") && !page.contains("></text></td>"));
}

#[test]
fn chosen_directions_are_named_and_the_average_has_no_tables() {
    let scratch = Scratch::new().tables();
    scratch.run("learn data/coronary.csv -o c.run");
    assert_eq!(
        String::from_utf8(scratch.output("export c.run --model 2 -o m.net").stderr).unwrap().matches("->").count(),
        3
    );
    let average = scratch.run("export c.run --averaged --threshold 0.8 --to dot");
    assert_eq!((average.matches("dir=none").count(), average.matches("dir=forward").count()), (3, 0));
    scratch.refuses("export c.run --averaged -o a.bif", &["no tables"]);
    scratch.refuses("export c.run -o a.png", &[".xdsl", "--to"]);
}

#[test]
fn a_known_network_can_be_scored_and_compared() {
    let scratch = Scratch::with("wet.bif", WET).tables();
    scratch.run("simulate wet.bif --rows 5000 -o wet.csv");
    assert_eq!(
        scratch.json("score wet.csv --dag wet.bif"),
        scratch.json("score wet.csv --dag 'rain->sprinkler->wet, rain->wet'")
    );
    scratch.run("learn wet.csv --forbid rain--sprinkler -o w.run");
    // The known triangle is undirected, and the model is a collider or a chain on two of its links.
    let found = scratch.json("show w.run --compare wet.bif");
    let directed = list(&found["models"][0]["directed"]).len();
    assert_eq!(
        (&found["comparison"]["shd"], number(&found["comparison"]["link_precision"])),
        (&(1 + directed).into(), 1.0)
    );
    assert_near(&found["comparison"]["link_recall"], 2.0 / 3.0, 1e-12);
}

#[test]
fn every_command_has_an_example_and_completions() {
    let (scratch, completions) = (Scratch::new().tables(), Scratch::new().tables().run("completions bash"));
    let help = scratch.run("--help");
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    for command in commands.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help") {
        assert!(
            scratch.run(&format!("{command} --help")).contains(&format!("  manydags {command} "))
                && completions.contains(command),
            "{command}"
        );
    }
}

#[test]
fn in_xdsl_and_net_the_last_parent_changes_fastest() {
    let scratch = Scratch::with(
        "t.csv",
        "a,b,y,n\np,p,no,1\np,p,yes,7\np,q,no,3\np,q,yes,3\nq,p,no,5\nq,p,yes,1\nq,q,no,13\nq,q,yes,1\n",
    )
    .tables();
    scratch.run("learn t.csv --count-column n --score k2 --require 'a->y, b->y' -o t.run");
    assert!(
        scratch
            .prose("export t.run --to xdsl")
            .contains("<parents>a b</parents> <probabilities>0.2 0.8 0.5 0.5 0.75 0.25 0.875 0.125<")
    );
    assert!(
        scratch
            .prose("export t.run --to net")
            .contains("( y | a b ) { data = (((0.2 0.8)(0.5 0.5))((0.75 0.25)(0.875 0.125))) ;")
    );
}

#[test]
fn a_page_names_no_folder_and_repeats_its_queries() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("my secret")).unwrap();
    scratch.write("my secret/t.csv", text("data/coronary.csv"));
    scratch.write("my secret/s.toml", "require = 'smoking->pressure'");
    scratch.run("learn 'my secret/t.csv' --study 'my secret/s.toml' --top 3 -o r");
    let page = scratch.run("report r --query 'P(smoking=yes) / P(smoking=no)' --top 4");
    assert!(!page.contains("secret") && page.contains("The analyst required 1 link"));
    assert!(page.contains("learn 't.csv' --study 's.toml' --top 4 --query 'P(smoking=yes) / P(smoking=no)' --report"));
}

#[test]
fn a_misfit_heads_the_page() {
    let scratch = Scratch::new();
    scratch.run("assess data/coronary.csv --naive-bayes family_history --report p.html");
    assert!(scratch.read("p.html").split("<p").nth(1).unwrap().contains("THE MODEL FITS BADLY"));
}
