//! Picks the rows that are requests from a log that has others too, as those of k6 and Gatling do.

use super::cell::cell;
use super::options::Options;

#[derive(Default)]
pub(super) struct RowFilter {
    /// Words that are all among the cells of a row of the wanted kind.
    kind: Vec<String>,
    /// A wanted row has one of these words among its cells. Empty to want every row.
    series: Vec<String>,
    /// Whether the log is JMeter's, and has rows that sum up several of its others.
    has_transactions: bool,
}

/// How JMeter's message for a transaction begins.
const TRANSACTION: &str = "Number of samples in transaction";

impl RowFilter {
    /// The filter for a log with these first rows and, if it is JSON Lines, these keys. `series` narrows it further.
    pub fn of(rows: &[Vec<String>], keys: &[String], options: &Options) -> Self {
        let column_of = |word: &str| rows.iter().find_map(|row| row.iter().position(|cell| cell == word));
        let has = |column: usize, word: &str| rows.iter().any(|row| cell(row, column) == word);
        let key = |name: &str| keys.iter().position(|key| key == name);
        let is_k6_json = key("type").is_some_and(|column| has(column, "Point") || has(column, "Metric"));
        // The column that says what kind of row it is, and the kind that is a request.
        let of_k6 = if is_k6_json { key("metric") } else { column_of("http_reqs").or(column_of("iteration_duration")) };
        let is_gatling = has(0, "RUN") || (has(0, "USER") && has(0, "REQUEST"));
        let kind = of_k6.map(|column| (column, "http_reqs")).or(is_gatling.then_some((0, "REQUEST")));
        let named_kind = |column: usize| options.series.iter().map(String::as_str).find(|name| has(column, name));
        let words = kind.map(|(column, requests)| named_kind(column).unwrap_or(requests));
        let words = words.into_iter().chain((is_k6_json && kind.is_some()).then_some("Point"));
        // With no other rows but the headings, the transactions are all that was saved.
        let transactions = rows.iter().filter(|row| is_transaction(row)).count();
        let has_transactions = transactions > 0 && transactions + 1 < rows.len() && options.series.is_empty();
        Self { has_transactions, kind: words.map(str::to_owned).collect(), series: options.series.clone() }
    }

    pub fn is_of_kind(&self, cells: &[impl AsRef<str>]) -> bool {
        self.kind.iter().all(|word| has_cell(cells, word))
    }

    pub fn keeps(&self, cells: &[impl AsRef<str>]) -> bool {
        !(self.has_transactions && is_transaction(cells))
            && self.is_of_kind(cells)
            && (self.series.is_empty() || self.series.iter().any(|word| has_cell(cells, word)))
    }

    /// Such as " of the rows with `http_reqs`". Empty if every row is kept.
    pub fn description(&self) -> String {
        if self.has_transactions {
            return " of the rows that are not transactions".into();
        }
        let series = Some(self.series.join("` or `")).filter(|words| !words.is_empty() && !self.kind.contains(words));
        let words = Vec::from_iter(self.kind.iter().take(1).cloned().chain(series));
        if words.is_empty() { String::new() } else { format!(" of the rows with `{}`", words.join("` and `")) }
    }
}

fn has_cell(cells: &[impl AsRef<str>], word: &str) -> bool {
    cells.iter().any(|cell| cell.as_ref() == word)
}

fn is_transaction(cells: &[impl AsRef<str>]) -> bool {
    cells.iter().any(|cell| cell.as_ref().starts_with(TRANSACTION))
}
