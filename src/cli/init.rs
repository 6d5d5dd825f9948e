//! `scalesim init`: writes the bundled examples, or starter files for the user's own service.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::calibrate::calibrate;
use super::export_flags::TraceKeys;
use super::failure::Failure;
use super::inputs::{policy_reference, relative_path};
use super::slo_flags::SloFlags;
use super::{check, console, schema};
use crate::error::{Error, listed};
use crate::input::calibration::Template;
use crate::input::doc::names::FileArg;
use crate::input::doc::value::{parse_number, parse_span};
use crate::input::init_estimates::{estimate, quietest_time};
use crate::input::schema::FORMATS;
use crate::input::suite::Baseline;
use crate::report::calibration::scenario::{self, OBSERVED};
use crate::report::folder::AtomicFile;
use crate::report::scaffold::{self, Files, InitOptions, SCENARIOS, SUITE};
use crate::report::{self, command, printable};
use crate::study::calibrate::Calibration;
use crate::units::Span;

/// The bundled scenario that is suggested for a first run.
const EXAMPLE: &[&str] = &["scenarios/flapping.toml"];

/// Write the bundled examples, or a first scenario and checks from your own files
#[derive(Args)]
#[command(after_help = "No file is overwritten.

Examples:
  scalesim init examples
  scalesim init scaling --load traffic.csv --values per-second --policy hpa.yaml --capacity 120 --cold-start 90s \\
      --availability 99.9% --latency 300ms")]
pub(super) struct Init {
    /// The folder to write to
    dir: PathBuf,
    /// Your traffic, as your monitoring saves it. If it has a count of replicas too, the figures are fitted to it
    #[arg(long, value_name = "FILE")]
    load: Option<PathBuf>,
    /// The policy that you deploy, as FILE or FILE#NAME
    #[arg(long, short, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// What one replica serves per second at full load [default: a guess]
    #[arg(long, value_name = "N", value_parser = |text: &str| parse_number(text).filter(|it| (1e-6..=1e12).contains(it)).ok_or("give a number above 0"))]
    capacity: Option<f64>,
    /// The time from asking for a replica until it is ready [default: a guess]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| parse_span(text).ok_or("give a time with its unit, such as 90s"))]
    cold_start: Option<Span>,
    #[command(flatten)]
    slo: SloFlags,
    #[command(flatten)]
    trace: TraceKeys,
}

