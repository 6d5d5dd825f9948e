//! Parses YAML and JSON into the same [`ConfigNode`] tree as TOML.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Location, Options, Spanned};

use super::node::{ConfigNode, Data, Entry};
use crate::error::{Error, Result, SourceSpan};

/// Whether a file's name says that it is YAML or JSON.
pub(crate) fn has_yaml_extension(name: &str) -> bool {
    let extension = name.rsplit('.').next().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Parses a file's non-empty documents. A key whose value is null is dropped, as in Kubernetes.
pub(crate) fn documents(file: &SourceSpan) -> Result<Vec<ConfigNode>> {
    parse(&file.source.text, &|range| file.at(range)).map_err(|error| syntax_error(file, &error))
}

/// Parses JSON that is written inside a string, such as an annotation.
pub(crate) fn embedded(text: &str, place: &SourceSpan) -> Result<ConfigNode> {
    let mut documents = parse(text, &|_| place.clone()).unwrap_or_default();
    documents.pop().ok_or_else(|| place.error("this is not valid JSON").remedy("export the object again"))
}

fn parse(text: &str, place: &dyn Fn(Range<usize>) -> SourceSpan) -> Result<Vec<ConfigNode>, Box<serde_saphyr::Error>> {
    let mut options = Options::default();
    // Otherwise `!Ref Max` reads as "Max", `on` as true and 010 as ten.
    (options.local_tags_as_maps, options.strict_booleans, options.leading_zero_numbers_as_strings) = (true, true, true);
    options.with_snippet = false;
    let documents: Vec<Spanned<Raw>> = serde_saphyr::from_multiple_with_options(text, options)?;
    Ok(documents.into_iter().filter_map(|document| to_node(document, place)).collect())
}

fn syntax_error(file: &SourceSpan, error: &serde_saphyr::Error) -> Error {
    let is_template = |line: &&str| !line.trim_start().starts_with('#') && line.contains("{{");
    if let Some(line) = file.source.text.lines().find(is_template) {
        let start = file.source.text.find(line).unwrap_or(0);
        let is_helm =
            [".Values", ".Release", "{{-", "{{ include", "{{ template"].iter().any(|it| file.source.text.contains(it));
        let (cause, remedy) = match is_helm {
            true => (
                "this is a Helm template, not a manifest",
                "give the folder of its chart, or the output of `helm template`",
            ),
            false => ("this is a template, not a manifest", "fill it in first, and give the result"),
        };
        return file.at(start..start + line.len()).error(cause).remedy(remedy);
    }
    let place = file.at(error.location().map_or(0..0, range));
    place.error(format!("this is not valid YAML or JSON: {error}")).remedy("check the indentation and the quotes")
}

fn range(location: Location) -> Range<usize> {
    let start = location.span().byte_offset().unwrap_or(0) as usize;
    start..start + location.span().byte_len().unwrap_or(0) as usize
}

fn to_node(raw: Spanned<Raw>, place: &dyn Fn(Range<usize>) -> SourceSpan) -> Option<ConfigNode> {
    let data = match raw.value {
        Raw::Null => return None,
        Raw::Scalar(data) => data,
        Raw::List(items) => Data::List(items.into_iter().filter_map(|item| to_node(item, place)).collect()),
        Raw::Table(entries) => {
            let entries = entries.into_iter().filter_map(|(key, value)| {
                Some(Entry { key: key.value, place: place(range(key.referenced)), value: to_node(value, place)? })
            });
            Data::Table(entries.collect())
        }
    };
    Some(ConfigNode { place: place(range(raw.referenced)), data })
}

/// A YAML value as serde gives it, before nulls are dropped. Also serves as its own visitor.
enum Raw {
    Null,
    Scalar(Data),
    List(Vec<Spanned<Raw>>),
    Table(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Null)
    }
}

impl<'de> Visitor<'de> for Raw {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Self, E> {
        Ok(Self::Scalar(Data::Bool(flag)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Self, E> {
        Ok(Self::Scalar(Data::Number(number as f64)))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Self, E> {
        Ok(Self::Scalar(Data::Number(number as f64)))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self::Scalar(Data::Number(number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Scalar(Data::Text(text.into())))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Self::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Self::Table)
    }
}
