//! Learns a service's figures from its history.
//!
//! Direct estimators come first: the CPU line, the start-up CPU, the cold start and the spread of the service time. Then
//! the simulator fits capacity with the history's own count of replicas, and the metrics under the policy itself. Last, a
//! service that waits for others is refitted together with them.

pub(crate) mod capacity;
mod change_point;
mod closed_loop;
mod cold_start;
mod dependencies;
pub(crate) mod figure;
pub(crate) mod finding;
pub(crate) mod fit;
mod line;
mod misfit;
pub(crate) mod model;
mod open_loop;
mod pauses;
mod policy_check;
mod row_states;
mod sampler;
mod saturation;
pub(crate) mod sensitivity;
mod service_time;
mod severity;
mod startup;
mod throughput;
mod usage;

use rayon::prelude::*;

use super::backtest::playback::Playback;
use super::case::{Progress, collect_in_order};
use crate::error::{Error, Result};
use crate::history::History;
use crate::history::role::Role;
use crate::policy::service::UsageTarget;
use crate::scenario::metrics::Signal;
use crate::setup::Setup;
use crate::units::significant;
use closed_loop::counts_under;
use figure::{Figure, Figures};
use finding::Finding;
use fit::{Fit, Source};
use model::Model;
use row_states::RowStates;
use sensitivity::Sensitivity;

/// How many times a calibration reports progress.
pub(crate) const STAGES: u64 = 4;

/// The fewest rows that are fitted when an end is held back.
const MIN_FITTED_ROWS: usize = 10;

/// A history is refused only if the policy cannot have produced it under any of this many draws.
const CHECKED_DRAWS: usize = 6;

pub(crate) struct Calibration {
    pub fit: Fit,
    /// The fit to score the held-back end with. It differs from `fit` only if that has used the end too.
    pub blind_fit: Fit,
    /// The part of the history that the figures describe, with its held-back end.
    pub playback: Playback,
    /// The first row of `playback` that was held back, or its length if none was.
    pub held_back_from: usize,
    pub findings: Vec<Finding>,
    pub most_useful: Option<Sensitivity>,
}

/// The part of a history since its cost per request last changed, in which the count follows the policy.
struct Regime {
    playback: Playback,
    findings: Vec<Finding>,
    /// The result of [`Calibrator::fit_replicas`] for `playback`, if finding the regime has computed it.
    replica_fit: Option<Fit>,
}

/// The inputs of a calibration.
pub(crate) struct Calibrator<'a> {
    model: &'a dyn Model,
    /// The setup with the user's figures alone.
    given: Setup,
    seed: u64,
}

impl<'a> Calibrator<'a> {
    pub fn new(model: &'a dyn Model, seed: u64) -> Result<Self> {
        Ok(Self { model, given: model.setup(&Figures::new())?.value, seed })
    }

    /// `holdout` is the share of the history, at its end, that is not fitted.
    pub fn run(&self, history: &History, holdout: f64, progress: Progress<'_>) -> Result<Calibration> {
        let Regime { playback, mut findings, replica_fit } = self.latest_regime(Playback::of(history.clone()))?;
        progress(1.0);
        let rows = playback.history.rows();
        let held_back_from = (rows - (holdout * rows as f64) as usize).max(MIN_FITTED_ROWS).min(rows);
        let (history, policy) = (&playback.history, self.given.policy());
        policy_check::check_bounds(history, policy.primary().bounds_from(playback.first_count()), policy.name())?;
        let (fitted_part, states) = (playback.slice(0..held_back_from), self.row_states(history));
        let fit_whole = || replica_fit.clone().map_or_else(|| self.fit_replicas(&playback), Ok);
        let mut blind_fit = if held_back_from == rows { fit_whole()? } else { self.fit_replicas(&fitted_part)? };
        progress(1.0);
        self.fit_policy(&fitted_part, &mut blind_fit)?;
        let mut fit = blind_fit.clone();
        let lacks = |figure: Figure| held_back_from < rows && !blind_fit.is_known(figure);
        let uses_the_end = (lacks(Figure::Capacity) && states.has_overload())
            || (lacks(Figure::ColdStart) && cold_start::is_shown_by(history))
            || (states.shared_limit().is_some() && self.row_states(&fitted_part.history).shared_limit().is_none());
        if uses_the_end {
            fit = fit_whole()?;
            self.fit_policy(&playback, &mut fit)?;
            findings.push(Finding::HeldBackEndUsed);
        }
        progress(1.0);
        // The scenario replays the load of clients who wait, so a count that differs from theirs is no evidence against the policy.
        let count_finding = match history.get(Role::Users) {
            Some(_) => Some(Finding::ClosedClients),
            None => self.check_level(&states.without_excluded(&playback), &fit)?,
        };
        let pauses = (self.model.may_pause() && fit.value(Figure::Pause).is_some()).then_some(Finding::Pauses);
        self.fit_dependencies(&fitted_part, &mut blind_fit)?;
        match uses_the_end {
            true => self.fit_dependencies(&playback, &mut fit)?,
            false => fit.clone_from(&blind_fit),
        }
        // A callee explains trouble that the service's own load does not.
        let is_explained = |finding: &Finding| {
            self.makes_calls() && matches!(finding, Finding::SharedLimit { .. } | Finding::Incidents { .. })
        };
        let of_states = states.findings.into_iter().filter(|finding| !is_explained(finding));
        let findings = of_states.chain(findings).chain(pauses).chain(count_finding).collect();
        let most_useful = sensitivity::most_useful(self.model, &playback, &fit, self.seed);
        progress(1.0);
        Ok(Calibration { fit, blind_fit, playback, held_back_from, findings, most_useful })
    }

