//! Reports on comparisons of policies: the CSV files, the terminal summary and the HTML page.

mod appendix;
mod cluster;
pub(super) mod decisions;
mod incidents;
pub(super) mod overview;
mod page;
pub(super) mod problems;
mod services;
pub(super) mod summary;

pub(crate) use appendix::{Provenance, assumptions};
pub(crate) use page::{evidence, page};
pub(crate) use summary::summary;

use std::io;

use super::folder::Folder;
use super::remedy;
use super::results::Results;
use crate::study::comparison::Comparison;

/// Writes `runs.csv`, `summary.csv` and `differences.csv`, and `summary.json` if it is wanted. `recommended` has the index
/// of the recommended policy, if any, for each comparison.
pub(crate) fn write(
    comparisons: &[Comparison],
    recommended: &[Option<usize>],
    folder: &Folder,
    json: bool,
) -> io::Result<()> {
    let mut results = Results::create(folder, &[], json)?;
    for (comparison, &recommended) in comparisons.iter().zip(recommended) {
        let first = comparison.first();
        for (index, policy) in comparison.policies.iter().enumerate() {
            let labels = [&comparison.scenario.name, &policy.name].map(|name| name.as_str().into());
            let against = (index > 0).then_some((first.name.as_str(), &first.runs));
            results.add(&labels, policy.assumptions.seeds.start, &policy.runs, against, recommended == Some(index))?;
        }
    }
    if comparisons[0].is_diagnosed {
        remedy::write(comparisons, folder)?;
    }
    results.finish()
}

/// Every caveat with its scenario's name, for CSV and JSON output, which has no place for them.
pub(crate) fn all_caveats(comparisons: &[Comparison]) -> impl Iterator<Item = String> {
    comparisons.iter().flat_map(|comparison| {
        summary::caveats(comparison).into_iter().map(|caveat| format!("{}, {caveat}", comparison.scenario.name))
    })
}
