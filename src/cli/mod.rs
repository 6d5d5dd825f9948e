//! The command line. Results go to stdout and all else to stderr.

mod against;
mod backtest;
mod calibrate;
mod check;
mod completions;
mod console;
mod deliver;
mod event_flags;
mod export_flags;
mod failure;
mod help;
mod init;
mod inputs;
mod inspect;
mod merge;
mod options;
mod pull;
mod replay;
mod review;
mod run;
mod schema;
mod serve;
mod slo_flags;
mod stress;
mod sweep;
mod tune;

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::error::Error;
use crate::report;
use failure::Failure;

/// Simulates an autoscaling policy on your traffic: does it meet your SLO, and what does it cost?
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit codes: 0 done, 1 a requirement failed, 2 bad input or usage.

Examples:
  scalesim serve
  scalesim init examples
  scalesim run examples/scenarios/flapping.toml
  scalesim pull --prometheus http://localhost:9090 --namespace shop --last 7d --out shop
  scalesim calibrate shop/web/history.csv -p hpa.yaml --availability 99.9% --out web
  scalesim tune web/scenario.toml"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Pull(pull::Pull),
    Calibrate(calibrate::Calibrate),
    Backtest(backtest::Backtest),
    Run(run::Run),
    Stress(stress::Stress),
    Review(review::Review),
    Serve(serve::Serve),
    Sweep(sweep::Sweep),
    Merge(merge::Merge),
    Tune(tune::Tune),
    Check(check::Check),
    Replay(replay::Replay),
    Inspect(inspect::Inspect),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    main_with(std::env::args_os().skip(1).collect())
}

/// Runs a command line, given without the program's name. Call it only once: it sets the process's interrupt handler and
/// global thread pool, and may exit the process.
pub fn main_with(arguments: Vec<OsString>) -> ExitCode {
    let arguments = options::ARGUMENTS.get_or_init(|| arguments).iter().cloned();
    // If the handler cannot be set, an interrupt leaves temporary drafts behind, but no half-written result file.
    _ = ctrlc::set_handler(|| report::folder::discard_drafts_and_exit(130));
    let matches =
        help::grouped(Arguments::command()).get_matches_from(["scalesim".into()].into_iter().chain(arguments));
    let done = match Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command {
        Command::Init(command) => command.execute(),
        Command::Pull(command) => command.execute(),
        Command::Calibrate(command) => command.execute(),
        Command::Backtest(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Stress(command) => command.execute(),
        Command::Review(command) => command.execute(),
        Command::Serve(command) => command.execute(),
        Command::Sweep(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Tune(command) => command.execute(),
        Command::Check(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Schema(command) => command.execute(),
        Command::Completions(command) => command.execute(Arguments::command()),
    };
    done.unwrap_or_else(|failure| {
        console::eprint_line(match failure {
            Failure::Input(error) => error,
            Failure::Output(error) if error.kind() == io::ErrorKind::Other => Error::new(error.to_string()),
            Failure::Output(error) => {
                Error::new(error.to_string()).remedy("free some disk space, or write to another folder")
            }
        });
        ExitCode::from(2)
    })
}
