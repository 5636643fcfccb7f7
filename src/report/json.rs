//! The JSON that scripts read. Every field is named here, so that no change to the library's types can alter it.

use serde_json::{Map, Value, json};

use super::answers::Answers;
use super::compare::Comparison;
use super::page::Json;
use super::results::Results;
use crate::answers::{Answer, Assessment, Coefficient, FoldScore, Misfit, NodeSummary, Outlier, Sensitivity, Shift};
use crate::data::{Column, Description, Kind, Variable};
use crate::posterior::{ArcProbability, Average, Convergence, DagScore, FamilyScore, Model, Stop};
use crate::spec::Method;

/// Less probable arcs are left out.
const LEAST_ARC: f64 = 1e-8;

/// The object without those of the `optional` fields that have nothing to say.
fn sparing(mut object: Value, optional: &[&str]) -> Value {
    let is_idle = |value: &Value| value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty);
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|key, value| !(is_idle(value) && optional.contains(&key.as_str()))));
    object
}

fn answer(answer: &Answer) -> Value {
    let mut object = json!({
        "name": answer.name,
        "mode": answer.mode,
        "median": answer.median,
        "mean": answer.mean,
        "error": answer.error,
        "sd": answer.sd,
        "lower": answer.lower,
        "upper": answer.upper,
        "above": answer.above,
        "no_effect": answer.no_effect,
        "variance_within": answer.variance_within,
        "variance_between": answer.variance_between,
        "inference_error": answer.inference_error,
    });
    if let Some(standing) = answer.standing {
        object["rank"] = json!(standing.rank);
        object["rank_lower"] = json!(standing.rank_lower);
        object["rank_upper"] = json!(standing.rank_upper);
        object["rows"] = json!(standing.rows);
        object["raw"] = json!(standing.raw);
    }
    if answer.no_effect.is_some() {
        object["if_effect"] = json!(
            answer
                .if_effect
                .map(|own| json!({ "median": own.median, "mean": own.mean, "lower": own.lower, "upper": own.upper }))
        );
    }
    if !answer.strata.is_empty() {
        object["strata"] = answer.strata.iter().cloned().collect();
    }
    object["causal"] = json!(answer.causal);
    sparing(object, &["above", "no_effect", "inference_error"])
}

fn by_name<'a>(answers: impl Iterator<Item = &'a Answer>) -> Map<String, Value> {
    answers.map(|own| (own.name.clone(), answer(own))).collect()
}

impl Json for Answers {
    fn json(&self) -> Value {
        let mut object = match self.answers.as_slice() {
            [only] => answer(only),
            table => json!({ "table": table.iter().map(answer).collect::<Value>() }),
        };
        object["notes"] = json!(self.notes);
        object
    }
}

fn variable(Variable { name, kind, whole, exposure, states, cuts, missing, latent, .. }: &Variable) -> Value {
    let object = json!({ "name": name, "kind": <&str>::from(kind), "whole": whole, "exposure": exposure, "states": states, "cuts": cuts, "missing": missing, "latent": latent });
    sparing(object, &["whole", "exposure", "cuts", "missing", "latent"])
}

fn convergence(convergence: &Convergence) -> Value {
    json!({
        "converged": convergence.converged,
        "stop": match convergence.stop {
            Stop::Done => "done",
            Stop::Budget => "budget",
            Stop::Time => "time",
            Stop::Interrupted => "interrupted",
        },
        "by_model": convergence.by_model,
        "largest_error": convergence.largest_error,
        "tolerance": convergence.tolerance,
        "r_hat": convergence.r_hat,
        "sweeps": convergence.sweeps,
        "effective_sample": convergence.effective_sample,
    })
}

fn comparison(&Comparison { shd, precision, recall, link_precision, link_recall }: &Comparison) -> Value {
    json!({
        "shd": shd,
        "precision": precision,
        "recall": recall,
        "link_precision": link_precision,
        "link_recall": link_recall,
    })
}

impl Json for Results {
    fn json(&self) -> Value {
        let posterior = &self.run.posterior;
        let model = |(index, model): (usize, &Model)| {
            let dags = model.dag_count();
            json!({
                "name": model.name(),
                "probability": model.probability(),
                "error": model.error(),
                "window_weight": self.window_weight(model).filter(|_| posterior.method != Method::Best),
                "dags": if dags < 9e15 { json!(dags as u64) } else { json!(dags) },
                "log_marginal_likelihood": model.log_marginal_likelihood(),
                "directed": model.directed(),
                "undirected": model.undirected(),
                "dag": model.arcs(),
                "quantities": by_name(self.quantities.iter().filter_map(|quantity| quantity.by_model[index].as_ref())),
            })
        };
        let arc = |ArcProbability { from, to, probability, error }| json!({ "from": from, "to": to, "probability": probability, "error": error });
        let crude = posterior
            .crude
            .iter()
            .map(|own| (own.name.clone(), json!({ "estimate": own.estimate, "lower": own.lower, "upper": own.upper })));
        let object = json!({
            "rows": posterior.rows,
            "effective_rows": posterior.collection.effective_rows,
            "missing_cells": posterior.missing_cells,
            "variables": posterior.variables().into_iter().map(variable).collect::<Value>(),
            "method": match posterior.method {
                Method::Auto => "auto",
                Method::Exact => "exact",
                Method::Mcmc => "mcmc",
                Method::Best => "best",
            },
            "converged": posterior.convergence.converged,
            "convergence": convergence(&posterior.convergence),
            "log_normalising_constant": posterior.log_normaliser,
            "window_mass": self.window.mass,
            "window_cut_short": self.window.cut_short,
            "models": self.models().iter().enumerate().map(model).collect::<Value>(),
            "arcs": posterior.arcs().into_iter().filter(|arc| arc.probability >= LEAST_ARC).map(arc).collect::<Value>(),
            "quantities": by_name(self.quantities.iter().map(|quantity| &quantity.average)),
            "crude": (!posterior.crude.is_empty()).then(|| crude.collect::<Map<_, _>>()),
            "sensitivity": posterior.population.as_ref().map(|own| own.by_ess.iter().map(|(ess, shares)| json!({ "ess": ess, "population": answer(&own.answer(shares, &Default::default())) })).collect::<Value>()),
            "comparison": self.comparison.as_ref().map(comparison),
            "notes": self.notes,
        });
        sparing(object, &["effective_rows", "crude", "sensitivity"])
    }
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Category => "category",
        Kind::Ordinal => "ordinal",
        Kind::Measurement => "measurement",
        Kind::Events | Kind::Count => "count",
        Kind::Exposure => "exposure",
        Kind::Weight => "weight",
        Kind::Intervened => "intervened",
        Kind::Identifier => "identifier",
        Kind::Text => "text",
        Kind::Date => "date",
        Kind::Constant => "constant",
        Kind::Empty => "empty",
        Kind::Latent => "latent",
        Kind::Dropped => "dropped",
    }
}

