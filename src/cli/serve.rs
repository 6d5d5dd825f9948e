//! `scalesim serve`: a local page on which to try changes.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs, io};

use clap::Args;
use tempfile::TempDir;

use super::console;
use super::failure::Failure;
use super::inputs::Inputs;
use super::options::RunFlags;
use crate::error::{Error, Result};
use crate::input::fleet;
use crate::input::sources::InputPair;
use crate::report::{folder, scaffold};
use crate::serve;
use crate::serve::answers::{Catalogue, Entry};

/// The port that is tried first, so that a saved link still works after a restart.
const DEFAULT_PORT: u16 = 7225;

/// The lesson that the page opens with.
const FIRST_LESSON: &str = "scenarios/bursty-load.toml";

/// Try changes on a local page, with sliders and charts that zoom
#[derive(Args)]
#[command(
    mut_arg("scenarios", |arg| arg.required(false).value_name("PATH").help(
        "Scenarios, or folders that hold them [default: the bundled lessons]"
    )),
    after_help = "The page can be opened only from this machine, and changes none of your files.

Examples:
  scalesim serve
  scalesim serve web/scenario.toml -p hpa.yaml"
)]
pub(super) struct Serve {
    #[command(flatten)]
    inputs: Inputs,
    /// The port to listen on, or 0 for any that is free [default: 7225, or any if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    #[command(flatten)]
    runs: RunFlags,
}

impl Serve {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let options = self.runs.start(false)?;
        let lessons = self.inputs.scenarios.is_empty().then(|| self.enter_lessons()).transpose()?;
        let paths =
            if lessons.is_some() { &[FIRST_LESSON.into(), "scenarios".into()][..] } else { &self.inputs.scenarios };
        let catalogue = Catalogue {
            entries: self.open(paths)?,
            overrides: self.inputs.overrides(),
            options,
            run_flags: self.runs.engine_and_first_seed(),
            first_step: lessons.is_some().then_some("scalesim init ."),
        };
        let listener = self.listen()?;
        console::print(format!("http://{}/\n", listener.local_addr()?))?;
        console::eprint_line("Open that address in a browser. Press Ctrl-C to stop.");
        serve::serve(listener, &catalogue)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Unpacks the lessons, and makes their folder the current one, so that their paths are those that `init` gives them.
    fn enter_lessons(&self) -> Result<TempDir, Failure> {
        if !self.inputs.policies.is_empty() {
            let remedy = "give a scenario too; `scalesim init .` writes the lessons as files";
            return Err(Error::new("`-p` needs a scenario to run the policy on").remedy(remedy).into());
        }
        let folder = folder::temporary()?;
        env::set_current_dir(&folder)?;
        for (path, content) in scaffold::bundled() {
            fs::create_dir_all(path.with_file_name(""))?;
            fs::write(path, content)?;
        }
        Ok(folder)
    }

    /// A scenario that cannot be run is listed with its error, unless no other can be run either.
    fn open(&self, paths: &[PathBuf]) -> Result<Vec<Entry>> {
        let open = |path: PathBuf| -> Result<Vec<InputPair>> {
            // The command that the page offers names one policy, and so prices a replica by that one.
            let pairs =
                Vec::from_iter(self.inputs.open_files(&[path])?.into_iter().map(|it| it.priced_by_own_policy(&[])));
            pairs[0].read(&self.inputs.overrides()).map(|_| pairs)
        };
        let opened = Vec::from_iter(fleet::scenarios(paths)?.into_iter().map(|(name, path)| (name, open(path))));
        let errors = Vec::from_iter(opened.iter().filter_map(|(_, pairs)| pairs.as_ref().err()));
        if errors.len() == opened.len() {
            return Err(errors[0].clone());
        }
        errors.iter().for_each(|error| console::eprint_line(format_args!("{error}\n")));
        Ok(opened.into_iter().map(|(name, pairs)| Entry::new(name, pairs)).collect())
    }

    fn listen(&self) -> Result<TcpListener> {
        let ports = self.port.map_or(vec![DEFAULT_PORT, 0], |port| vec![port]);
        let addresses = Vec::from_iter(ports.iter().map(|&port| SocketAddr::from((Ipv4Addr::LOCALHOST, port))));
        TcpListener::bind(&addresses[..]).map_err(|error: io::Error| {
            Error::new(format!("cannot listen on port {}: {error}", ports[0])).remedy("choose another with `--port`")
        })
    }
}
