//! Flags that several commands share.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::console;
use crate::error::listed;
use crate::input::doc::dates::{DateOrder, parse_date_time};
use crate::input::doc::value::parse_number;
use crate::input::sources::InputPair;
use crate::input::suite::MAX_SEEDS;
use crate::report::document::{Detail, Document};
use crate::report::folder::{Folder, file_name};
use crate::report::run_report::Provenance;
use crate::report::{self, flags, html, printable};
use crate::sim::engine::Engine;
use crate::study::case::RunOptions;

/// The arguments of the command that is running.
pub(super) static ARGUMENTS: OnceLock<Vec<OsString>> = OnceLock::new();

/// How runs are made.
#[derive(Args)]
pub(super) struct RunFlags {
    /// The first seed. A seed fixes the random traffic of one run
    #[arg(long, value_name = "S", default_value_t = 1, value_parser = value_parser!(u64).range(..=u64::MAX - u64::from(u32::MAX)))]
    seed: u64,
    /// How many runs to make, each with the next seed [default: 10; 1 if nothing is random; for a calibrated scenario, 1
    /// for each plausible set of its figures]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MAX_SEEDS)))]
    seeds: Option<u32>,
    /// How traffic is modelled: `flow` uses rates and is fast, and `request` follows each request and is exact
    #[arg(long, default_value = "flow", value_parser = engines())]
    engine: Engine,
    #[command(flatten)]
    threads: Threads,
}

#[derive(Args, Default)]
pub(super) struct Threads {
    /// How many threads to use. The results are the same with any number [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

pub(super) fn engines() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(Engine::ALL.map(Engine::name)).try_map(|name| name.parse::<Engine>())
}

pub(super) fn parse_holdout(text: &str) -> Result<f64, &'static str> {
    parse_number(text).filter(|share| (0.0..=0.9).contains(share)).ok_or("give a share from 0 to 90%")
}

/// A calendar time, in UTC unless it has an offset. `None` if its day and month could be swapped.
pub(super) fn parse_timestamp(text: &str) -> Option<Timestamp> {
    parse_date_time(text, DateOrder::DayFirst).filter(|date| !date.order_matters)?.instant(&TimeZone::UTC)
}

impl Threads {
    pub fn start(&self) -> io::Result<()> {
        // A script may nest its arrays thousands deep. Only the part of a stack that is used takes memory.
        const STACK_BYTES: usize = 16 << 20;
        rayon::ThreadPoolBuilder::new()
            .stack_size(STACK_BYTES)
            .num_threads(self.jobs.unwrap_or(0).into())
            .build_global()
            .map_err(io::Error::other)
    }
}

impl RunFlags {
    /// `--engine` and `--seed`, where they differ from their defaults.
    pub fn engine_and_first_seed(&self) -> Vec<String> {
        let engine = flags("--engine", (self.engine != Engine::default()).then(|| self.engine.name()));
        engine.chain(flags("--seed", (self.seed != 1).then_some(self.seed))).collect()
    }

    /// Starts the thread pool, and returns the run options.
    pub fn start(&self, diagnose: bool) -> io::Result<RunOptions> {
        self.threads.start().map(|()| RunOptions {
            engine: self.engine,
            first_seed: self.seed,
            seeds: self.seeds,
            diagnose,
        })
    }
}

/// Where results go.
#[derive(Args)]
pub(super) struct Output {
    /// The folder for result files [default: one in outputs/, which the command names]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    pub display: DisplayOptions,
}

#[derive(Args)]
pub(super) struct DisplayOptions {
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Print every table and finding, and not only the answer
    #[arg(long, short)]
    verbose: bool,
    /// Skip timelines, decision logs, the diagnosis, charts and report.html
    #[arg(long)]
    pub no_report: bool,
}

impl Output {
    /// Creates the output folder. `prefix` keeps a command's default folder apart from that of `run`.
    pub fn folder(&self, prefix: &str, sources: &[InputPair]) -> io::Result<Folder> {
        let mut names: Vec<_> = sources.iter().map(|source| source.scenario.name.as_str()).collect();
        names.dedup();
        Folder::create(self.path(&format!("{prefix}{}", names.join("+"))))
    }

    /// The path of `--out`, or else `outputs/<name>`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.out.clone().unwrap_or_else(|| PathBuf::from("outputs").join(file_name(name)))
    }
}

/// Waits until no other command is writing its results to the folder, and keeps others out from then on.
pub(super) fn lock(folder: &Folder) {
    let path = printable(&folder.path().to_string_lossy());
    folder.lock(|| console::eprint_line(format_args!("waiting for another scalesim, which is writing to {path}")));
}

impl DisplayOptions {
    pub fn wants_json(&self) -> bool {
        self.format == Format::Json
    }

    /// Markdown is for a document or a pull request, so it has every table.
    pub fn detail(&self) -> Detail {
        if self.verbose || self.format == Format::Markdown { Detail::Full } else { Detail::Brief }
    }

    pub fn prints_rows(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Json)
    }

    /// Saves the page unless it is not wanted, and prints the summary for people or `summary.csv` for programs.
    pub fn show(&self, folder: &Folder, summary: &Document, page: impl FnOnce() -> Document) -> io::Result<()> {
        self.show_rows("summary", folder, summary, page)
    }

    /// Like [`Self::show`], where the rows for programs are in the files with the stem `rows`.
    pub fn show_rows(
        &self,
        rows: &str,
        folder: &Folder,
        summary: &Document,
        page: impl FnOnce() -> Document,
    ) -> io::Result<()> {
        if !self.no_report {
            html::save(&page(), folder)?;
        }
        let stale = Vec::from_iter(report::stale::clear(folder)?.iter().map(|file| file.display().to_string()));
        console::warn((!stale.is_empty()).then(|| {
            format!("{} also holds files that are not from this run: {}", folder.path().display(), listed(&stale))
        }));
        match self.format {
            Format::Table => console::print_document(summary),
            Format::Markdown => console::print(summary.markdown()),
            Format::Csv => console::print_file(&folder.path().join(rows).with_extension("csv")),
            Format::Json => console::print_file(&folder.path().join(rows).with_extension("json")),
        }?;
        let written = if self.no_report { folder.path().to_owned() } else { folder.path().join("report.html") };
        console::eprint_line(format_args!("\nwrote {}", printable(&written.to_string_lossy())));
        Ok(())
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

/// The version and command line of this process, without any `--shard`, which changes no result.
pub(super) fn provenance() -> Provenance {
    let mut arguments: Vec<_> =
        ARGUMENTS.get().into_iter().flatten().map(|it| it.to_string_lossy().into_owned()).collect();
    if let Some(flag) = arguments.iter().position(|argument| argument.starts_with("--shard")) {
        arguments.drain(flag..arguments.len().min(flag + if arguments[flag] == "--shard" { 2 } else { 1 }));
    }
    Provenance { version: env!("CARGO_PKG_VERSION").into(), command: report::command(arguments) }
}
