//! Runs a grid of cases, and hands each run to a sink as soon as it is finished.

use std::io;

use rayon::prelude::*;

use super::case::{Progress, RunOptions};
use super::space::{Space, nth_point, point_count};
use crate::error::Error;
use crate::measure::Measures;

/// Receives a sweep's finished runs. A case is identified by its number, and a run by its index among the seeds.
pub(crate) trait Sink: Sync {
    /// Whether an earlier, interrupted attempt at the sweep finished this run.
    fn has(&self, case: u32, run: u32) -> bool;

    /// Stores one of a case's `run_count` runs.
    fn finished(&self, case: u32, run: u32, run_count: u32, measures: &Measures) -> io::Result<()>;

    /// Records a run that could not be made, which excludes its whole case from the results.
    fn skipped(&self, case: u32, run: u32, why: &Error) -> io::Result<()>;
}

/// Runs the cases with these numbers. Cases are numbered through all the points of the space for each pair of scenario
/// and policy in turn. `progress` counts in cases.
pub(crate) fn sweep(
    space: &impl Space,
    options: RunOptions,
    numbers: impl Iterator<Item = u32> + Send,
    sink: &impl Sink,
    progress: Progress<'_>,
) -> io::Result<()> {
    let sizes = space.sizes();
    let points = point_count(&sizes);
    let case = |number: u32| {
        let (pair, point) = (u64::from(number) / points, u64::from(number) % points);
        space.case(pair as usize, &nth_point(&sizes, point), options)
    };
    // Threads take the next number as they come free, so none is left idle while work remains.
    numbers.par_bridge().try_for_each(|number| match case(number) {
        Err(why) => {
            progress(1.0);
            if sink.has(number, 0) { Ok(()) } else { sink.skipped(number, 0, &why) }
        }
        Ok(case) => (0..case.seed_count() as u32).into_par_iter().try_for_each(|run| {
            let progress = |share: f64| progress(share / case.seed_count() as f64);
            if sink.has(number, run) {
                progress(1.0);
                return Ok(());
            }
            match case.run(case.seeds.start + u64::from(run), Vec::new(), &progress) {
                Ok(measures) => sink.finished(number, run, case.seed_count() as u32, &measures),
                Err(why) => sink.skipped(number, run, &why),
            }
        }),
    })
}
