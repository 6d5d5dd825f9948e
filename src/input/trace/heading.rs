//! Infers what a column or a series holds from its name: its unit, and whether it is traffic, a total or a label.

use super::number::is_blank;
use super::value_kind::{ValueKind, rate_abbreviation, rate_per};
use crate::input::doc::value::parse_span;
use crate::units::Span;

/// Whether a cell could stand in a row of units below the headings.
pub(super) fn is_unit(cell: &str) -> bool {
    const UNITS: [&str; 16] = [
        "s", "ms", "sec", "seconds", "min", "minutes", "h", "utc", "unix", "epoch", "count", "n", "%", "unit", "units",
        "iso8601",
    ];
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    is_blank(cell)
        || is_bracketed
        || cell.contains('/')
        || UNITS.contains(&&*cell.to_lowercase())
        || rate_abbreviation(cell).is_some()
}

/// A heading in lower case without its `{...}` labels, whose values are arbitrary: `{path="/s"}` is not a unit.
fn without_labels(heading: &str) -> String {
    String::from_iter(heading.split(['{', '}']).step_by(2)).to_lowercase()
}

pub(in crate::input) fn words(heading: &str) -> Vec<String> {
    let spelled = without_labels(heading).replace('/', " per ").replace('%', " percent ");
    spelled.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Whether a query multiplies or divides its result, which makes its unit unknown.
fn has_arithmetic(heading: &str) -> bool {
    let heading = without_labels(heading).replace(' ', "");
    heading.contains('*') || heading.contains(")/")
}

/// The value kind that all the headings imply, if they agree.
pub(super) fn common_value_kind(headings: &[String]) -> Option<ValueKind> {
    let first = infer_value_kind(headings.first()?);
    first.filter(|_| headings.iter().all(|heading| infer_value_kind(heading) == first))
}

/// The value kind that a heading implies. A bare `rate` or `count` implies none.
pub(super) fn infer_value_kind(heading: &str) -> Option<ValueKind> {
    let (heading, words) = (without_labels(heading), words(heading));
    if has_arithmetic(&heading) || is_not_traffic(&heading) {
        return None;
    }
    // Datadog's functions change the unit of the count inside them.
    if heading.contains(".as_count()") && heading.split(':').next().is_some_and(|start| start.contains('(')) {
        return rate_per(heading.strip_prefix("per_")?.split('(').next()?);
    }
    if heading.contains(".as_count()") || heading == "requestcount" {
        return Some(ValueKind::PerBucket);
    }
    if heading.contains(".as_rate()") || (heading.contains("rate(") && heading.ends_with(')')) {
        return Some(ValueKind::PerSecond);
    }
    let stated =
        words.windows(2).find_map(|pair| ["per", "pro", "par"].contains(&&*pair[0]).then(|| rate_per(&pair[1]))?);
    stated
        .or_else(|| words.iter().find_map(|word| rate_abbreviation(word)))
        .or(heading.ends_with("_total").then_some(ValueKind::Counter))
}

/// Whether a heading names something other than a number of requests, such as latency or CPU.
pub(super) fn is_not_traffic(heading: &str) -> bool {
    let words = words(heading);
    let has = |any: &[&str]| words.iter().any(|word| any.contains(&&**word));
    let is_requests_per = |pair: &[String]| ["req", "reqs", "requests"].contains(&&*pair[0]) && pair[1] == "per";
    // The `_count` of a histogram of times counts requests, and a service may be called `memory`.
    let counts_requests = has(&["count", "samplecount", "rps", "qps", "rpm"]) || words.windows(2).any(is_requests_per);
    // CloudWatch and Azure report each request as a sample of 1.
    let is_statistic = has(&["requestcount"]) || words.get(1..).is_some_and(|rest| rest == ["of", "requests"]);
    let is_mean_of_ones = is_statistic && ["average", "minimum", "maximum"].contains(&&*words[0]);
    is_mean_of_ones
        || has(&["quantile", "percent", "ratio", "p50", "p95", "p99"])
        || (!counts_requests && has(&["cpu", "memory", "bytes", "latency", "duration", "seconds", "milliseconds"]))
}

/// The range of a PromQL `increase(...[range])` in a heading, which is the time that each value covers.
pub(super) fn increase_range(heading: &str) -> Option<Span> {
    query_range(heading.split_once("increase(").filter(|_| !has_arithmetic(heading))?.1)
}

/// The last `[range]` of a PromQL query in a heading.
pub(super) fn query_range(heading: &str) -> Option<Span> {
    parse_span(heading.rsplit_once('[')?.1.split([']', ':']).next()?)
}

/// Whether a heading names the sum of the other columns or series. `requests_total` and `/api/all` do not.
pub(super) fn names_a_total(heading: &str) -> bool {
    let heading = without_labels(heading);
    let is_total = |word: &str| ["total", "totals", "all", "overall", "aggregated", "gesamt", "summe"].contains(&word);
    heading == "sum" || heading.split([' ', ':', '(', ')']).any(is_total)
}

/// The name of a total that stands among the names of its parts. Adding them all up would count the parts twice.
pub(in crate::input) fn total_among_parts<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    let (totals, parts): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| names_a_total(name));
    totals.first().copied().filter(|_| !parts.is_empty())
}

/// Whether a heading names a column whose numbers identify series, such as status codes.
pub(super) fn names_a_label(heading: &str) -> bool {
    ["status", "code", "statuscode", "httpstatus", "responsecode", "partition", "shard"]
        .contains(&&*words(heading).concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_statement_in_a_heading_gives_the_unit() {
        assert_eq!(infer_value_kind("requests_per_second"), Some(ValueKind::PerSecond));
        assert_eq!(infer_value_kind("Anfragen pro Minute"), Some(ValueKind::PerMinute));
        assert_eq!(infer_value_kind("sum(rate(http_requests_total{job=\"cpu\"}[1m]))"), Some(ValueKind::PerSecond));
        assert_eq!(infer_value_kind("rate(request_duration_seconds_count[1m])"), Some(ValueKind::PerSecond));
        assert_eq!(infer_value_kind("rate(hits{code=~\"2.*\"}[1m])"), Some(ValueKind::PerSecond));
        assert_eq!(infer_value_kind("memory-service req/s"), Some(ValueKind::PerSecond));
        assert_eq!(infer_value_kind("hits_total{pod=\"a\"}"), Some(ValueKind::Counter));
        assert_eq!(infer_value_kind("per_minute(sum:hits{*}.as_count())"), Some(ValueKind::PerMinute));
        for heading in [
            "cumsum(sum:hits{*}.as_count())",
            "increase(hits_total{pod=\"a\"}[1m])",
            "rate",
            "count",
            "60 * sum(rate(x[1m]))",
            "hits{path=\"/s\"}",
            "rate(a[1m]) / rate(b[1m])",
            "histogram_quantile(0.99, sum(rate(x_bucket[1m])))",
            "rate(container_cpu_usage_seconds_total[1m])",
            "Error rate(%)",
        ] {
            assert_eq!(infer_value_kind(heading), None, "{heading}");
        }
    }
}
