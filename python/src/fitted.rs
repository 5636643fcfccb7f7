//! A run or a fixed network, and what is asked of one.

use std::path::PathBuf;
use std::sync::Arc;

use manydags::{
    Answers, Error, ExportFormat, Format, ImputeOptions, Network, PredictOptions, Predictor, QueryOptions, Result,
    Results, Run, Saved, Study, TableOptions, View,
};
use pyo3::prelude::*;

use crate::frames::{Rows, Stream};
use crate::job::{Job, raised};
use crate::keywords::Keywords;
use crate::tables::{ReadTable, both};

#[pyclass(frozen)]
pub struct Fitted(pub Arc<Saved>);

#[pyclass(frozen)]
pub struct FittedPredictor(Arc<(Predictor, TableOptions, Option<usize>)>);

impl From<Run> for Fitted {
    fn from(run: Run) -> Self {
        Self(Saved::Run(run.into()).into())
    }
}

pub fn run_of(saved: &Saved) -> Result<&Run> {
    match saved {
        Saved::Run(run) => Ok(run),
        Saved::Network(_) => Err(Error::settings("this needs a learned run, and not a fixed network".into())),
    }
}

impl Fitted {
    fn ask<T: Send + 'static>(
        &self,
        py: Python,
        keywords: &Keywords,
        work: impl FnOnce(&Saved, Study, View) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let (saved, study, view) = (self.0.clone(), keywords.0.clone(), keywords.view());
        keywords.job(None).run(py, move |_| work(&saved, study, view))
    }
}

#[pymethods]
impl Fitted {
    #[new]
    fn new(py: Python, text: String) -> PyResult<Self> {
        Job::default().run(py, move |_| Run::from_text(&text).map(Self::from))
    }

    #[staticmethod]
    fn read(py: Python, path: PathBuf) -> PyResult<Self> {
        Job::default().run(py, move |_| Ok(Self(Saved::read(path)?.into())))
    }

