//! Reports on a calibration: its figures, what it noticed, what it could not tell, and how well the model matches.

pub(crate) mod scenario;
mod words;

use std::io;

use super::backtest;
use super::document::{Block, Document, Grid};
use super::folder::Folder;
use super::sheet::{Cell, RowSet};
use crate::input::calibration::name;
use crate::study::backtest::Backtest;
use crate::study::backtest::score::Scored;
use crate::study::calibrate::Calibration;
use crate::study::calibrate::figure::Figure;
use crate::study::calibrate::finding::Finding;
use crate::study::calibrate::fit::Fit;

/// Writes `fit.csv`, and `fit.json` if it is wanted.
pub(crate) fn write(fit: &Fit, folder: &Folder, json: bool) -> io::Result<()> {
    let numbers = fit.0.iter().filter(|(figure, _)| **figure != Figure::RandomBalancer);
    let rows = numbers.map(|(&figure, fitted)| {
        let [low, high] = fitted.range.map(Cell::from);
        vec![name(figure).into(), fitted.value.into(), low, high, fitted.source.name().into()]
    });
    RowSet::new(&["key", "value", "low", "high", "source"], rows).save(folder, "fit", json)
}

/// A sentence for each thing that the calibration noticed.
pub(crate) fn findings(calibration: &Calibration) -> Vec<String> {
    calibration.findings.iter().copied().map(words::finding).collect()
}

/// A sentence for each figure that the history does not settle.
pub(crate) fn unknowns(fit: &Fit) -> Vec<String> {
    fit.0.iter().filter_map(|(&figure, fitted)| words::unknown(figure, fitted)).collect()
}

/// The result for a terminal or, with `backtest`, for a page. `next` is the command to run next.
pub(crate) fn document(
    calibration: &Calibration,
    scores: &[Scored],
    backtest: Option<&Backtest>,
    next: String,
) -> Document {
    let (history, fit) = (&calibration.playback.history, &calibration.fit);
    let held_back = history.step * (history.rows() - calibration.held_back_from) as i64;
    let scored = match held_back.is_zero() {
        true => "the history that it was fitted on".to_owned(),
        false => format!("the last {held_back} of the history, which it was not fitted on"),
    };
    let figures = fit.0.iter().map(|(&figure, fitted)| {
        vec![
            name(figure).into(),
            words::value(figure, fitted.value),
            words::range(figure, fitted),
            fitted.source.name().into(),
        ]
    });
    let unknowns = unknowns(fit);
    let background_errors = calibration.findings.iter().find_map(|finding| match finding {
        Finding::BackgroundErrors(share) => Some(*share),
        _ => None,
    });
    let mut blocks = vec![
        Block::Title(format!("Calibration on {} of history", history.span())),
        Block::Lead(backtest::lead(scores, &scored, background_errors.unwrap_or(0.0))),
        Block::List(findings(calibration)),
    ];
    blocks.extend(backtest.into_iter().flat_map(|backtest| backtest::charts(backtest, !held_back.is_zero())));
    blocks.extend([backtest::table(scores), Block::Grid(Grid::new(["key", "value", "90% range", "source"], figures))]);
    blocks.extend((!unknowns.is_empty()).then(|| Block::Heading("What the history cannot tell".into())));
    blocks.extend([Block::List(unknowns), Block::Heading("What to do next".into())]);
    blocks.extend(calibration.most_useful.map(|it| Block::Text(words::next_measurement(it))));
    blocks.extend([
        Block::Text("Run the scenario, and add `-p FILE` for each policy to compare:".into()),
        Block::Command(next),
    ]);
    Document(blocks)
}
