//! A value of Terraform's language, with the place where it was written.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::error::SourceSpan;
use crate::input::doc::node::{ConfigNode, Data, Entry};
use crate::input::platforms::placeholder::Placeholder;
use crate::random::fingerprint;

/// A value with more parts than this counts as unknown, so that no expression can exhaust the memory.
const MAX_SIZE: usize = 200_000;

pub(super) type Attributes = BTreeMap<String, Value>;

#[derive(Clone)]
pub(super) struct Value {
    /// A value that is only passed on keeps the place of its literal.
    pub place: SourceSpan,
    pub kind: Kind,
    size: usize,
}

#[derive(Clone)]
pub(super) enum Kind {
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    /// Known only to Terraform itself. The text holds a [`Placeholder`] that says why.
    Unknown(Rc<str>),
    List(Rc<[Value]>),
    Set(Rc<[Value]>),
    Map(Rc<Attributes>),
    /// One instance of a resource, by its address. Each attribute that is not written is unknown.
    Resource(Rc<str>, Rc<Attributes>),
}

/// An expression that Terraform would refuse, unless `try` or `can` is around it.
pub(super) struct Invalid;

pub(super) type Evaluated<T = Value> = Result<T, Invalid>;

impl Kind {
    /// The value of `name`, which the files do not give.
    pub fn unknown(name: &str) -> Self {
        Self::Unknown(Placeholder::of_parameter(name).into())
    }

    /// The result of an `operation` on some `inputs`, if any of them is unknown.
    pub fn derived(operation: &str, inputs: &[Value]) -> Option<Self> {
        let name = inputs.iter().find_map(Value::first_unknown)?.name;
        Some(Self::unknown_result(&name, operation, inputs))
    }

    /// Two such results are equal only if their operations and inputs are, so that one can still name a resource.
    pub fn unknown_result(cause: &str, operation: &str, inputs: &[Value]) -> Self {
        let spelled = String::from_iter(inputs.iter().filter_map(Value::to_node).map(|it| it.to_json().to_string()));
        Self::unknown(&format!("{cause}({:x})", fingerprint(format!("{operation}{spelled}").as_bytes())))
    }

    /// A set is in the order of its items' text, as a set of strings is in Terraform.
    pub fn set(items: impl IntoIterator<Item = Value>) -> Self {
        let key = |item: &Value| item.to_node().map(|node| node.to_json().to_string());
        let sorted = BTreeMap::from_iter(items.into_iter().map(|item| (key(&item), item)));
        Self::Set(sorted.into_values().collect())
    }

    pub fn at(self, place: &SourceSpan) -> Value {
        let size = 1 + match &self {
            Self::Text(text) | Self::Unknown(text) => text.len() / 16,
            Self::List(items) | Self::Set(items) => items.iter().map(|it| it.size).sum(),
            Self::Map(attributes) | Self::Resource(_, attributes) => attributes.values().map(|it| it.size).sum(),
            Self::Null | Self::Bool(_) | Self::Number(_) => 0,
        };
        match size {
            ..=MAX_SIZE => Value { place: place.clone(), kind: self, size },
            _ => Self::unknown("a value that is too large").at(place),
        }
    }
}

impl Value {
    pub fn of_node(node: &ConfigNode) -> Self {
        let attribute = |entry: &Entry| (entry.key.clone(), Self::of_node(&entry.value));
        match &node.data {
            Data::Bool(flag) => Kind::Bool(*flag),
            Data::Number(number) => Kind::Number(*number),
            Data::Text(text) => Kind::Text(text.as_str().into()),
            Data::List(items) => Kind::List(items.iter().map(Self::of_node).collect()),
            Data::Table(entries) => Kind::Map(Rc::new(entries.iter().map(attribute).collect())),
        }
        .at(&node.place)
    }

