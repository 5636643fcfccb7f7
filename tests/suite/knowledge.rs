use rand::RngExt;
use serde_json::json;

use crate::common::*;

const KNOWN: &str = "learn data/coronary.csv --require 'family_history->pressure' --forbid 'physical_work->smoking, lipoprotein--pressure' --tiers 'mental_work < lipoprotein'";

#[test]
fn every_method_obeys_what_is_known() {
    let exact = Scratch::new().tables().json(KNOWN);
    for method in ["exact", "mcmc", "best"] {
        let run = Scratch::new().tables().json(&format!("{KNOWN} --method {method}"));
        for [from, to] in [
            ["physical_work", "smoking"],
            ["lipoprotein", "pressure"],
            ["pressure", "lipoprotein"],
            ["lipoprotein", "mental_work"],
        ] {
            assert!(!arcs(&run).contains_key(&format!("{from}->{to}")));
            assert!(list(&run["models"]).iter().all(|model| !list(&model["dag"]).contains(&json!([from, to]))));
        }
        assert!(
            list(&run["models"])
                .iter()
                .all(|model| list(&model["directed"]).contains(&json!(["family_history", "pressure"])))
        );
        assert!(list(&run["models"][0]["directed"]).contains(&json!(["smoking", "physical_work"])));
        assert!(
            method == "best" || (arcs(&run)["family_history->pressure"] == 1.0 && largest_gap(&run, &exact) < 0.03)
        );
    }
}

#[test]
fn a_limit_on_parents_holds() {
    for method in ["exact", "mcmc", "best"] {
        let run = Scratch::new().tables().json(&format!("learn data/coronary.csv --max-parents 1 --method {method}"));
        for model in list(&run["models"]) {
            let children: std::collections::BTreeSet<_> =
                list(&model["dag"]).iter().map(|arc| arc[1].as_str()).collect();
            assert_eq!(children.len(), list(&model["dag"]).len());
        }
    }
}

#[test]
fn conflicts_and_mistyped_names_are_named() {
    let refuses =
        |flags: &str, parts| Scratch::new().tables().refuses(&format!("learn data/coronary.csv {flags}"), parts);
    refuses(
        "--require 'pressure->smoking' --tiers 'smoking < pressure'",
        &["'pressure->smoking' conflicts with --tiers"],
    );
    refuses("--require 'pressure->smoking->lipoprotein->pressure'", &["cycle", "smoking->lipoprotein"]);
    refuses("--require 'smoking->pressure' --forbid 'pressure--smoking'", &["conflicts with --forbid"]);
    refuses("--require 'smoking->pressure' --max-parents 0", &["--max-parents 0"]);
    refuses("--forbid 'smokng->pressure'", &["--forbid", "did you mean 'smoking'"]);
    refuses("--drop presure", &["coronary.csv", "--drop", "did you mean 'pressure'"]);
    refuses("--ess 0", &["--ess"]);
}

#[test]
fn a_huge_required_family_is_stored_sparsely_and_refused_by_name() {
    let scratch = Scratch::with(
        "t.csv",
        table("a,b,c,d,e,y", 400, |random| (0..6).map(|_| format!("s{}", random.random_range(0..20))).collect()),
    )
    .tables();
    scratch.run("learn t.csv --require 'a->y, b->y, c->y, d->y, e->y' -o t.run");
    assert!(scratch.read("t.run").len() < 200_000);
    scratch.refuses("query t.run 'P(y=s1)'", &["'y'", "64000000 cells"]);
}
