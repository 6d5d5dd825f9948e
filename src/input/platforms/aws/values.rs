//! Reads values that may come from the parameters of a CloudFormation template.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::placeholder::Placeholder;
use crate::scenario::MAX_REPLICAS;
use crate::units::Span;

/// Returns `value`, unless it holds a placeholder for something known only at deployment. The error says how to
/// supply the value.
pub(super) fn require_resolved<'a, 'v>(value: &'a Value<'v>) -> Result<&'a Value<'v>> {
    let Some(Placeholder { name, choices }) = value.as_text().and_then(Placeholder::within) else { return Ok(value) };
    let key = if name.starts_with("Fn::") { value.path.clone() } else { format!("Parameters.{name}.Default") };
    let choices = if choices.is_empty() { choices } else { format!(", where VALUE is one of {choices}") };
    Err(value
        .error(format_args!("comes from `{name}`, whose value is not in the file"))
        .remedy(format!("give it with `--set policy.{key}=VALUE`{choices}")))
}

/// Warns that `key` is not modelled, unless its value is empty or `neutral`, which is the value that turns nothing on.
pub(super) fn unmodelled_unless<'a>(table: &Table<'a>, key: &'a str, neutral: &str) {
    let is_neutral = |json: &serde_json::Value| json.to_string().trim_matches('"').eq_ignore_ascii_case(neutral);
    let has_effect = |value: &Value<'_>| match value.node.to_json() {
        serde_json::Value::Array(items) => !items.is_empty(),
        serde_json::Value::Object(settings) => !settings.values().all(is_neutral),
        scalar => !is_neutral(&scalar),
    };
    table.get(key).filter(has_effect).inspect(Value::warn_unmodelled);
}

pub(super) fn number(value: &Value<'_>) -> Result<f64> {
    require_resolved(value)?.number_in(-1e15..=1e15)
}

pub(super) fn count(value: &Value<'_>) -> Result<u32> {
    require_resolved(value)?.whole(0..=MAX_REPLICAS)
}

pub(super) fn seconds(value: &Value<'_>) -> Result<Span> {
    require_resolved(value)?.whole(0..=30 * 86_400).map(|seconds| Span::of_seconds(seconds.into()))
}