    fn text(&self, py: Python) -> PyResult<String> {
        py.detach(|| run_of(&self.0)?.to_text()).map_err(raised)
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| run_of(&self.0)?.save(path)).map_err(raised)
    }

    fn is_run(&self) -> bool {
        run_of(&self.0).is_ok()
    }

    fn warning(&self) -> Option<String> {
        run_of(&self.0).ok()?.posterior.warning()
    }

    fn results(&self, py: Python, keywords: &Keywords, compare: Option<PathBuf>) -> PyResult<(String, String)> {
        self.ask(py, keywords, move |saved, study, view| {
            let (run, compare) = (run_of(saved)?, compare.map(Network::read).transpose()?);
            let results = Results::new(run, &View { compare, top: view.top.or(Some(10)), ..view })?;
            Ok((results.to_format(Format::Json), results.to_format(study.format.unwrap_or_default())))
        })
    }

    fn page(&self, py: Python, keywords: &Keywords) -> PyResult<String> {
        self.ask(py, keywords, |saved, _, view| {
            Results::new(run_of(saved)?, &View { top: view.top.or(Some(10)), ..view })?.to_html()
        })
    }

    #[allow(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn query(
        &self,
        py: Python,
        text: String,
        is_outcome: bool,
        above: Option<f64>,
        scale: f64,
        seed: Option<u64>,
        keywords: &Keywords,
    ) -> PyResult<(String, String)> {
        self.ask(py, keywords, move |saved, _, view| {
            let ask = if is_outcome { Answers::effects_on } else { Answers::new };
            let answers =
                ask(saved, &text, &view.selection, &QueryOptions { above, scale, ..QueryOptions::default() }, seed)?;
            Ok(both(|format| answers.to_format(format)))
        })
    }

    fn node(&self, py: Python, name: String, keywords: &Keywords) -> PyResult<(String, String)> {
        self.ask(py, keywords, move |saved, _, view| {
            saved.ensemble(&view.selection)?.node(&name).map(|node| both(|format| node.to_format(format)))
        })
    }

    fn predictor(
        &self,
        py: Python,
        targets: Vec<String>,
        intervals: bool,
        networks: Option<usize>,
        keywords: &Keywords,
    ) -> PyResult<FittedPredictor> {
        self.ask(py, keywords, move |saved, study, view| {
            let predictor =
                saved.ensemble(&view.selection)?.predictor(&targets, &PredictOptions { intervals, networks })?;
            let usual = run_of(saved).map(|run| run.table_options().usual).unwrap_or_default();
            Ok(FittedPredictor((predictor, TableOptions { usual, ..study.table }, study.threads).into()))
        })
    }

    fn read_rows(&self, py: Python, rows: Rows, unknown_as_missing: bool, keywords: &Keywords) -> PyResult<ReadTable> {
        self.ask(py, keywords, move |saved, study, _| {
            let table = match rows {
                Rows::Files(paths) => run_of(saved)?.read_rows(&paths, &study.table, unknown_as_missing),
                Rows::Frame(frame) => run_of(saved)?.frame_rows(&frame, &study.table, unknown_as_missing),
            };
            Ok(ReadTable { table: table?.into(), study })
        })
    }

    fn impute(&self, py: Python, rows: &ReadTable, probabilities: bool, draws: Option<usize>) -> PyResult<Stream> {
        let table = rows.table.clone();
        self.ask(py, &Keywords(rows.study.clone()), move |saved, study, view| {
            let options = ImputeOptions { probabilities, draws, seconds: study.settings.seconds };
            Ok(Stream(manydags::impute(&table, &saved.ensemble(&view.selection)?, &options)?.0))
        })
    }

    fn simulate(&self, py: Python, rows: usize, keywords: &Keywords) -> PyResult<Stream> {
        self.ask(py, keywords, move |saved, study, view| {
            saved.ensemble(&view.selection)?.with_seed(study.settings.seed).simulate_frame(rows).map(Stream)
        })
    }

    fn update(
        &self,
        py: Python,
        new: Rows,
        earlier: Option<Rows>,
        unknown_as_missing: bool,
        keywords: &Keywords,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let (saved, options) = (self.0.clone(), keywords.0.table.clone());
        keywords.job(progress).run(py, move |watch| {
            let run = run_of(&saved)?;
            let options = TableOptions { usual: run.table_options().usual, ..options };
            let updated = match (new, earlier) {
                (Rows::Frame(new), None) => run.update_frame(&new, None, &options, unknown_as_missing, watch),
                (Rows::Frame(new), Some(Rows::Frame(old))) => {
                    run.update_frame(&new, Some(&old), &options, unknown_as_missing, watch)
                }
                (Rows::Files(new), None) => run.update(&new, &[], &options, unknown_as_missing, watch),
                (Rows::Files(new), Some(Rows::Files(old))) => {
                    run.update(&new, &old, &options, unknown_as_missing, watch)
                }
                _ => Err(Error::settings("the new rows and `earlier` must both be frames, or both be files".into())),
            };
            updated.map(Self::from)
        })
    }

    /// The text and any notes. With a `threshold` it is of the averaged graph.
    fn export(
        &self,
        py: Python,
        file: PathBuf,
        model: String,
        threshold: Option<f64>,
    ) -> PyResult<(String, Vec<String>)> {
        let saved = self.0.clone();
        Job::default().run(py, move |_| {
            let (posterior, format) = (&run_of(&saved)?.posterior, ExportFormat::of_path(&file)?);
            let exported = threshold.map_or_else(
                || posterior.model(&model)?.export(format),
                |least| posterior.export_average(format, least),
            )?;
            Ok((exported.text, exported.notes))
        })
    }
}

#[pymethods]
impl FittedPredictor {
    fn predict(&self, py: Python, rows: Rows, unknown_as_missing: bool) -> PyResult<Stream> {
        let parts = self.0.clone();
        Job { threads: parts.2, progress: None }.run(py, move |_| {
            let predicted = match rows {
                Rows::Files(paths) => parts.0.predict_files(&paths, &parts.1, unknown_as_missing),
                Rows::Frame(frame) => parts.0.predict_frame(&frame, &parts.1, unknown_as_missing),
            };
            Ok(Stream(predicted?.0))
        })
    }
}

#[pyfunction]
pub fn merge(py: Python, runs: Vec<PyRef<Fitted>>) -> PyResult<Fitted> {
    let saved = Vec::from_iter(runs.iter().map(|run| run.0.clone()));
    Job::default().run(py, move |_| {
        Run::merged(&saved.iter().map(|own| run_of(own)).collect::<Result<Vec<_>>>()?).map(Fitted::from)
    })
}
