//! Formats numbers for people to read, and escapes user text for terminals, Markdown and shells.

use crate::measure::Unit;
use crate::scenario::timing::Timing;
use crate::study::estimate::Estimate;
use crate::units::{Time, grouped, significant};

pub(super) const REVERSAL_DEFINITION: &str = "A reversal is a scale-up after a scale-down, or the opposite.";

/// Replaces with spaces the characters that would control a terminal or break XML.
pub(crate) fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// Escapes text so that Markdown shows it literally.
pub(super) fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).trim_start().chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '\\' | '!' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' | '@' => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

/// A `scalesim` command line.
pub(crate) fn command(words: impl IntoIterator<Item = String>) -> String {
    arguments(["scalesim".to_owned()].into_iter().chain(words))
}

/// The arguments `FLAG VALUE` for each of the values.
pub(crate) fn flags(flag: &str, values: impl IntoIterator<Item: ToString>) -> impl Iterator<Item = String> {
    values.into_iter().flat_map(move |value| [flag.to_owned(), value.to_string()])
}

/// Joins words with spaces, quoting each that a shell would otherwise split or expand.
pub(super) fn arguments(words: impl IntoIterator<Item = String>) -> String {
    let quoted = |word: String| {
        let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:,%+".contains(c));
        if is_plain { word } else { shlex::try_quote(&printable(&word)).unwrap_or_default().into_owned() }
    };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

/// A count with its noun, such as `1 reversal` or `84.1 reversals`.
pub(super) fn counted(count: f64, noun: &str) -> String {
    let count = amount(count, Unit::Count);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// A difference with its sign, marked `~` if its confidence interval includes zero.
pub(super) fn difference(difference: Estimate, unit: Unit) -> String {
    let Some(size) = visible_size(difference, unit) else { return "0".into() };
    let sign = if difference.mean < 0.0 { '-' } else { '+' };
    format!("{sign}{size}{}", if is_marked_as_noise(difference, unit) { " ~" } else { "" })
}

pub(super) fn is_marked_as_noise(difference: Estimate, unit: Unit) -> bool {
    difference.is_within_noise() && visible_size(difference, unit).is_some()
}

/// The size of a difference as text, unless both the size and its interval round to nothing.
fn visible_size(difference: Estimate, unit: Unit) -> Option<String> {
    let Rounded { text, is_zero } = rounded(Estimate { mean: difference.mean.abs(), ..difference }, unit);
    (!is_zero).then_some(text)
}

/// A value in the unit that suits its size.
pub(super) fn amount(value: f64, unit: Unit) -> String {
    estimate(Estimate { mean: value, half_width: None }, unit)
}

/// Two values, as in `0.2% to 1.4%`.
pub(super) fn range([low, high]: [f64; 2], unit: Unit) -> String {
    format!("{} to {}", amount(low, unit), amount(high, unit))
}

/// A mean with its interval, such as `0.31 ±0.02%`. An interval that rounds to zero is left out.
pub(super) fn estimate(estimate: Estimate, unit: Unit) -> String {
    rounded(estimate, unit).text
}

/// A mean without its interval, in only the digits that the interval supports.
pub(super) fn supported(estimate: Estimate, unit: Unit) -> String {
    let digits = estimate
        .half_width
        .filter(|&half| half > 0.0 && estimate.mean != 0.0)
        .map_or(3, |half| (magnitude(estimate.mean) - last_supported_place(half) + 1).clamp(1, 3) as usize);
    amount(if digits < 3 { significant(estimate.mean, digits) } else { estimate.mean }, unit)
}

/// A share as a whole percentage, or with one decimal if it is under 1%.
pub(super) fn percent(share: f64) -> String {
    if share < 0.0095 { format!("{:.1}%", 100.0 * share) } else { format!("{}%", grouped((100.0 * share).round())) }
}

/// A time of a run: its date, if the scenario's dates mean something, or else the time since t = 0.
pub(super) fn moment(timing: &Timing, at: Time) -> String {
    let date = timing.calendar.timestamp(at);
    match (timing.has_real_dates, date.as_second() % 60) {
        (false, _) => at.to_string(),
        (true, 0) => date.strftime("%a %-d %b %H:%M UTC").to_string(),
        (true, _) => date.strftime("%a %-d %b %H:%M:%S UTC").to_string(),
    }
}

pub(super) fn capitalised(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// Words as a list in a sentence: `a`, `a and b`, or `a, b and c`.
pub(super) fn and_list(words: &[String]) -> String {
    match words {
        [all @ .., last] if !all.is_empty() => format!("{} and {last}", all.join(", ")),
        _ => words.concat(),
    }
}

/// Each distinct sentence, in order, with the names that it was given with.
pub(super) fn grouped_by_sentence(pairs: impl IntoIterator<Item = (String, String)>) -> Vec<(String, Vec<String>)> {
    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    for (sentence, name) in pairs {
        match groups.iter_mut().find(|(known, _)| *known == sentence) {
            Some((_, names)) => names.push(name),
            None => groups.push((sentence, vec![name])),
        }
    }
    groups
}

/// The power of ten of a number's first digit.
fn magnitude(value: f64) -> i32 {
    libm::log10(significant(value.abs(), 3)).floor() as i32
}

/// The power of ten to round a mean to: that of its interval's first digit, or of the second if the first is a 1.
fn last_supported_place(half_width: f64) -> i32 {
    magnitude(half_width / 2.0)
}

struct Rounded {
    text: String,
    /// Whether both the value and its interval are too small to show.
    is_zero: bool,
}

fn rounded(Estimate { mean, half_width }: Estimate, unit: Unit) -> Rounded {
    // A smaller share is what the flow engine's formulas give where no request would fail.
    const NO_SHARE: f64 = 1e-9;
    let (factor, suffix) = match (unit, mean.abs()) {
        (Unit::Share, NO_SHARE..1e-6) => return Rounded { text: "<0.0001%".into(), is_zero: true },
        (Unit::Share, _) => (100.0, "%"),
        (Unit::Seconds, 1e-9..0.9995) => (1000.0, " ms"),
        (Unit::Seconds, ..999.5) => (1.0, " s"),
        (Unit::Seconds, ..10_800.0) => (1.0 / 60.0, " min"),
        (Unit::Seconds, _) => (1.0 / 3600.0, " h"),
        (Unit::Count | Unit::Hours | Unit::Plain, _) => (1.0, ""),
    };
    let (mean, half_width) = (mean * factor, half_width.map_or(0.0, |half| half * factor));
    if mean.abs() < 1e-6 {
        return Rounded { text: format!("0{suffix}"), is_zero: true };
    }
    // A share that is nearly 100% gets two digits of its distance from 100%, as in 99.952%.
    let is_nearly_all = unit == Unit::Share && (99.0..100.0 - 1e-4).contains(&mean);
    let finest = if is_nearly_all { magnitude(100.0 - mean) - 1 } else { (magnitude(mean) - 2).min(0) };
    let finest = finest.max(match unit {
        Unit::Count => -1,
        Unit::Share => -4,
        Unit::Seconds | Unit::Hours | Unit::Plain => -6,
    });
    let place = if half_width > 0.0 { finest.max(last_supported_place(half_width)) } else { finest };
    let digits = |value: f64| match place {
        0.. => grouped((value / 10_f64.powi(place)).round() * 10_f64.powi(place)),
        _ => format!("{value:.*}", -place as usize),
    };
    let is_non_zero = |digits: &String| digits.contains(|c| ('1'..='9').contains(&c));
    let half_width = Some(digits(half_width)).filter(is_non_zero);
    let is_zero = half_width.is_none() && !is_non_zero(&digits(mean));
    let text = match half_width {
        Some(half) => format!("{} ±{half}{suffix}", digits(mean)),
        None if place >= 0 => digits(mean) + suffix,
        None => format!("{}{suffix}", digits(mean).trim_end_matches('0').trim_end_matches('.')),
    };
    Rounded { text, is_zero }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_has_three_digits_or_the_fewer_that_its_interval_supports() {
        let shown = |mean, half, unit| estimate(Estimate { mean, half_width: Some(half) }, unit);
        assert_eq!(shown(0.003_141, 0.000_3, Unit::Share), "0.31 ±0.03%");
        assert_eq!(shown(0.000_001_04, 0.000_000_6, Unit::Share), "0.0001 ±0.0001%");
        assert_eq!(shown(0.000_009, 0.000_06, Unit::Share), "0.001 ±0.006%");
        assert_eq!(shown(0.368, 1e-6, Unit::Seconds), "368 ms");
        assert_eq!(shown(444.0, 121.0, Unit::Seconds), "440 ±120 s");
        assert_eq!(shown(16_403.7, 52.0, Unit::Hours), "16,400 ±50");
        assert_eq!(shown(10.0, 0.0, Unit::Hours), "10");
        assert_eq!(shown(0.999_523_4, 0.0, Unit::Share), "99.952%");
        assert_eq!(shown(1.578_73e-8, 0.0, Unit::Share), "<0.0001%");
        assert_eq!(shown(1e-12, 0.0, Unit::Share), "0%");
        assert_eq!(supported(Estimate { mean: 0.045_2, half_width: Some(0.003) }, Unit::Share), "4.5%");
    }
}
