//! Runs bad days, and judges each in the window around its incident.

use std::ops::Range;

use super::breach::{Breach, Sample, Symptom, meet};
use super::day::{BadDay, Stressable, Stressor, WINDOW, changes};
use super::profile::Profile;
use crate::error::Result;
use crate::measure::Measure;
use crate::measure::requirement::{Limit, Relation, Requirement};
use crate::scenario::load::LoadComponent;
use crate::sim::engine::Engine;
use crate::study::backlog::has_queue;
use crate::study::case::Case;
use crate::study::memo::Memo;
use crate::study::objective::{self, MET_IN_SEEDS};
use crate::study::reaction_time::ReactionTime;
use crate::study::runs::Runs;
use crate::units::{Span, Time};

/// Windows end at multiples of this from their start, so that many bad days share one unstressed run.
const ROUNDING: Span = Span::of_seconds(300);

/// A multiple of the usual periods of metrics and controllers, whose phases a skip then keeps.
const SKIP_ROUNDING: Span = Span::of_seconds(900);

/// The least time that a policy is given to recover, and the least that is then judged.
const RECOVERY: Span = Span::of_seconds(600);

/// The reversals that count as flapping, on top of twice those with no stress.
const EXTRA_REVERSALS: f64 = 4.0;

/// Fresh seeds start this far after the user's.
const FRESH_SEEDS: u64 = 1_000_000;

/// What a window is like with no stress.
#[derive(Clone, Copy)]
struct Unstressed {
    passes: bool,
    reversals: f64,
}

/// One scenario under one policy, ready for bad days.
pub(super) struct Trials<'a> {
    pub files: &'a dyn Stressable,
    pub given: &'a Case,
    pub requirements: Vec<Requirement>,
    /// Whether `requirements` are those of the SLO, and not the user's own.
    is_slo: bool,
    /// How long the policy takes to bring new replicas into service.
    pub reaction: Span,
    /// The run with no stress. If present, stress in a window that fails in any case is judged by the whole run.
    pub unstressed: Option<Profile>,
    /// The time that is simulated before the trouble begins. `None` for all the time from t = 0.
    pub lead_in: Option<Span>,
    windows: Memo<(Time, Time, bool), Unstressed>,
}

impl<'a> Trials<'a> {
    /// The user's `requirements` take the place of the SLO, if there are any.
    pub fn new(files: &'a dyn Stressable, given: &'a Case, requirements: &[Requirement]) -> Self {
        let (scenario, is_slo) = (given.scenario(), requirements.is_empty());
        let reaction = |id| {
            let of_policy = ReactionTime::of(&given.setup.focused_on(id), 1).map(ReactionTime::total);
            of_policy.unwrap_or(scenario.service(id).cold_start.typical())
        };
        Self {
            files,
            given,
            requirements: if is_slo {
                objective::requirements(scenario, false, MET_IN_SEEDS)
            } else {
                requirements.into()
            },
            is_slo,
            reaction: given.policy().scaled_ids(scenario).into_iter().map(reaction).max().unwrap_or_default(),
            unstressed: None,
            lead_in: None,
            windows: Memo::new(),
        }
    }

    /// The first few seeds, with the fitted value of each uncertain figure.
    pub fn first_seeds(&self, count: u64) -> Sample {
        Sample { seeds: self.given.first_seeds(count), with_draws: false }
    }

    /// Enough seeds to steer a search.
    pub fn few_seeds(&self) -> Sample {
        self.first_seeds(3)
    }

    /// The seeds that `run` would use.
    pub fn all_seeds(&self) -> Sample {
        Sample { seeds: self.given.seeds.clone(), with_draws: true }
    }

    /// Seeds that no search has seen, and others for each `attempt`.
    pub fn fresh_seeds(&self, attempt: usize) -> Sample {
        let is_random = self.given.scenario().is_random(self.given.engine == Engine::Request);
        let count = self.given.seed_count().max(if is_random { 10 } else { 1 });
        let first = self.given.seeds.end + FRESH_SEEDS + count * attempt as u64;
        Sample { seeds: first..first + count, with_draws: true }
    }

    /// The stressors, with a window from their first change until the policy has had time to answer their last.
    pub fn day(&self, mut stressors: Vec<Stressor>) -> BadDay {
        let (timing, mut tail) = (self.given.scenario().timing, self.reaction * 2);
        // A backlog that still grows at the end of a run counts as never served, so it gets time to clear.
        if has_queue(self.given.scenario()) {
            stressors.iter_mut().for_each(|stressor| stressor.end_after(WINDOW));
            tail = tail.max(WINDOW);
        }
        let window = changes(&stressors).map_or(self.whole_run(), |Range { start, end }| {
            let answered = if end > start { end + tail } else { end };
            start..answered.max(start + WINDOW).round_up(start, ROUNDING).min(timing.end)
        });
        self.day_in(stressors, window)
    }

