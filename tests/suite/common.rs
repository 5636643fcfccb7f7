//! Running the command in a scratch folder, and made-up tables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use serde_json::Value;

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn random(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// Splits a command line at spaces outside single quotes.
fn words(line: &str) -> Vec<String> {
    let split = |(index, part): (usize, &str)| {
        if index % 2 == 1 { vec![part.to_owned()] } else { part.split_whitespace().map(str::to_owned).collect() }
    };
    let locate = |word: String| {
        if word.starts_with("data/") || word.starts_with("tests/") {
            project(&word).display().to_string()
        } else {
            word
        }
    };
    line.split('\'').enumerate().flat_map(split).map(locate).collect()
}

pub struct Scratch {
    folder: tempfile::TempDir,
    has_tables: bool,
}

/// The default settings, but for tables alone.
pub fn tables() -> manydags::Settings {
    manydags::Settings { score: manydags::Score::Bdeu, ..Default::default() }
}

impl Scratch {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), has_tables: false }
    }

    /// Its commands use `--score bdeu` unless they or their studies name a score.
    pub fn tables(self) -> Self {
        Self { has_tables: true, ..self }
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let scratch = Self::new();
        scratch.write(name, content);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_manydags"));
        let words = words(line);
        let names_score = |word: &String| {
            word == "--score"
                || (word.ends_with(".toml")
                    && std::fs::read_to_string(self.path(word)).is_ok_and(|study| study.contains("score")))
        };
        command.current_dir(self.folder.path()).args(&words);
        if self.has_tables
            && ["learn", "score", "assess", "impute"].contains(&words[0].as_str())
            && !words.iter().any(names_score)
        {
            command.args(["--score", "bdeu"]);
        }
        command
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    pub fn run(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The output with its line breaks and padding removed.
    pub fn prose(&self, line: &str) -> String {
        self.run(line).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// What a command that succeeds says on standard error.
    pub fn notices(&self, line: &str) -> String {
        let output = self.output(line);
        let notices = String::from_utf8_lossy(&output.stderr).into_owned();
        assert!(output.status.success(), "{line}: {notices}");
        notices
    }

    /// Runs a shell script, in which `manydags` is the command.
    pub fn shell(&self, script: &str) -> Output {
        let script = format!("manydags() {{ '{}' \"$@\"; }}; {script}", env!("CARGO_BIN_EXE_manydags"));
        Command::new("sh").current_dir(self.folder.path()).args(["-c", &script]).output().unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --format json"))).unwrap()
    }

    /// The command must fail, without a panic, and say all these things.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let output = self.output(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && parts.iter().all(|part| message.contains(part)),
            "{line}: {message}"
        );
    }
}

pub fn text(path: &str) -> String {
    std::fs::read_to_string(project(path)).unwrap()
}

pub fn expected(name: &str) -> Value {
    serde_json::from_str(&text(&format!("tests/data/{name}.json"))).unwrap()
}

/// The `learn` command for a table with a reference answer, with that answer's settings.
pub fn learn_like(name: &str) -> String {
    let settings = &expected(name)["settings"];
    let table = match name {
        _ if name.starts_with("coronary") => "data/coronary.csv".into(),
        _ if name.starts_with("gaps") => format!("tests/data/{name}.csv"),
        _ => format!("tests/data/{name}.csv.gz"),
    };
    let limits = settings["max_parents"]
        .as_u64()
        .map(|most| format!("--max-parents {most} --max-cells none"))
        .unwrap_or_default();
    format!(
        "learn {table} --score {} --graph-prior {} {limits}",
        settings["score"].as_str().unwrap(),
        settings["graph_prior"].as_str().unwrap()
    )
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[track_caller]
pub fn assert_near(found: &Value, wanted: f64, tolerance: f64) {
    assert!((number(found) - wanted).abs() <= tolerance, "{found} is not within {tolerance} of {wanted}");
}

/// Arc probabilities by `a->b`, from a run or from a reference answer.
pub fn arcs(json: &Value) -> BTreeMap<String, f64> {
    let of_run = |arc: &Value| {
        (format!("{}->{}", arc["from"].as_str().unwrap(), arc["to"].as_str().unwrap()), number(&arc["probability"]))
    };
    match json["arcs"].as_object() {
        Some(reference) => reference.iter().map(|(arc, probability)| (arc.clone(), number(probability))).collect(),
        None => list(&json["arcs"]).iter().map(of_run).collect(),
    }
}

pub fn largest_gap(a: &Value, b: &Value) -> f64 {
    let (a, b) = (arcs(a), arcs(b));
    a.keys()
        .chain(b.keys())
        .map(|arc| (a.get(arc).unwrap_or(&0.0) - b.get(arc).unwrap_or(&0.0)).abs())
        .fold(0.0, f64::max)
}

/// A CSV table whose rows come from a function of a seeded random stream.
pub fn table<T: ToString>(header: &str, rows: usize, row: impl FnMut(&mut ChaCha8Rng) -> Vec<T>) -> String {
    seeded_table(7, header, rows, row)
}

pub fn seeded_table<T: ToString>(
    seed: u64,
    header: &str,
    rows: usize,
    mut row: impl FnMut(&mut ChaCha8Rng) -> Vec<T>,
) -> String {
    let mut random = random(seed);
    let lines = (0..rows).map(|_| row(&mut random).iter().map(T::to_string).collect::<Vec<_>>().join(",") + "\n");
    format!("{header}\n{}", lines.collect::<String>())
}

pub fn numbered(columns: usize) -> String {
    (0..columns).map(|column| format!("x{column}")).collect::<Vec<_>>().join(",")
}

pub fn records(csv: &str) -> Vec<Vec<String>> {
    let reader = csv::ReaderBuilder::new().has_headers(false).from_reader(csv.as_bytes());
    reader.into_records().map(|record| record.unwrap().iter().map(str::to_owned).collect()).collect()
}

/// A network with asymmetric tables, whose rows and parents are out of order.
pub const WET: &str = "network wet { property author \"x; y\"; }
variable rain { type discrete [ 2 ] { no, yes }; }
variable sprinkler { type discrete [ 3 ] { off, low, high }; } // a comment
variable wet { type discrete [ 2 ] { no, yes }; }
probability ( rain ) { table 0.79992, 0.19998; }
probability ( sprinkler | rain ) { table 0.5, 0.9, 0.3, 0.1, 0.2, 0.0; }
probability ( wet | sprinkler, rain ) {
  (high, no) 0.1, 0.9; (off, yes) 0.2, 0.8; (off, no) 1.0, 0.0; (low, no) 0.5, 0.5; default 0.05, 0.95;
}";
