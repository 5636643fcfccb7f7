//! `manydags completions`

use clap::CommandFactory;
use manydags::Result;

use super::files::{Files, write};

/// Print a script that completes commands and flags in your shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  manydags completions bash > ~/.local/share/bash-completion/completions/manydags")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::Command::command(), "manydags", &mut script);
        write(Files::reading([]).screen()?, &String::from_utf8_lossy(&script))
    }
}