    pub fn day_in(&self, stressors: Vec<Stressor>, window: Range<Time>) -> BadDay {
        let day = BadDay { stressors, window, skip: Span::ZERO };
        let skip =
            self.lead_in.map(|lead_in| (day.onset() - lead_in).round_down(Time::ZERO, SKIP_ROUNDING).since_start());
        // Skipping less than is simulated would save little.
        BadDay { skip: skip.filter(|&skip| Some(skip) >= self.lead_in).unwrap_or_default(), ..day }
    }

    pub fn case(&self, day: &BadDay, sample: &Sample) -> Result<Case> {
        let setup = self.files.setup(day, sample.with_draws)?;
        Ok(Case { setup, seeds: sample.seeds.clone(), ..self.given.clone() })
    }

    pub fn run(&self, day: &BadDay, sample: &Sample) -> Result<Runs> {
        self.case(day, sample)?.run_own_seeds()
    }

    /// The first run of a sample, with its profile.
    pub fn observe(&self, day: &BadDay, sample: &Sample) -> Result<(Runs, Profile)> {
        let mut profile = Profile::new(self.given.scenario(), day);
        let observers = profile.services.iter_mut().map(|it| it as _).collect();
        let first = self.case(day, sample)?.run(sample.seeds.start, observers, &|_| {})?;
        Ok((Runs(vec![first]), profile))
    }

    /// Adds the other runs of a sample to its `first`.
    pub fn complete(&self, mut first: Runs, day: &BadDay, sample: &Sample) -> Result<Runs> {
        let others = Sample { seeds: sample.seeds.start + 1..sample.seeds.end, ..*sample };
        if !others.seeds.is_empty() {
            first.0.extend(self.run(day, &others)?.0);
        }
        Ok(first)
    }

    /// Whether the window from a time passes with no stress.
    pub fn passes_unstressed_from(&self, from: Time) -> Result<bool> {
        let until = (from + WINDOW).min(self.given.scenario().timing.end);
        Ok(self.unstressed_in(&(from..until), true)?.passes)
    }

    /// Judges a window by all the user's seeds, or by a few.
    fn unstressed_in(&self, window: &Range<Time>, by_all_seeds: bool) -> Result<Unstressed> {
        self.windows.get_or_try((window.start, window.end, by_all_seeds), || {
            let sample = if by_all_seeds { self.all_seeds() } else { self.few_seeds() };
            let runs = self.run(&self.day_in(Vec::new(), window.clone()), &sample)?;
            Ok(Unstressed { passes: meet(&runs, &self.requirements), reversals: runs.or_zero(Measure::Reversals) })
        })
    }

    /// Tests some stressors for one symptom.
    pub fn test(&self, stressors: Vec<Stressor>, symptom: Symptom, sample: &Sample) -> Result<Option<Breach>> {
        let day = self.day(stressors);
        match symptom {
            _ if self.is_invalid(&day) => Ok(None),
            Symptom::Miss => self.miss(day, sample),
            Symptom::Collapse | Symptom::Flapping => self.aftermath(day.stressors, symptom, sample),
        }
    }

    /// Tests some stressors for every symptom that their first run suggests.
    pub fn test_all(&self, stressors: Vec<Stressor>, sample: &Sample) -> Result<Vec<Breach>> {
        let day = self.day(stressors);
        // A search cannot afford a whole run of a long scenario for each day.
        if self.is_invalid(&day) || (self.lead_in.is_some() && self.fails_unstressed(&day.window)) {
            return Ok(Vec::new());
        }
        let (runs, profile) = self.observe(&day, sample)?;
        let reversals = runs.or_zero(Measure::Reversals);
        let may_flap = reversals > EXTRA_REVERSALS
            && reversals > self.unstressed_in(&day.window, false)?.reversals + EXTRA_REVERSALS;
        let mut breaches = Vec::new();
        for (symptom, is_suggested) in [(Symptom::Collapse, profile.ends_badly()), (Symptom::Flapping, may_flap)] {
            if is_suggested {
                breaches.extend(self.aftermath(day.stressors.clone(), symptom, sample)?);
            }
        }
        breaches.extend(self.miss_in(day, runs, &profile, sample)?);
        Ok(breaches)
    }

    /// Whether the day has values of keys that do not go together.
    fn is_invalid(&self, day: &BadDay) -> bool {
        day.stressors.iter().any(|it| matches!(it, Stressor::Setting(_))) && self.files.setup(day, false).is_err()
    }

