//! `manydags example`

use std::path::PathBuf;

use manydags::{Error, Result};

use super::files::{Files, write};

macro_rules! bundled {
    ($($file:literal),+) => { &[$(($file, include_str!(concat!("../../data/", $file)))),+] };
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// A simulated cohort of 2,000 people, for an adjusted effect
    Cohort,
    /// Risk factors in 1,841 car workers
    Coronary,
    /// The prevalence of Down's syndrome, with a latent variable and expert priors
    Downs,
    /// Death rates in twelve hospitals, pooled
    Hospitals,
    /// Births in Paris, 1745-70
    Laplace,
    /// Spina bifida cases on three lists, and how many they all missed
    SpinaBifida,
}

/// Write out a bundled table and its study, to have something to try
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags example downs")]
pub struct Example {
    name: Name,
    /// The folder to write to
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl Example {
    pub fn run(self) -> Result<()> {
        let (files, flags): (&[(&str, &str)], _) = match self.name {
            Name::Cohort => (bundled!("cohort.csv"), " --effect 'statin->event' --adjust age,sex,smoker,cholesterol"),
            Name::SpinaBifida => (bundled!("spina-bifida.csv", "spina-bifida.toml"), " --study spina-bifida.toml"),
            Name::Coronary => (bundled!("coronary.csv"), ""),
            Name::Downs => (bundled!("downs.csv", "downs.toml", "downs-search.toml"), " --study downs.toml"),
            Name::Hospitals => {
                (bundled!("hospitals.csv", "hospitals.toml"), " --study hospitals.toml --query 'P(died=yes)'")
            }
            Name::Laplace => (bundled!("laplace.csv"), " --count-column births --score k2 --query 'P(sex=female)'"),
        };
        let folder = self.output.unwrap_or_default();
        let differs = |name: &str, text: &str| std::fs::read(folder.join(name)).is_ok_and(|old| old != text.as_bytes());
        if let Some((name, _)) = files.iter().find(|(name, text)| differs(name, text)) {
            let cause = "exists and differs from the example; move it, or choose a folder with -o";
            return Err(Error::settings(format!("{} {cause}", folder.join(name).display())));
        }
        std::fs::create_dir_all(&folder).map_err(|source| Error::Io { path: folder.clone(), source })?;
        let outputs = Files::reading([]);
        for (name, text) in files {
            write(outputs.create(Some(&folder.join(name)))?, text)?;
        }
        let paths = Vec::from_iter(files.iter().map(|(name, _)| folder.join(name).display().to_string())).join(", ");
        let (table, _) = files[0];
        write(outputs.screen()?, &format!("Wrote {paths}. In that folder, try:\n  manydags learn {table}{flags}\n"))
    }
}