    /// Refuses a history whose count is far from the policy's, and reports one that is somewhat off.
    fn check_level(&self, playback: &Playback, fit: &Fit) -> Result<Option<Finding>> {
        let runs = (0..CHECKED_DRAWS).into_par_iter().map(|draw| self.counts(playback, &fit.draw(draw)));
        let (runs, pauses) = (collect_in_order(runs)?, fit.value(Figure::Pause).is_some());
        let checked = policy_check::check_level(&playback.history, &runs, self.given.policy().name(), pauses);
        // A pause that is much shorter than the step hardly shows in the backlog, and can still drive the count.
        let hint = "if this is a stream job that pauses to rescale, add `--set scenario.workload.kind=stream`";
        checked.map_err(
            |error| if self.model.may_pause() && !pauses { error.remedy_for(&["--from"], hint) } else { error },
        )
    }

    fn keeps_backlog(&self) -> bool {
        self.given.scenario().primary().workload.as_queue().is_some()
    }

    fn reads(&self, signal: Signal) -> bool {
        self.given.policy().signals(self.given.scenario()).contains(&signal)
    }

    fn row_states(&self, history: &History) -> RowStates {
        RowStates::of(history, self.keeps_backlog())
    }

    fn latest_regime(&self, mut playback: Playback) -> Result<Regime> {
        let request = self.given_figures(&playback.history)?.value(Figure::CpuRequest).unwrap_or(1.0);
        let (mut findings, bounds) = (Vec::new(), self.given.policy().primary().bounds_from(playback.first_count()));
        if let Some((rows, finding)) = policy_check::bounds_change(&playback.history, bounds) {
            playback = playback.slice(rows);
            findings.push(finding);
        }
        while let Some((first_row, finding)) =
            usage::cost_change(&playback.history, &self.row_states(&playback.history), request)
        {
            playback = playback.slice(first_row..playback.history.rows());
            findings.push(finding);
        }
        let mut replica_fit = None;
        if policy_check::is_long_enough(&playback.history) {
            let (mut fit, rows) = (self.fit_replicas(&playback)?, playback.history.rows());
            replica_fit = Some(fit.clone());
            if !self.knows_policy_inputs(&fit) {
                // With nothing measured to go by, the figures are those under which the policy fits the latest part.
                self.fit_policy(&playback.slice(rows - rows / 4..rows), &mut fit)?;
            }
            let explained = self.row_states(&playback.history).without_excluded(&playback).history;
            if let Some((rows, finding)) =
                policy_check::policy_change(&explained, &self.counts(&playback, &fit.values())?)
            {
                (playback, replica_fit) = (playback.slice(rows), None);
                findings.push(finding);
            }
        }
        Ok(Regime { playback, findings, replica_fit })
    }