    /// Judges a day over its window and, if that is long, over its worst part.
    pub fn miss(&self, day: BadDay, sample: &Sample) -> Result<Option<Breach>> {
        if day.window.end - day.window.start <= WINDOW {
            return self.run_and_judge(day, sample);
        }
        let (first, profile) = self.observe(&day, sample)?;
        self.miss_in(day, first, &profile, sample)
    }

    fn run_and_judge(&self, day: BadDay, sample: &Sample) -> Result<Option<Breach>> {
        let runs = self.run(&day, sample)?;
        self.judge(day, Symptom::Miss, runs, sample)
    }

    fn miss_in(&self, day: BadDay, first: Runs, profile: &Profile, sample: &Sample) -> Result<Option<Breach>> {
        // If the first run uses little of what the SLO allows, and the others get the same load, they pass too.
        let has_random_load =
            self.given.scenario().services.iter().any(|it| it.load.iter().any(LoadComponent::is_random));
        let first_is_representative =
            self.is_slo && !has_random_load && !(sample.with_draws && self.given.setup.draw_count() > 0);
        let is_clear = |used: f64| first_is_representative && used < 0.3;
        let is_excused = |window: &Range<Time>| self.fails_unstressed(window);
        let is_worth_a_run = |used: f64| if has_queue(self.given.scenario()) { used > 1.0 } else { !is_clear(used) };
        let worst =
            profile.worst_window(is_excused).filter(|(window, used)| *window != day.window && is_worth_a_run(*used));
        if let Some((window, used)) = worst {
            let part = self.day_in(day.stressors.clone(), window);
            // Harm that builds up over hours, as a backlog does, may not show after a short lead-in.
            let from_the_start =
                (used > 2.0 && part.skip > day.skip).then(|| BadDay { skip: day.skip, ..part.clone() });
            for part in [part].into_iter().chain(from_the_start) {
                if let Some(breach) = self.run_and_judge(part, sample)? {
                    return Ok(Some(breach));
                }
            }
        }
        if is_clear(profile.used(&day.window)) && meet(&first, &self.requirements) {
            return Ok(None);
        }
        let runs = self.complete(first, &day, sample)?;
        self.judge(day, Symptom::Miss, runs, sample)
    }

    /// Judges the window that begins when the policy has had time to recover. `None` also if the run ends too soon.
    fn aftermath(&self, stressors: Vec<Stressor>, symptom: Symptom, sample: &Sample) -> Result<Option<Breach>> {
        let Some(Range { start, end }) = changes(&stressors) else { return Ok(None) };
        let from = (end + RECOVERY.max(self.reaction * 3)).round_up(start, ROUNDING);
        let until = (from + WINDOW).min(self.given.scenario().timing.end);
        if until - from < RECOVERY {
            return Ok(None);
        }
        let day = self.day_in(stressors, from..until);
        match self.observe(&day, sample)? {
            (_, profile) if symptom == Symptom::Collapse && !profile.ends_badly() => Ok(None),
            (first, _) => self.judge(day.clone(), symptom, self.complete(first, &day, sample)?, sample),
        }
    }

    fn judge(&self, day: BadDay, symptom: Symptom, runs: Runs, sample: &Sample) -> Result<Option<Breach>> {
        let unstressed = || self.unstressed_in(&day.window, sample.with_draws);
        let requirements = match symptom {
            Symptom::Flapping => {
                let plus = (2.0 * unstressed()?.reversals + EXTRA_REVERSALS).ceil();
                vec![
                    Limit { measure: Measure::Reversals, relation: Relation::AtMost, times_baseline: None, plus }
                        .into(),
                ]
            }
            Symptom::Miss | Symptom::Collapse => self.requirements.clone(),
        };
        let may_be_excused = symptom != Symptom::Flapping && self.unstressed.is_some();
        if meet(&runs, &requirements) {
            Ok(None)
        } else if !may_be_excused || unstressed()?.passes {
            Ok(Some(Breach { day, symptom, requirements, sample: sample.clone(), runs }))
        } else if symptom == Symptom::Miss && day.window != self.whole_run() {
            self.miss_in_whole_run(day.stressors, sample)
        } else {
            Ok(None)
        }
    }

    fn whole_run(&self) -> Range<Time> {
        let timing = self.given.scenario().timing;
        timing.measure_from..timing.end
    }

    /// Judges stress over the whole run, because its own window fails even with no stress.
    fn miss_in_whole_run(&self, mut stressors: Vec<Stressor>, sample: &Sample) -> Result<Option<Breach>> {
        stressors.iter_mut().for_each(|stressor| stressor.end_after(WINDOW));
        self.run_and_judge(BadDay { stressors, window: self.whole_run(), skip: Span::ZERO }, sample)
    }

    fn fails_unstressed(&self, window: &Range<Time>) -> bool {
        self.unstressed.as_ref().is_some_and(|profile| profile.used(window) > 1.0)
    }
}
