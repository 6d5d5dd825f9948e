//! The functions of Terraform that scaling settings usually pass through. The result of any other is unknown.

use std::rc::Rc;

use super::value::{Attributes, Evaluated, Invalid, Kind, Value};
use crate::error::SourceSpan;

/// The functions that only move the elements of a collection about, so that an element may be unknown.
const OF_COLLECTIONS: [&str; 12] = [
    "concat",
    "element",
    "keys",
    "length",
    "lookup",
    "merge",
    "nonsensitive",
    "one",
    "sensitive",
    "tolist",
    "tomap",
    "values",
];

pub(super) fn call(name: &str, arguments: &[Value], place: &SourceSpan) -> Evaluated {
    let needs_known = !OF_COLLECTIONS.contains(&name) || arguments.iter().any(Value::is_unknown);
    if let Some(unknown) = Kind::derived(name, arguments).filter(|_| needs_known) {
        return Ok(unknown.at(place));
    }
    match select(name, arguments)? {
        Some(selected) => Ok(selected),
        None => Ok(compute(name, arguments, place)?.at(place)),
    }
}

/// The functions that return a part of their arguments, which keeps its place. `None` for any other.
fn select(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    let first = |is_wanted: fn(&&Value) -> bool| arguments.iter().find(is_wanted).cloned().ok_or(Invalid);
    match (name, arguments) {
        ("sensitive" | "nonsensitive" | "tomap", [value]) => Ok(value.clone()),
        ("tonumber" | "tostring" | "tobool" | "tolist" | "toset", [null]) if null.is_null() => Ok(null.clone()),
        ("tonumber", [value]) => Ok(Kind::Number(value.number()?).at(&value.place)),
        ("tostring", [value]) => Ok(Kind::Text(value.text()?.into()).at(&value.place)),
        ("tobool", [value]) => Ok(Kind::Bool(value.flag()?).at(&value.place)),
        ("coalesce", _) => first(|it| !it.is_null() && !it.text().is_ok_and(|text| text.is_empty())),
        ("coalescelist", _) => first(|it| it.items().is_ok_and(|items| !items.is_empty())),
        ("lookup", [map, key, default @ ..]) if !map.is_null() => {
            map.get(&key.text()?).or(default.first().cloned().ok_or(Invalid))
        }
        ("element", [list, index]) => {
            let (items, index) = (list.items()?, index.number()? as i64);
            Ok(items[index.checked_rem_euclid(items.len() as i64).ok_or(Invalid)? as usize].clone())
        }
        ("one", [list]) => match &list.items()?[..] {
            [] => Ok(Kind::Null.at(&list.place)),
            [only] => Ok(only.clone()),
            _ => Err(Invalid),
        },
        _ => return Ok(None),
    }
    .map(Some)
}

fn compute(name: &str, arguments: &[Value], place: &SourceSpan) -> Evaluated<Kind> {
    let numbers = || arguments.iter().map(Value::number).collect::<Evaluated<Vec<_>>>().map(Vec::into_iter);
    let texts = |list: &Value| list.items()?.iter().map(Value::text).collect::<Evaluated<Vec<_>>>();
    let text = |text: &str| Kind::Text(text.into());
    let list = |items: Vec<Value>| Kind::List(items.into());
    Ok(match (name, arguments) {
        ("min", _) => Kind::Number(numbers()?.reduce(f64::min).ok_or(Invalid)?),
        ("max", _) => Kind::Number(numbers()?.reduce(f64::max).ok_or(Invalid)?),
        ("abs", [number]) => Kind::Number(number.number()?.abs()),
        ("ceil", [number]) => Kind::Number(without_rounding_error(number.number()?).ceil()),
        ("floor", [number]) => Kind::Number(without_rounding_error(number.number()?).floor()),
        ("lower", [value]) => text(&value.text()?.to_lowercase()),
        ("upper", [value]) => text(&value.text()?.to_uppercase()),
        ("trimspace", [value]) => text(value.text()?.trim()),
        ("join", [separator, parts]) => text(&texts(parts)?.join(&separator.text()?)),
        ("split", [separator, whole]) if !separator.text()?.is_empty() => {
            list(whole.text()?.split(&separator.text()?).map(|part| text(part).at(place)).collect())
        }
        ("length", [value]) => {
            Kind::Number(value.text().map(|it| it.chars().count()).or_else(|_| Ok(value.items()?.len()))? as f64)
        }
        ("contains", [all, wanted]) => Kind::Bool(all.items()?.iter().any(|item| item.equals(wanted))),
        ("alltrue" | "anytrue", [all]) => {
            let flags = all.items()?.iter().map(Value::flag).collect::<Evaluated<Vec<_>>>()?;
            Kind::Bool(if name == "alltrue" { !flags.contains(&false) } else { flags.contains(&true) })
        }
        ("toset", [all]) => Kind::set(all.items()?),
        ("tolist" | "values", [all]) => list(all.items()?),
        ("keys", [map]) => list(map.attributes()?.keys().map(|key| text(key).at(place)).collect()),
        ("concat", _) => list(arguments.iter().map(Value::items).collect::<Evaluated<Vec<_>>>()?.concat()),
        ("flatten", [all]) => list(flattened(all)),
        ("compact", [all]) => {
            list(all.items()?.into_iter().filter(|it| it.text().is_ok_and(|text| !text.is_empty())).collect())
        }
        ("merge", _) => {
            let maps = arguments.iter().filter(|map| !map.is_null()).map(|map| map.attributes().cloned());
            Kind::Map(Rc::new(maps.collect::<Evaluated<Vec<Attributes>>>()?.into_iter().flatten().collect()))
        }
        _ => Kind::unknown_result(&format!("the function {name}"), name, arguments),
    })
}

/// Terraform's numbers have 512 bits, so that 1.1 x 50 is not above 55.
fn without_rounding_error(number: f64) -> f64 {
    crate::units::significant(number, 13)
}

fn flattened(value: &Value) -> Vec<Value> {
    match &value.kind {
        Kind::List(items) | Kind::Set(items) => items.iter().flat_map(flattened).collect(),
        _ => vec![value.clone()],
    }
}
