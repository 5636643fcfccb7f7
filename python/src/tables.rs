//! A table that has been read, and what is done with one.

use std::path::PathBuf;
use std::sync::Arc;

use manydags::{
    AssessOptions, Format, Network, Results, Run, Study, Table, View, assess, learn_with, score_dag, score_network,
};
use pyo3::prelude::*;

use crate::fitted::{Fitted, run_of};
use crate::frames::Rows;
use crate::job::Job;
use crate::keywords::Keywords;

#[pyclass(frozen)]
pub struct ReadTable {
    pub table: Arc<Table>,
    pub study: Study,
}

/// A result as JSON and as text.
pub fn both(to_format: impl Fn(Format) -> String) -> (String, String) {
    (to_format(Format::Json), to_format(Format::Text))
}

impl ReadTable {
    fn parts(&self, progress: Option<Py<PyAny>>) -> (Arc<Table>, Study, Job) {
        (self.table.clone(), self.study.clone(), Job { threads: self.study.threads, progress })
    }
}

#[pymethods]
impl ReadTable {
    #[new]
    fn new(py: Python, rows: Rows, keywords: &Keywords) -> PyResult<Self> {
        let study = keywords.0.clone();
        keywords.job(None).run(py, move |_| {
            let table = match rows {
                Rows::Files(paths) => study.read_table(&paths),
                Rows::Frame(frame) => study.frame_table(&frame),
            };
            Ok(Self { table: table?.into(), study })
        })
    }

    fn describe(&self) -> (String, String) {
        both(|format| self.table.description().to_format(format))
    }

    fn study(&self) -> String {
        self.table.description().to_study(&self.study.table)
    }

    fn learn(&self, py: Python, is_for_imputing: bool, progress: Option<Py<PyAny>>) -> PyResult<Fitted> {
        let (table, study, job) = self.parts(progress);
        job.run(py, move |watch| {
            let settings = if is_for_imputing { study.settings.for_imputing() } else { study.settings };
            let posterior = learn_with(table.dataset(), &settings, watch).map_err(|error| table.explain(error))?;
            Ok(Run { command: None, table: Some(table.description().clone()), posterior }.into())
        })
    }

    fn score(&self, py: Python, arcs: String, network: Option<PathBuf>) -> PyResult<(String, String)> {
        let (table, study, job) = self.parts(None);
        job.run(py, move |_| {
            let score = match network {
                Some(path) => score_network(table.dataset(), &Network::read(path)?, &study.settings),
                None => score_dag(table.dataset(), &arcs, &study.settings),
            };
            score.map(|score| both(|format| score.to_format(format))).map_err(|error| table.explain(error))
        })
    }

    /// The checks, and their page if it is wanted.
    fn assess(
        &self,
        py: Python,
        fitted: &Fitted,
        folds: Option<usize>,
        target: Option<String>,
        has_page: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<((String, String), Option<String>)> {
        let ((table, study, job), saved) = (self.parts(progress), fitted.0.clone());
        job.run(py, move |watch| {
            let options =
                AssessOptions { folds, target, top: study.top.unwrap_or(10), seconds: study.settings.seconds };
            let run = run_of(&saved)?;
            let mut checks =
                assess(table.dataset(), &run.posterior, &options, watch).map_err(|error| table.explain(error))?;
            table.locate(&mut checks.outliers);
            let view = View { top: Some(options.top), ..View::default() };
            let page = has_page.then(|| checks.to_html(&Results::new(run, &view)?)).transpose()?;
            Ok((both(|format| checks.to_format(format)), page))
        })
    }
}