    /// `None` for null, which is the same as leaving an argument out. What is unknown becomes its placeholder.
    pub fn to_node(&self) -> Option<ConfigNode> {
        let entry = |(key, value): (&String, &Self)| {
            Some(Entry { key: key.clone(), place: value.place.clone(), value: value.to_node()? })
        };
        let data = match &self.kind {
            Kind::Null => return None,
            Kind::Bool(flag) => Data::Bool(*flag),
            Kind::Number(number) => Data::Number(*number),
            Kind::Text(text) | Kind::Unknown(text) => Data::Text(text.to_string()),
            Kind::List(items) | Kind::Set(items) => Data::List(items.iter().filter_map(Self::to_node).collect()),
            Kind::Map(all) | Kind::Resource(_, all) => Data::Table(all.iter().filter_map(entry).collect()),
        };
        Some(ConfigNode { place: self.place.clone(), data })
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown(_))
    }

    /// Why this value or a part of it is unknown, if one is.
    pub fn first_unknown(&self) -> Option<Placeholder> {
        match &self.kind {
            Kind::Unknown(text) => Placeholder::within(text),
            Kind::Resource(address, _) => Some(Placeholder::named(address)),
            _ => self.items().ok()?.iter().find_map(Self::first_unknown),
        }
    }

    pub fn flag(&self) -> Evaluated<bool> {
        match &self.kind {
            Kind::Bool(flag) => Ok(*flag),
            Kind::Text(text) => text.parse().map_err(|_| Invalid),
            _ => Err(Invalid),
        }
    }

    pub fn number(&self) -> Evaluated<f64> {
        match &self.kind {
            Kind::Number(number) => Ok(*number),
            Kind::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or(Invalid),
            _ => Err(Invalid),
        }
    }

    pub fn text(&self) -> Evaluated<String> {
        match &self.kind {
            Kind::Bool(flag) => Ok(flag.to_string()),
            Kind::Number(number) => Ok(number.to_string()),
            Kind::Text(text) => Ok(text.to_string()),
            _ => Err(Invalid),
        }
    }

    pub fn attributes(&self) -> Evaluated<&Attributes> {
        if let Kind::Map(attributes) = &self.kind { Ok(attributes) } else { Err(Invalid) }
    }

    /// The key and the value of each element, as `for` and `for_each` see them.
    pub fn elements(&self) -> Evaluated<Vec<(Self, Self)>> {
        let key = |kind: Kind| kind.at(&self.place);
        Ok(match &self.kind {
            Kind::List(items) => {
                (0..).zip(&**items).map(|(nth, it)| (key(Kind::Number(nth.into())), it.clone())).collect()
            }
            Kind::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Kind::Map(all) => {
                all.iter().map(|(name, it)| (key(Kind::Text(name.as_str().into())), it.clone())).collect()
            }
            _ => return Err(Invalid),
        })
    }

    pub fn items(&self) -> Evaluated<Vec<Self>> {
        Ok(self.elements()?.into_iter().map(|(_, item)| item).collect())
    }

    /// An attribute, or an item by its number.
    pub fn get(&self, key: &str) -> Evaluated {
        match &self.kind {
            Kind::Unknown(_) => Kind::derived(key, std::slice::from_ref(self)).map(|it| it.at(&self.place)),
            Kind::List(items) => key.parse().ok().and_then(|index: usize| items.get(index).cloned()),
            Kind::Map(attributes) => attributes.get(key).cloned(),
            Kind::Resource(address, attributes) => {
                let written = attributes.get(key).filter(|value| !value.is_null()).cloned();
                written.or_else(|| Some(Kind::unknown(&format!("{address}.{key}")).at(&self.place)))
            }
            _ => None,
        }
        .ok_or(Invalid)
    }

    /// Terraform's `==`, for values that are known.
    pub fn equals(&self, other: &Self) -> bool {
        self.to_node().map(|it| it.to_json()) == other.to_node().map(|it| it.to_json())
    }
}