    /// The figures that the user gave, and the CPU request.
    fn given_figures(&self, history: &History) -> Result<Fit> {
        let (mut fit, service, policy) =
            (Fit::default(), self.given.scenario().primary(), self.given.policy().primary());
        let is_given =
            |figure| self.model.is_given(figure) || (figure == Figure::CpuRequest && policy.needs.cpu.is_some());
        for figure in Figure::ALL.into_iter().filter(|&figure| is_given(figure)) {
            figure.value_in(service).into_iter().for_each(|value| fit.add_exact(figure, value, Source::Given));
        }
        // A manifest's resources come before those of the history.
        for (figure, role, in_manifest) in [
            (Figure::CpuRequest, Role::CpuRequest, policy.needs.cpu),
            (Figure::CpuLimit, Role::CpuLimit, policy.needs.cpu),
            (Figure::MemoryRequest, Role::MemoryRequest, policy.needs.memory),
        ] {
            let latest = history.get(role).and_then(|column| column.iter().rfind(|&&value| value > 0.0));
            latest
                .filter(|_| in_manifest.is_none())
                .into_iter()
                .for_each(|&value| fit.add_exact(figure, value, Source::Given));
        }
        let has_cores = history.first_of([Role::CpuCores, Role::CpuPerReplica]).is_some();
        let targets_cores = matches!(policy.summary.cpu_target, Some(UsageTarget::Amount(_)));
        match usage::implied_request(history) {
            _ if fit.given(Figure::CpuRequest).is_some() => {}
            Some(request) => fit.add_exact(Figure::CpuRequest, significant(request, 2), Source::Fitted),
            None if self.reads(Signal::Cpu)
                && (has_cores != targets_cores)
                && (has_cores || history.get(Role::Cpu).is_some()) =>
            {
                let cause = "the history and the policy measure CPU differently, one in cores and one as a share of the request";
                return Err(
                    Error::new(cause).remedy("give the request, as in `--set scenario.workload.cpu.request=500m`")
                );
            }
            None if self.reads(Signal::Cpu) || has_cores || history.get(Role::Cpu).is_some() => {
                fit.add_exact(Figure::CpuRequest, 1.0, Source::Default);
            }
            None => {}
        }
        Ok(fit)
    }

    /// Fits the figures that do not depend on the policy.
    fn fit_replicas(&self, playback: &Playback) -> Result<Fit> {
        let (history, seed) = (&playback.history, self.seed);
        let (mut fit, states) = (self.given_figures(history)?, self.row_states(history));
        usage::fit_cpu(history, &states, seed, &mut fit);
        if self.keeps_backlog() && saturation::ran_flat_out(history, &states) {
            saturation::fit_ceiling(history, seed, &mut fit);
        }
        cold_start::fit(history, seed, &mut fit);
        if self.counts_only_ready(history, &states) {
            startup::date_from_creation(&mut fit);
        }
        if !self.keeps_backlog() {
            service_time::fit_spread(history, &states, seed, &mut fit);
        }
        capacity::fit(self.model, playback, &states, seed, &mut fit)?;
        usage::fit_memory(history, &states, seed, &mut fit);
        Ok(fit)
    }

    /// Whether a replica first shows in the history when it is ready. A job pauses then, so a lone count that changes with
    /// the pauses is of ready workers, whatever its name.
    fn counts_only_ready(&self, history: &History, states: &RowStates) -> bool {
        let is_lone = history.asked().0 == history.serving().0;
        is_lone && (history.asked().0 == Role::Ready || pauses::are_shown(history, states))
    }

    fn fit_policy(&self, playback: &Playback, fit: &mut Fit) -> Result<()> {
        let states = self.row_states(&playback.history);
        let counts_only_ready = self.counts_only_ready(&playback.history, &states);
        closed_loop::refine(self.model, &states.without_excluded(playback), counts_only_ready, self.seed, fit)
    }

    /// Whether the user has said what the service calls, with a callee's history or with keys of the scenario.
    fn makes_calls(&self) -> bool {
        !self.model.callees().is_empty() || self.given.scenario().names_services
    }

    fn fit_dependencies(&self, playback: &Playback, fit: &mut Fit) -> Result<()> {
        let has_callees = !self.model.callees().is_empty();
        let limit = self.row_states(&playback.history).shared_limit().filter(|_| !self.makes_calls());
        if has_callees || limit.is_some() {
            dependencies::refit(self.model, playback, limit, self.seed, fit)
        } else {
            Ok(())
        }
    }

    /// Whether every figure that decides the policy's count is known.
    fn knows_policy_inputs(&self, fit: &Fit) -> bool {
        let needed = |signal: Signal| match signal {
            Signal::Cpu => Some(Figure::CpuPerRequest),
            Signal::Memory => Some(Figure::MemoryIdle),
            Signal::Busy | Signal::Backlog | Signal::Lag | Signal::Capacity | Signal::Errors => Some(Figure::Capacity),
            Signal::Concurrency | Signal::Latency => Some(Figure::ServiceTime),
            Signal::Rate => None,
        };
        self.given
            .policy()
            .signals(self.given.scenario())
            .into_iter()
            .filter_map(needed)
            .all(|figure| fit.is_known(figure))
    }

    fn counts(&self, playback: &Playback, figures: &Figures) -> Result<Vec<f64>> {
        Ok(counts_under(self.model, figures, playback, self.seed..self.seed + 1)?.swap_remove(0))
    }
}
