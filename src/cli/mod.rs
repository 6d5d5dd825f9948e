//! The command line. Results go to stdout and all else to stderr.

mod console;
mod inputs;
mod inspect;
mod options;
mod replay;
mod run;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::input::error::Error;

/// A discrete-event simulator for autoscaling policies.
#[derive(Parser)]
#[command(version, after_help = "Exit codes: 0 done, 1 a requirement failed, 2 bad input or usage.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Replay(replay::Replay),
    Inspect(inspect::Inspect),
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

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let done = match Arguments::parse().command {
        Command::Run(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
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
