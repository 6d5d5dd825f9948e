//! The command line. Results go to stdout and all else to stderr.

mod check;
mod console;
mod init;
mod inputs;
mod inspect;
mod merge;
mod options;
mod replay;
mod run;
mod support;
mod sweep;
mod tune;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::input::error::Error;
use crate::report::{self, review::Provenance};

/// A discrete-event simulator for autoscaling policies.
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  scalesim init examples
  scalesim run examples/scenarios/flapping.toml
  scalesim init scaling --load traffic.csv --values per-second --policy hpa.yaml

Exit codes: 0 done, 1 a requirement failed, 2 bad input or usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Run(run::Run),
    Sweep(sweep::Sweep),
    Merge(merge::Merge),
    Tune(tune::Tune),
    Check(check::Check),
    Replay(replay::Replay),
    Inspect(inspect::Inspect),
    Schema(support::Schema),
    Completions(support::Completions),
}

/// Why a command could not do its job.
enum Failure {
    Input(Error),
    Output(io::Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Input(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// This process's own, less any `--shard`, which changes no result.
fn provenance() -> Provenance {
    let mut arguments: Vec<_> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    if let Some(flag) = arguments.iter().position(|argument| argument.starts_with("--shard")) {
        arguments.drain(flag..arguments.len().min(flag + if arguments[flag] == "--shard" { 2 } else { 1 }));
    }
    Provenance { version: env!("CARGO_PKG_VERSION").into(), command: report::command(arguments) }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    // Without a handler an interrupt still leaves no file half-written under its own name, only drafts.
    _ = ctrlc::set_handler(|| report::folder::discard_drafts_and_exit(130));
    let done = match Arguments::parse().command {
        Command::Init(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Sweep(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Tune(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Schema(command) => command.execute(),
        Command::Completions(command) => command.execute(),
    };
    done.unwrap_or_else(|failure| {
        console::say(match failure {
            Failure::Input(error) => error,
            Failure::Output(error) => {
                Error::new(error.to_string()).remedy("make room, or write elsewhere with `--out`")
            }
        });
        ExitCode::from(2)
    })
}
