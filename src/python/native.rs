//! `scalesim._native`: a thin layer over the public Rust API. What users call is written in Python, in `scalesim/`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyException, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use scalesim::{Decision, Measure, Measures, Pause, RunningTotals, Signal, Span, Time};

pyo3::create_exception!(scalesim, Error, PyException, "Input that cannot be used. The text is that of the command.");

/// About how long a call runs before it returns to Python, which can then act on Ctrl-C.
const SLICE: Duration = Duration::from_millis(20);

fn raise(error: scalesim::Error) -> PyErr {
    Error::new_err(error.to_string())
}

fn texts(settings: &[String]) -> Vec<&str> {
    settings.iter().map(String::as_str).collect()
}

#[pyclass(frozen)]
struct Scenario(scalesim::Scenario);

#[pymethods]
impl Scenario {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, settings: Vec<String>) -> PyResult<(Self, Vec<String>)> {
        let (scenario, warnings) =
            py.detach(|| scalesim::Scenario::load_with(path, &texts(&settings))).map_err(raise)?;
        Ok((Self(scenario), warnings))
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }
}

#[pyclass(frozen)]
struct Policy {
    policy: scalesim::Policy,
    /// What Python observes. Empty unless Python makes the decisions.
    signals: Vec<Signal>,
}

fn interval_and_signals(interval: &str, signals: &[String]) -> PyResult<(Span, Vec<Signal>)> {
    let interval = Some(interval.parse().map_err(raise)?).filter(|&interval| interval >= Span::of_seconds(1));
    let interval = interval.ok_or_else(|| PyValueError::new_err("the interval must be at least 1s"))?;
    Ok((interval, signals.iter().map(|name| name.parse().map_err(raise)).collect::<PyResult<_>>()?))
}

#[pymethods]
impl Policy {
    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, settings: Vec<String>) -> PyResult<(Self, Vec<String>)> {
        let (policy, warnings) = py.detach(|| scalesim::Policy::load_with(path, &texts(&settings))).map_err(raise)?;
        Ok((Self { policy, signals: Vec::new() }, warnings))
    }

    #[staticmethod]
    fn external(bounds: (i64, i64), interval: &str, signals: Vec<String>) -> PyResult<Self> {
        const MAX_REPLICAS: i64 = 100_000;
        let (min, max) = bounds;
        if !(0..=max).contains(&min) || !(1..=MAX_REPLICAS).contains(&max) {
            return Err(PyValueError::new_err(format!(
                "give bounds (min, max) from 0 to {MAX_REPLICAS}, not ({min}, {max})"
            )));
        }
        let (interval, signals) = interval_and_signals(interval, &signals)?;
        Ok(Self { policy: scalesim::Policy::external(min as u32..=max as u32, interval, &signals), signals })
    }

    fn with_external_scaler(&self, service: Option<&str>, interval: &str, signals: Vec<String>) -> PyResult<Self> {
        let (interval, signals) = interval_and_signals(interval, &signals)?;
        Ok(Self { policy: self.policy.with_external_scaler(service, interval, &signals).map_err(raise)?, signals })
    }

    #[getter]
    fn name(&self) -> &str {
        self.policy.name()
    }
}

#[pyclass(frozen)]
struct Setup {
    setup: scalesim::Setup,
    signals: Vec<Signal>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

#[pymethods]
impl Setup {
    #[new]
    fn new(scenario: &Scenario, policy: &Policy, priced_by: &Policy) -> PyResult<Self> {
        let scenario = scenario.0.clone().priced_by(&priced_by.policy);
        let (setup, warnings) = scalesim::Setup::with_warnings(&scenario, &policy.policy).map_err(raise)?;
        Ok(Self { setup, signals: policy.signals.clone(), warnings })
    }
}

#[pyclass]
struct Simulation {
    running: Running,
    setup: Py<Setup>,
    seed: u64,
    /// The simulated time that the last slice ran until, and how much the next one adds.
    until: Time,
    stride: Span,
    /// The totals at the last call of `take_totals`.
    earlier: RunningTotals,
    /// At a decision: the seconds since the start and since 1970, the desired and the ready count, and then the value and
    /// the reporting share of each signal. Both of those are 0 for a signal with no sample.
    #[pyo3(get)]
    observation: Vec<f64>,
    #[pyo3(get)]
    bounds: (u32, u32),
    #[pyo3(get)]
    is_finished: bool,
}

/// A simulation, until it has given its results. The lock only makes it `Sync`, as Python's objects must be.
struct Running(Mutex<Option<scalesim::Simulation>>);

impl Running {
    fn get(&mut self) -> PyResult<&mut scalesim::Simulation> {
        self.0.get_mut().ok().and_then(Option::as_mut).ok_or_else(Self::ended)
    }

    fn take(&mut self) -> PyResult<scalesim::Simulation> {
        self.0.get_mut().ok().and_then(Option::take).ok_or_else(Self::ended)
    }

