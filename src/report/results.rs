//! The columns of `runs.csv` and `summary.csv`.

use super::sheet::{Cell, Sheet};
use crate::measure::Measure;
use crate::study::Outcome;

/// A row for each run.
pub(crate) fn runs(outcomes: &[Outcome]) -> Sheet {
    let columns = ["scenario", "policy", "seed"].into_iter().chain(Measure::ALL.iter().map(|measure| measure.name()));
    let rows = outcomes.iter().flat_map(|outcome| {
        outcome.case.seeds.clone().zip(&outcome.runs).map(|(seed, run)| {
            let measures = Measure::ALL.iter().map(|&measure| run[measure].into());
            names(outcome).chain([Cell::Whole(seed)]).chain(measures).collect()
        })
    });
    Sheet { columns: columns.map(str::to_owned).collect(), rows: rows.collect() }
}

/// A row for each case, with means over its seeds.
pub(crate) fn summary(outcomes: &[Outcome]) -> Sheet {
    let measures = Measure::ALL.iter().flat_map(|measure| [measure.name().into(), format!("{}_ci", measure.name())]);
    let rows = outcomes.iter().map(|outcome| {
        let estimates = Measure::ALL.iter().map(|&measure| outcome.estimate(measure));
        let cells = estimates.flat_map(|estimate| [estimate.map(|e| e.mean), estimate.and_then(|e| e.half_width)]);
        names(outcome).chain([Cell::Whole(outcome.case.runs())]).chain(cells.map(Cell::from)).collect()
    });
    let columns = ["scenario", "policy", "seeds"].map(str::to_owned).into_iter().chain(measures);
    Sheet { columns: columns.collect(), rows: rows.collect() }
}

fn names(outcome: &Outcome) -> impl Iterator<Item = Cell> {
    [outcome.case.scenario.name().into(), outcome.case.policy.name().into()].into_iter()
}
