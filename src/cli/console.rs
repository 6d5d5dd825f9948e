//! Standard output and standard error, either of which may be a pipe that has been closed.

use std::fmt::Display;
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::input::notes::Note;
use crate::report::printable;

/// Writes a result. A reader that has stopped listening has all that it wants.
pub(super) fn print(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(io::Error::new(error.kind(), format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn say(message: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{message}");
}

/// Says each fact and warning once.
pub(super) fn tell(notes: &[Note]) {
    for (index, note) in notes.iter().enumerate() {
        match note {
            Note::Default { .. } => {}
            _ if notes[..index].contains(note) => {}
            Note::Fact(fact) => say(printable(fact)),
            Note::Warning(warning) => say(format_args!("warning: {}", printable(warning))),
        }
    }
}

/// A bar that is hidden unless stderr is a terminal, and clears itself when dropped.
pub(super) struct Progress(ProgressBar);

impl Progress {
    const TICKS_PER_RUN: f64 = 1e9;

    pub fn new(runs: u64) -> Self {
        let style =
            ProgressStyle::with_template("{bar:40} {percent}%, {eta} left").unwrap_or(ProgressStyle::default_bar());
        let bar = ProgressBar::new((runs as f64 * Self::TICKS_PER_RUN) as u64);
        Self(bar.with_style(style).with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self, runs: f64) {
        self.0.inc((runs * Self::TICKS_PER_RUN) as u64);
    }
}