impl Json for NodeSummary {
    fn json(&self) -> Value {
        let coefficient = |Coefficient { term, scale, inclusion, median, lower, upper }: &Coefficient| json!({ "term": term, "scale": scale, "inclusion": inclusion, "median": median, "lower": lower, "upper": upper });
        json!({
            "name": self.name,
            "forms": self.forms.iter().map(|(form, share)| json!({ "form": form, "probability": share })).collect::<Value>(),
            "coefficients": self.coefficients.iter().map(coefficient).collect::<Value>(),
        })
    }
}

impl Json for Description {
    fn json(&self) -> Value {
        let column = |Column { name, kind, used, whole, states, distinct, range, reason, missing }: &Column| json!({ "name": name, "kind": kind_name(*kind), "used": used, "whole": whole, "states": states, "distinct": distinct, "range": range, "reason": reason, "missing": missing });
        let variables = self.columns.iter().filter(|column| column.used);
        json!({
            "files": self.files,
            "rows": self.rows,
            "missing_cells": self.missing_cells,
            "columns": self.columns.iter().map(column).collect::<Value>(),
            "notes": self.notes,
            "variables": variables.map(|column| json!({ "name": column.name, "kind": kind_name(column.kind), "states": column.states })).collect::<Value>(),
        })
    }
}

impl Json for DagScore {
    fn json(&self) -> Value {
        let family = |family: &FamilyScore| {
            json!({
                "variable": family.variable,
                "parents": family.parents,
                "log_marginal_likelihood": family.log_marginal_likelihood,
                "log_variational_bound": family.log_variational_bound,
                "log_prior": family.log_prior,
            })
        };
        json!({
            "log_marginal_likelihood": self.log_marginal_likelihood,
            "error": self.error,
            "converged": self.converged,
            "log_prior": self.log_prior,
            "families": self.families.iter().map(family).collect::<Value>(),
        })
    }
}

fn fold_score(score: &FoldScore) -> Value {
    let bins = score
        .calibration
        .iter()
        .map(|bin| json!({ "count": bin.count, "predicted": bin.predicted, "observed": bin.observed }));
    json!({
        "average": match score.average {
            Average::Posterior => "posterior",
            Average::Window => "window",
            Average::Best => "best",
        },
        "log_score": score.log_score,
        "accuracy": score.accuracy,
        "log_loss": score.log_loss,
        "calibration_error": score.calibration_error,
        "calibration": bins.collect::<Value>(),
        "unconverged_folds": score.unconverged_folds,
    })
}

fn sensitivity(found: &Sensitivity) -> Value {
    let shifts = |shifts: &[Shift]| {
        shifts.iter().map(|shift| json!({ "name": shift.name, "values": shift.values })).collect::<Value>()
    };
    json!({
        "ess": found.ess,
        "converged": found.converged,
        "arc_count": found.arc_count,
        "arcs": shifts(&found.arcs),
        "quantities": shifts(&found.quantities),
    })
}

impl Json for Assessment {
    fn json(&self) -> Value {
        let outlier = |row: &Outlier| {
            json!({
                "lines": row.lines,
                "log_probability": row.log_probability,
                "variable": row.variable,
                "state": row.state,
                "probability": row.probability,
                "expected": row.expected,
            })
        };
        let misfit = |Misfit { pair, z, cell, observed, expected }: &Misfit| json!({ "pair": pair, "z": z, "cell": cell, "observed": observed, "expected": expected });
        json!({
            "leave_one_out": self.leave_one_out,
            "leave_one_out_by_model": self.leave_one_out_by_model,
            "cross_validation": self.cross_validation.iter().map(fold_score).collect::<Value>(),
            "outliers": self.outliers.iter().map(outlier).collect::<Value>(),
            "fit": {
                "pairs": self.fit.pairs,
                "rows": self.fit.rows,
                "replicates": self.fit.replicates,
                "misfits": self.fit.misfits.iter().map(misfit).collect::<Value>(),
            },
            "sensitivity": self.sensitivity.as_ref().map(sensitivity),
        })
    }
}
