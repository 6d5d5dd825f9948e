//! Flags that several commands share.

use std::io;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum, value_parser};

use crate::report::folder::{Folder, file_name};
use crate::sim::Engine;
use crate::study::Method;

/// How runs are made.
#[derive(Args)]
pub(super) struct Simulation {
    /// The first seed
    #[arg(long, value_name = "S", default_value_t = 1, value_parser = value_parser!(u64).range(..=u64::MAX - u64::from(u32::MAX)))]
    seed: u64,
    /// How many seeds to run [default: 10, or 1 where nothing is random]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=100_000))]
    seeds: Option<u32>,
    /// How traffic is modelled
    #[arg(long, default_value = "flow", value_parser = engines())]
    engine: Engine,
    /// Threads to use. Results do not depend on it [default: one per core]
    #[arg(long, short, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
}

fn engines() -> impl TypedValueParser<Value = Engine> {
    let named = |name: String| Engine::ALL.into_iter().find(|engine| engine.name() == name).unwrap_or_default();
    PossibleValuesParser::new(Engine::ALL.map(Engine::name)).map(named)
}

impl Simulation {
    /// Also starts the threads.
    pub fn start(&self) -> io::Result<Method> {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.unwrap_or(0).into());
        threads.build_global().map_err(io::Error::other)?;
        Ok(Method { engine: self.engine, first_seed: self.seed, seeds: self.seeds })
    }
}

/// Where results go.
#[derive(Args)]
pub(super) struct Output {
    /// The folder for result files [default: outputs/<scenario>]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What to print
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Skip timelines, decision logs and charts
    #[arg(long)]
    pub no_report: bool,
}

impl Output {
    pub fn folder(&self, name: &str) -> io::Result<Folder> {
        Folder::create(self.out.clone().unwrap_or_else(|| PathBuf::from("outputs").join(file_name(name))))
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
