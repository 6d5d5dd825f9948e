//! Reads a requirement: `error_rate <= 0.1%`, `machine_hours <= 1.05 * baseline`, `verdict != self-induced`.

use super::doc::value::{parse_number, parse_span};
use crate::error::{Error, Result, suggest};
use crate::measure::requirement::{Condition, Limit, Relation, Requirement};
use crate::measure::verdict::Verdict;
use crate::measure::{Measure, Unit};
use crate::scenario::Scenario;
use crate::study::backtest::score::{Score, Tolerance};

/// Comparison operators, tried in order, so `<=` must come before its prefix `<`.
const RELATIONS: [(&str, Relation); 8] = [
    ("<=", Relation::AtMost),
    (">=", Relation::AtLeast),
    ("==", Relation::Exactly),
    ("≤", Relation::AtMost),
    ("≥", Relation::AtLeast),
    ("<", Relation::Below),
    (">", Relation::Above),
    ("=", Relation::Exactly),
];

/// The name that a requirement begins with, and the rest of it, in lower case.
fn split_name(text: &str) -> (String, String) {
    let lower = text.trim().to_lowercase();
    let rest = lower.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '-');
    (lower[..lower.len() - rest.len()].replace('-', "_"), rest.trim().into())
}

/// Reads a requirement of `backtest`, such as `replica_hours <= 5%`. A percentage limits the relative error, and any
/// other amount the difference from the real value.
pub(crate) fn parse_tolerance(text: &str) -> Result<Tolerance> {
    let (name, rest) = split_name(text);
    let error = |cause: String, remedy: String| Error::new(format!("the requirement `{text}` {cause}")).remedy(remedy);
    let named = Score::NAMED.iter().find(|(known, _)| *known == name || name.strip_suffix("_error") == Some(known));
    let unknown =
        || error(format!("has no measure `{name}` of a backtest"), suggest(&name, &Score::NAMED.map(|it| it.0)));
    let &(name, score) = named.ok_or_else(unknown)?;
    let ceilings = RELATIONS.into_iter().filter(|(_, relation)| matches!(relation, Relation::AtMost | Relation::Below));
    let tolerance = ceilings.into_iter().find_map(|(sign, relation)| {
        let bound = rest.strip_prefix(sign)?.replace(' ', "");
        let is_relative = bound.ends_with('%');
        let limit =
            parse_amount(&bound, if is_relative { Unit::Share } else { score.unit() }).filter(|&it| it >= 0.0)?;
        Some(Tolerance { text: text.trim().into(), score, relation, limit, is_relative })
    });
    let remedy = format!("write the most that the simulated value may differ from the real one, as in `{name} <= 10%`");
    tolerance.ok_or_else(|| error("cannot be read".into(), remedy))
}

/// Reads a requirement, which may begin with `service.NAME.`.
pub(crate) fn parse(text: &str) -> Result<Requirement> {
    let Some((service, rest)) = text.trim().strip_prefix("service.").and_then(|rest| rest.split_once('.')) else {
        return parse_unscoped(text);
    };
    let requirement = parse_unscoped(rest)?.for_service(service);
    if requirement.needs_baseline() {
        let cause = format!("the requirement `{text}` is about one service, and a baseline is of the whole scenario");
        return Err(Error::new(cause).remedy("give it a fixed limit"));
    }
    Ok(requirement)
}

/// Fails if a requirement names a service that the scenario does not.
pub(crate) fn check_services(requirements: &[Requirement], scenario: &Scenario) -> Result<()> {
    let names = Vec::from_iter(scenario.services.iter().filter(|_| scenario.names_services).map(|it| it.name.as_str()));
    let is_unknown = |service: &&str| !names.contains(service);
    match requirements.iter().find_map(|it| Some((&it.text, it.service.as_deref().filter(is_unknown)?))) {
        None => Ok(()),
        Some((text, service)) => {
            let cause =
                format!("the requirement `{text}` is about `{service}`, and {} has no such service", scenario.name);
            let remedy =
                if names.is_empty() { format!("remove `service.{service}.`") } else { suggest(service, &names) };
            Err(Error::new(cause).remedy(remedy))
        }
    }
}

fn parse_unscoped(text: &str) -> Result<Requirement> {
    let (name, rest) = split_name(text);
    let rest = rest.as_str();
    let error = |cause: &str, remedy: &str| Error::new(format!("the requirement `{text}` {cause}")).remedy(remedy);
    let test = if name == "verdict" { parse_verdicts(rest) } else { parse_limit(&name, rest) };
    let test = test.map_err(|(cause, remedy)| error(&cause, &remedy))?;
    let warning = doubt(&test, rest).map(|doubt| format!("the requirement `{}` {doubt}", text.trim()));
    Ok(Requirement { text: text.trim().into(), service: None, test, warning })
}