    fn ended() -> PyErr {
        PyRuntimeError::new_err("the run has ended")
    }
}

type Row<'py> = Bound<'py, PyDict>;
type ByService<'py> = Vec<(String, Row<'py>)>;

#[pymethods]
impl Simulation {
    #[new]
    fn new(py: Python<'_>, setup: Py<Setup>, engine: &str, seed: u64, with_timelines: bool) -> PyResult<Self> {
        let start = if with_timelines { scalesim::Simulation::with_timelines } else { scalesim::Simulation::new };
        let simulation = py.detach(|| start(&setup.get().setup, engine.parse()?, seed)).map_err(raise)?;
        Ok(Self {
            running: Running(Mutex::new(Some(simulation))),
            setup,
            seed,
            until: Time::ZERO,
            stride: Span::of_seconds(1),
            earlier: RunningTotals::default(),
            observation: Vec::new(),
            bounds: (0, 0),
            is_finished: false,
        })
    }

    /// Runs without the GIL for a short time. Returns whether it has reached a decision or the end.
    fn advance(&mut self, py: Python<'_>) -> PyResult<bool> {
        py.detach(|| {
            let (simulation, start) = (self.running.get()?, Instant::now());
            loop {
                match simulation.run_until(self.until).map_err(raise)? {
                    Pause::Decision(point) => {
                        let (seen, values) = (point.observation(), &mut self.observation);
                        values.clear();
                        values.extend([
                            seen.now().seconds(),
                            seen.unix_seconds(),
                            seen.desired().into(),
                            seen.ready().into(),
                        ]);
                        let readings = self.setup.get().signals.iter().map(|&signal| seen.reading(signal));
                        values.extend(readings.flat_map(|it| it.map_or([0.0; 2], |it| [it.value, it.reporting])));
                        self.bounds = point.bounds().into_inner();
                        return Ok(true);
                    }
                    Pause::Finished => {
                        self.is_finished = true;
                        return Ok(true);
                    }
                    _ if start.elapsed() > SLICE => {
                        self.stride = Span::of_seconds(1);
                        return Ok(false);
                    }
                    _ => {
                        self.stride = (self.stride + self.stride).min(Span::of_seconds(3600));
                        self.until += self.stride;
                    }
                }
            }
        })
    }

    /// `None` keeps the count.
    fn decide(&mut self, replicas: Option<u32>) -> PyResult<()> {
        let simulation = self.running.get()?;
        let Pause::Decision(point) = simulation.run_until(self.until).map_err(raise)? else {
            return Err(Running::ended());
        };
        let decision = replicas.map_or(Decision::abstain(point.observation().desired()), Decision::recommend);
        point.decide(decision);
        Ok(())
    }

    /// The totals since the last call, in the order of the fields of `scalesim.gym.Step`.
    fn take_totals(&mut self) -> PyResult<[f64; 9]> {
        let totals = self.running.get()?.totals();
        let step = totals - std::mem::replace(&mut self.earlier, totals);
        let RunningTotals {
            seconds, offered, served, failed, slow, late_seconds, replica_hours, machine_hours, ..
        } = step;
        Ok([seconds, offered, served, failed, slow, late_seconds, replica_hours, machine_hours, step.burn_rate()])
    }

    /// Ends the run, and returns its measures and those of each named service.
    fn measures<'py>(&mut self, py: Python<'py>) -> PyResult<(Row<'py>, ByService<'py>)> {
        let (simulation, setup) = (self.running.take()?, &self.setup.get().setup);
        let measures =
            py.detach(|| Ok(simulation.finish()?.into_measures().with_fixed_width(setup, self.seed))).map_err(raise)?;
        let services = measures.services().map(|(name, measures)| Ok((name.into(), row(py, measures)?)));
        Ok((row(py, &measures)?, services.collect::<PyResult<_>>()?))
    }

    /// Ends the run, and returns the columns of each service's timeline.
    fn timelines<'py>(&mut self, py: Python<'py>) -> PyResult<ByService<'py>> {
        let outcome = self.running.take()?.finish().map_err(raise)?;
        let columns = |timeline: &scalesim::ServiceTimeline| {
            let columns = PyDict::new(py);
            for (name, values) in &timeline.columns {
                columns.set_item(name, Vec::from_iter(values.iter().map(|value| value.unwrap_or(f64::NAN))))?;
            }
            Ok((timeline.service.clone(), columns))
        };
        outcome.timelines().iter().map(columns).collect()
    }
}

fn row<'py>(py: Python<'py>, measures: &Measures) -> PyResult<Row<'py>> {
    let row = PyDict::new(py);
    Measure::ALL.iter().try_for_each(|&measure| row.set_item(measure.name(), measures[measure].unwrap_or(f64::NAN)))?;
    Ok(row)
}

/// Runs the `scalesim` command, and returns its exit code.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    let code = py.detach(|| scalesim::main_with(arguments));
    (0..=u8::MAX).find(|&number| ExitCode::from(number) == code).unwrap_or(1)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Error, Policy, Scenario, Setup, Simulation, main};
}
