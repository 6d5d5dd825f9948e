//! `scalesim merge`.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::options::Showing;
use super::{Failure, console};
use crate::report::folder::Folder;
use crate::report::journal::Journal;
use crate::report::sweep::Swept;

/// Join the shards of a sweep
#[derive(Args)]
#[command(after_help = "Example:\n  scalesim merge outputs/sweep-evening")]
pub(super) struct Merge {
    /// The --out that every shard was given
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    showing: Showing,
}

impl Merge {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let shards = Journal::shards(&self.folder)?;
        conclude(&shards, &Folder::create(self.folder)?, &self.showing)?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn conclude(journals: &[Journal], folder: &Folder, showing: &Showing) -> io::Result<()> {
    let swept = Swept::assemble(journals, folder, showing.wants_json())?;
    console::warn(swept.remarks());
    showing.show(folder, &swept.document(false), || swept.page())
}