/// What is suspect about a condition that is valid. `bound` is its text after the measure's name.
fn doubt(test: &Condition, bound: &str) -> Option<String> {
    let limit = match test {
        Condition::Verdict(allowed) => {
            return (allowed.len() == Verdict::NAMED.len())
                .then(|| "can never fail, since it allows every verdict".into());
        }
        Condition::Limit(limit) => limit,
    };
    let (measure, plus) = (limit.measure, limit.plus);
    let is_ceiling = matches!(limit.relation, Relation::AtMost | Relation::Below);
    let may_be_negative = matches!(measure, Measure::HoursSaved | Measure::Jitter);
    // The amount comes last, unless it is zero.
    let is_bare_number = plus != 0.0 && bound.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    match measure.unit() {
        Unit::Share if is_ceiling && plus >= 1.0 => {
            Some("can never fail, since its limit is 100%; for one percent, write `1%`".into())
        }
        Unit::Seconds if is_bare_number && !measure.name().ends_with("_seconds") => {
            Some(format!("needs a unit, and is read as {plus} seconds; write `{plus}ms` or `{plus}s`"))
        }
        _ if limit.relation.is_floor()
            && limit.times_baseline.is_none()
            && !may_be_negative
            && limit.relation.holds(0.0, plus) =>
        {
            Some(format!("can never fail, since `{}` is never below 0", measure.name()))
        }
        _ => None,
    }
}

/// A cause and a remedy.
type ParseError = (String, String);

/// Parses the text after `verdict` into the set of verdicts that pass.
fn parse_verdicts(rest: &str) -> Result<Condition, ParseError> {
    let mut words = rest.split(|c: char| !c.is_alphabetic() && c != '-').filter(|word| !word.is_empty()).peekable();
    let negated = rest.starts_with("!=") || words.next_if_eq(&"not").is_some();
    let is_list = words.next_if_eq(&"in").is_some();
    if words.peek().is_none() || !(is_list || rest.starts_with('=') || rest.starts_with("!=")) {
        let remedy = "write `verdict == steady`, `verdict != self-induced` or `verdict in steady, tracking`";
        return Err(("is no test of a verdict".into(), remedy.into()));
    }
    let unknown = |word: &str| (format!("has no verdict `{word}`"), suggest(word, &Verdict::NAMED.map(|it| it.0)));
    let named = words.map(|word| Verdict::named(word).ok_or_else(|| unknown(word))).collect::<Result<Vec<_>, _>>()?;
    Ok(Condition::Verdict(
        Verdict::NAMED.into_iter().map(|it| it.1).filter(|it| named.contains(it) != negated).collect(),
    ))
}

/// Parses the operator and the bound that follow the measure `name`.
fn parse_limit(name: &str, rest: &str) -> Result<Condition, ParseError> {
    let names: Vec<_> = Measure::ALL.iter().map(|measure| measure.name()).chain(["verdict"]).collect();
    let measure = Measure::named(name).ok_or_else(|| (format!("has no measure `{name}`"), suggest(name, &names)))?;
    let example = match measure.unit() {
        Unit::Share => "0.1%",
        Unit::Seconds => "250ms",
        Unit::Count | Unit::Hours | Unit::Plain => "4",
    };
    let malformed = || {
        let remedy = format!(
            "write it like `{name} <= {example}`, `{name} <= 1.05 * baseline` or `{name} <= baseline + {example}`"
        );
        ("cannot be read".to_owned(), remedy)
    };
    let related = RELATIONS.into_iter().find_map(|(sign, relation)| Some((relation, rest.strip_prefix(sign)?)));
    let (relation, bound) = related.ok_or_else(malformed)?;
    let (times_baseline, plus) = parse_bound(&bound.replace(' ', ""), measure.unit()).ok_or_else(malformed)?;
    if measure.unit() == Unit::Share && plus > 1.0 {
        return Err((format!("has a limit of {}%", plus * 100.0), format!("for {plus}%, write the percent sign")));
    }
    Ok(Condition::Limit(Limit { measure, relation, times_baseline, plus }))
}

/// Parses a bound such as `1.05*baseline+2` into the factor on the baseline, if any, and the amount to add.
fn parse_bound(text: &str, unit: Unit) -> Option<(Option<f64>, f64)> {
    let Some((before, after)) = text.split_once("baseline") else { return Some((None, parse_amount(text, unit)?)) };
    let (after, plus) = after.split_at(after.find(['+', '-']).unwrap_or(after.len()));
    let factor = match (before, after) {
        ("", "") => 1.0,
        (factor, "") => parse_number(factor.strip_suffix('*')?)?,
        ("", factor) => parse_number(factor.strip_prefix('*')?)?,
        _ => return None,
    };
    let plus = if plus.is_empty() { 0.0 } else { parse_amount(plus.trim_start_matches('+'), unit)? };
    factor.is_finite().then_some((Some(factor), plus))
}

/// Parses a signed number in a measure's unit, such as `0.1%`, `250ms` or `4h`.
fn parse_amount(text: &str, unit: Unit) -> Option<f64> {
    let (sign, text) = text.strip_prefix('-').map_or((1.0, text), |text| (-1.0, text));
    let number = parse_number(text).filter(|_| unit == Unit::Share || !text.contains('%'));
    let amount = number.or_else(|| match unit {
        Unit::Seconds => Some(parse_span(text)?.seconds()),
        Unit::Hours => parse_number(text.strip_suffix('h')?),
        Unit::Count | Unit::Share | Unit::Plain => None,
    });
    amount.filter(|amount| amount.is_finite()).map(|amount| sign * amount)
}