impl Init {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let is_own = self.load.is_some()
            || self.policy.is_some()
            || self.capacity.is_some()
            || self.cold_start.is_some()
            || !self.slo.given().is_empty();
        let scenarios =
            if is_own { self.write_own_service()? } else { self.write(scaffold::bundled()).map(|_| EXAMPLE)? };
        let paths = scenarios.iter().map(|name| self.dir.join(name).to_string_lossy().into_owned());
        console::eprint_line("\nNext:");
        console::print(command(["run".into()].into_iter().chain(paths)) + "\n")?;
        Ok(ExitCode::SUCCESS)
    }

    /// Writes the files for the user's own service, records a baseline if there is none, and returns the scenarios to
    /// run.
    fn write_own_service(&self) -> Result<&'static [&'static str], Failure> {
        let (keys, policy) = (self.trace.given(), self.policy.as_deref().map(FileArg::of));
        let calibrated = policy.as_ref().and_then(|policy| self.calibrated(policy));
        let trace = self.load.as_deref().filter(|_| calibrated.is_none());
        let mut estimates = estimate(trace.map(|path| (path, &keys[..])), policy.as_ref())?;
        fs::create_dir_all(&self.dir)?;
        let given = InitOptions {
            trace: trace.map(|path| relative_path(&self.dir, path).map(|path| (path, &keys[..]))).transpose()?,
            policy: policy.map(|file| policy_reference(&self.dir, &file)).transpose()?,
            capacity: self.capacity,
            cold_start: self.cold_start,
            slo: self.slo.given(),
        };
        let schemas =
            FORMATS.into_iter().map(|format| Ok((format, schema::of(format)?))).collect::<Result<_, Error>>()?;
        let (scenario, mut files) = match (&calibrated, &given.policy) {
            (Some((template, calibration)), Some(policy)) => {
                let (playback, peak) = (&calibration.playback, calibration.playback.peak_row());
                estimates.duration = playback.history.span();
                estimates.peak = (playback.rates[peak], playback.history.time(peak));
                let rates = playback.rates.iter().enumerate().map(|(row, &rate)| (playback.history.time(row), rate));
                estimates.quietest = quietest_time(rates, estimates.duration);
                let observed = (format!("{OBSERVED}.csv").into(), scenario::observed_csv(&playback.history)?);
                (scenario::text(template, calibration, &calibration.fit, policy, &[])?, vec![observed])
            }
            _ => (scaffold::guessed_scenario(&estimates, &given), Files::new()),
        };
        files.extend(scaffold::for_own_service(scenario, &estimates, &given, schemas));
        let (written, suite) = (self.write(files)?, self.dir.join(SUITE));
        if !Baseline::path(&suite).exists() {
            let undo = |_: &Failure| written.iter().for_each(|path| _ = fs::remove_file(path));
            scaffold::unserved_warning(&check::record_baseline(suite).inspect_err(undo)?[0].runs)
                .into_iter()
                .for_each(console::eprint_line);
        }
        // The last scenario is only for the suite, and would distract from a first run.
        Ok(&SCENARIOS[..3])
    }

    /// Calibrates, if the export is a history. If that fails, says why and leaves the figures to be guessed.
    fn calibrated(&self, policy: &FileArg) -> Option<(Template, Calibration)> {
        let history = self.trace.as_history(self.load.as_deref()?)?.read().ok()?;
        let capacity = self.capacity.map(|capacity| format!("scenario.workload.capacity={capacity}"));
        let cold_start = self.cold_start.map(|time| format!("scenario.cold_start={time}"));
        let settings = Vec::from_iter(capacity.into_iter().chain(cold_start).filter_map(|it| it.parse().ok()));
        let calibrated = Template::new(&history.value, policy, &settings).and_then(|template| {
            let calibration = calibrate(&template, &history.value, 0.0, 1)?;
            Ok((template, calibration))
        });
        match &calibrated {
            Ok((_, calibration)) => {
                console::print_diagnostics(&history.notes);
                console::warn(report::calibration::findings(calibration));
                console::eprint_line(
                    "The figures are fitted to this history. `scalesim calibrate` shows how well they match.",
                );
            }
            Err(error) => console::warn([format!(
                "the export has a count of replicas, but the figures are guessed, since `scalesim calibrate` would refuse it: {}",
                error.cause()
            )]),
        }
        calibrated.ok()
    }

    /// Writes the files that do not exist yet, and returns their paths. Writes nothing if an existing file differs.
    fn write(&self, files: Files) -> Result<Vec<PathBuf>, Failure> {
        let files = files.into_iter().map(|(path, bytes)| (self.dir.join(path), bytes));
        let (present, new): (Files, Files) = files.partition(|(path, _)| path.symlink_metadata().is_ok());
        let changed = present.iter().filter(|(path, bytes)| fs::read(path).ok().as_ref() != Some(bytes));
        let changed: Vec<_> = changed.map(|(path, _)| path.display()).collect();
        if !changed.is_empty() {
            let cause = format!("nothing was written, since it would overwrite {}", listed(&changed));
            return Err(Error::new(cause).remedy("give another folder").into());
        }
        new.iter().try_for_each(|(path, bytes)| AtomicFile::new(path.clone())?.write_and_publish(bytes))?;
        console::eprint_line(format_args!("wrote {} files in {}", new.len(), printable(&self.dir.to_string_lossy())));
        Ok(new.into_iter().map(|(path, _)| path).collect())
    }
}
