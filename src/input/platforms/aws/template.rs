//! Evaluates the intrinsic functions and conditions of a CloudFormation template. A value that the template alone does
//! not determine becomes a [`Placeholder`].

use std::cell::Cell;

use crate::error::{Result, suggest};
use crate::input::doc::node::{ConfigNode, Data, Entry};
use crate::input::doc::value::Value;
use crate::input::platforms::placeholder::Placeholder;

/// The most values that resolving a template may visit, however its conditions refer to one another.
const MAX_STEPS: u32 = 2_000_000;
const MAX_DEPTH: u32 = 200;
/// The longest text that a function may build.
const MAX_TEXT: usize = 10_000;

const SECTIONS: [&str; 4] = ["Parameters", "Mappings", "Conditions", "Resources"];
const INERT_SECTIONS: [&str; 7] =
    ["AWSTemplateFormatVersion", "Description", "Metadata", "Outputs", "Rules", "Globals", "Hooks"];

/// The functions whose long form has the prefix `Fn::`. The YAML reader turns a tag into the only key of a table, which
/// for `!Ref` and `!Condition` is already the long form.
const FUNCTIONS: [&str; 15] = [
    "And",
    "Base64",
    "Cidr",
    "Equals",
    "FindInMap",
    "GetAZs",
    "GetAtt",
    "If",
    "ImportValue",
    "Join",
    "Not",
    "Or",
    "Select",
    "Split",
    "Sub",
];

/// Rewrites short forms such as `!If [...]` as long forms such as `Fn::If`, which JSON can hold too.
pub(super) fn expand_short_forms(mut node: ConfigNode) -> ConfigNode {
    node.data = match node.data {
        Data::List(items) => Data::List(items.into_iter().map(expand_short_forms).collect()),
        Data::Table(entries) => {
            let is_call = |key: &str| entries.len() == 1 && FUNCTIONS.contains(&key);
            let call = entries.first().filter(|it| is_call(&it.key)).map(|it| format!("Fn::{}", it.key));
            let long =
                |it: Entry| Entry { key: call.clone().unwrap_or(it.key), value: expand_short_forms(it.value), ..it };
            let entries = entries.into_iter().map(long);
            Data::Table(entries.collect())
        }
        scalar => scalar,
    };
    node
}

/// Returns the scaling resources whose conditions hold, with parameters at their defaults. A reference to a resource
/// becomes its logical ID.
pub(super) fn resolve(root: &ConfigNode) -> Result<ConfigNode> {
    for section in [root].into_iter().chain(["Parameters", "Resources"].into_iter().filter_map(|key| root.get(key))) {
        let (added, written): (Vec<_>, Vec<_>) = section.entries().iter().partition(|entry| entry.place.is_override());
        // A pseudo parameter such as `AWS::Region` may be given although no template declares it.
        if let Some(added) = added.iter().find(|it| it.key != "Parameters" && !it.key.starts_with("AWS::")) {
            let known: Vec<_> = written.iter().map(|entry| entry.key.as_str()).collect();
            return Err(added
                .place
                .error(format!("the template has no `{}`", added.key))
                .remedy(suggest(&added.key, &known)));
        }
    }
    let (evaluator, mut tree) = (Evaluator { root, steps: Cell::new(0) }, ConfigNode::table(&root.place));
    let mut resources = Vec::new();
    for entry in root.get("Resources").map_or(&[][..], ConfigNode::entries) {
        let kind = entry.value.text_at(&["Type"]).unwrap_or_default();
        let affects_scaling =
            ["AutoScaling::", "CloudWatch::Alarm", "EC2::LaunchTemplate"].iter().any(|it| kind.contains(it));
        let exists = entry.value.text_at(&["Condition"]).map_or(Ok(true), |name| evaluator.condition(name, 0));
        match exists {
            Ok(true) if affects_scaling => resources.extend(evaluator.entry(entry, 0)),
            Err(unknown) if affects_scaling && kind.contains("AutoScaling::") => {
                let cause = format!("the condition of `{}` cannot be evaluated from the file", entry.key);
                let name = if unknown.name.starts_with("Fn::") { "NAME" } else { &unknown.name };
                let remedy = format!("give its parameters: `--set policy.Parameters.{name}.Default=VALUE`");
                return Err(entry.place.error(cause).remedy(remedy));
            }
            _ => {}
        }
    }
    if evaluator.steps.get() > MAX_STEPS {
        return Err(root
            .place
            .error("this template's functions are too deeply nested")
            .remedy("look for a cycle in its conditions"));
    }
    tree.put(&["Resources"], ConfigNode::of_entries(&root.place, resources.into_iter()));
    Ok(tree)
}

/// Warns of what [`resolve`] leaves out although it could add resources or change them, such as macros and loops.
pub(super) fn warn_of_unresolved(template: &Value<'_>) -> Result<()> {
    template.platform_table(&INERT_SECTIONS, |table| {
        table.allow(&SECTIONS);
        let is_built_in =
            |name: &str| ["AWS::Serverless", "AWS::LanguageExtensions"].iter().any(|it| name.starts_with(it));
        let transforms = table.get("Transform").map(|list| list.items()).unwrap_or_default();
        transforms.iter().filter(|it| !it.as_text().is_some_and(is_built_in)).for_each(Value::warn_unmodelled);
        let resources = template.node.get("Resources").map_or(&[][..], ConfigNode::entries);
        let calls = resources.iter().filter(|entry| entry.key.starts_with("Fn::"));
        calls.filter_map(|entry| template.at(&["Resources", &entry.key])).for_each(|it| it.warn_unmodelled());
        Ok(())
    })
}

/// Evaluates the values of one template, within `MAX_STEPS`.
struct Evaluator<'a> {
    root: &'a ConfigNode,
    steps: Cell<u32>,
}

fn texts<'a>(parts: impl Iterator<Item = &'a str>, at: &ConfigNode) -> Data {
    Data::List(parts.map(|part| ConfigNode::text(part, &at.place)).collect())
}

impl Evaluator<'_> {
    /// Counts one step and returns the next depth. `None` once `MAX_STEPS` or `MAX_DEPTH` is exceeded.
    fn step(&self, depth: u32) -> Option<u32> {
        self.steps.set(self.steps.get().saturating_add(if depth > MAX_DEPTH { MAX_STEPS } else { 1 }));
        (self.steps.get() <= MAX_STEPS).then_some(depth + 1)
    }

    fn entry(&self, entry: &Entry, depth: u32) -> Option<Entry> {
        Some(Entry { key: entry.key.clone(), place: entry.place.clone(), value: self.value(&entry.value, depth)? })
    }

    /// Evaluates a node. `None` for `AWS::NoValue`, or once the step limit is exceeded.
    fn value(&self, node: &ConfigNode, depth: u32) -> Option<ConfigNode> {
        let depth = self.step(depth)?;
        let data = match (&node.data, node.entries()) {
            (_, [call]) if call.key == "Ref" && call.value.text_at(&[]) == Some("AWS::NoValue") => return None,
            (_, [call]) if call.key == "Fn::If" => match self.branch(&call.value, depth) {
                Ok(branch) => return self.value(branch, depth),
                Err(unknown) => Data::Text(unknown.of_call(call.value.one_or_many())),
            },
            (_, [call]) if call.key == "Ref" => return Some(self.reference(&call.value.spelled(), node)),
            (_, [call]) if call.key.starts_with("Fn::") => {
                let args: Vec<_> = call.value.one_or_many().iter().filter_map(|it| self.value(it, depth)).collect();
                let unknown = || Data::Text(self.why_unknown(&call.key, &args).of_call(&args));
                self.call(&call.key, &args, node).unwrap_or_else(unknown)
            }
            (Data::List(items), _) => Data::List(items.iter().filter_map(|item| self.value(item, depth)).collect()),
            (Data::Table(entries), _) => Data::Table(entries.iter().filter_map(|it| self.entry(it, depth)).collect()),
            (scalar, _) => scalar.clone(),
        };
        Some(ConfigNode { place: node.place.clone(), data })
    }

    /// Evaluates `Ref`: a parameter's default, a resource's logical ID, or else a placeholder.
    fn reference(&self, name: &str, at: &ConfigNode) -> ConfigNode {
        // The default of an SSM parameter is its path in Parameter Store, not its value.
        let kind = self.root.text_at(&["Parameters", name, "Type"]).unwrap_or_default();
        let (is_ssm, is_list) = (kind.starts_with("AWS::SSM"), kind.contains("List"));
        match self.root.at(&["Parameters", name, "Default"]).filter(|it| !is_ssm || it.place.is_override()) {
            Some(default @ ConfigNode { data: Data::Text(items), .. }) if is_list => {
                ConfigNode { place: default.place.clone(), data: texts(items.split(',').map(str::trim), default) }
            }
            Some(default) => default.clone(),
            None if self.root.at(&["Resources", name]).is_some() => ConfigNode::text(name, &at.place),
            None => ConfigNode::text(&Placeholder::of_parameter(name), &at.place),
        }
    }

    /// Evaluates `Resource.Attribute`. A resource's name or ARN identifies it as its logical ID does, but the attributes
    /// of a nested stack or a custom resource are values of their own.
    fn attribute(&self, path: &str, at: &ConfigNode) -> String {
        let resource = path.split('.').next().unwrap_or(path);
        let kind = self.root.text_at(&["Resources", resource, "Type"]).unwrap_or_default();
        match kind.starts_with("AWS::CloudFormation::") || kind.starts_with("Custom::") {
            true => Placeholder::named("Fn::GetAtt").of_call(&[ConfigNode::text(path, &at.place)]),
            false => resource.into(),
        }
    }

    /// The parameter for lack of which a call has no value, or else the function itself.
    fn why_unknown(&self, function: &str, args: &[ConfigNode]) -> Placeholder {
        let unknown = args.iter().enumerate().find_map(|(index, it)| Some((index, self.unknown_in(it.text_at(&[])?)?)));
        match (function, unknown) {
            ("Fn::FindInMap", Some((index, unknown))) if unknown.choices.is_empty() => {
                let known =
                    args[..index].iter().try_fold(self.root.get("Mappings"), |map, key| Some(map?.get(&key.spelled())));
                let is_whole_key = args[index].spelled() == Placeholder::of_parameter(&unknown.name);
                let keys = known.flatten().filter(|_| is_whole_key).map_or(&[][..], ConfigNode::entries);
                Placeholder { choices: Vec::from_iter(keys.iter().map(|it| it.key.as_str())).join(", "), ..unknown }
            }
            ("Fn::FindInMap" | "Fn::Select" | "Fn::Split" | "Fn::Join", Some((_, unknown))) => unknown,
            _ => Placeholder::named(function),
        }
    }

    /// The first placeholder in `value`, with its parameter's `AllowedValues` as the choices.
    fn unknown_in(&self, value: &str) -> Option<Placeholder> {
        let mut unknown = Placeholder::within(value)?;
        if let Some(allowed) = self.root.at(&["Parameters", &unknown.name, "AllowedValues"]) {
            unknown.choices = Vec::from_iter(allowed.one_or_many().iter().map(ConfigNode::spelled)).join(", ");
        }
        Some(unknown)
    }

    /// Evaluates a function. `None` if its value is known only at deployment, or if the evaluation fails.
    fn call(&self, function: &str, args: &[ConfigNode], at: &ConfigNode) -> Option<Data> {
        let is_known = |node: &ConfigNode| Placeholder::within(&node.spelled()).is_none();
        let bounded = |text: String| (text.len() < MAX_TEXT).then_some(Data::Text(text));
        match (function, args) {
            ("Fn::GetAtt", [_, ..]) => {
                bounded(self.attribute(&Vec::from_iter(args.iter().map(ConfigNode::spelled)).join("."), at))
            }
            ("Fn::FindInMap", [map, row, column, options @ ..]) if args[..3].iter().all(is_known) => {
                let found = self.root.at(&["Mappings", &map.spelled(), &row.spelled(), &column.spelled()]);
                Some(found.or_else(|| options.first()?.get("DefaultValue"))?.data.clone())
            }
            ("Fn::Join", [separator, ConfigNode { data: Data::List(parts), .. }]) => {
                bounded(Vec::from_iter(parts.iter().map(ConfigNode::spelled)).join(&separator.spelled()))
            }
            ("Fn::Split", [separator, whole]) if is_known(whole) => {
                Some(texts(whole.spelled().split(&separator.spelled()), at))
            }
            ("Fn::Select", [index, ConfigNode { data: Data::List(items), .. }]) => {
                Some(items.get(index.spelled().parse::<usize>().ok()?)?.data.clone())
            }
            ("Fn::Sub", [pattern, variables @ ..]) => {
                let substitute = |part: &str| {
                    let (name, rest) = part.split_once('}')?;
                    let value = match variables.first().and_then(|map| map.get(name)) {
                        Some(variable) => variable.spelled(),
                        None if name.contains('.') => self.attribute(name, at),
                        None => self.reference(name, at).spelled(),
                    };
                    Some(value + rest)
                };
                let pattern = pattern.spelled();
                let (start, rest) = pattern.split_once("${").unwrap_or((&pattern, "}"));
                let rest = rest.split("${").filter(|&part| part != "}").map(substitute).collect::<Option<String>>()?;
                bounded(format!("{start}{rest}"))
            }
            _ => None,
        }
    }

    /// The branch that an `Fn::If` takes, or why that is not known.
    fn branch<'n>(&self, choice: &'n ConfigNode, depth: u32) -> Evaluated<&'n ConfigNode> {
        let [name, yes, no] = choice.one_or_many() else { return Err(malformed()) };
        Ok(if self.condition(&name.spelled(), depth)? { yes } else { no })
    }

    fn condition(&self, name: &str, depth: u32) -> Evaluated<bool> {
        self.evaluate_condition(self.root.at(&["Conditions", name]).ok_or_else(malformed)?, depth)
    }

    fn evaluate_condition(&self, node: &ConfigNode, depth: u32) -> Evaluated<bool> {
        let (Some(depth), [call]) = (self.step(depth), node.entries()) else { return Err(malformed()) };
        let each = || {
            call.value.one_or_many().iter().map(|it| self.evaluate_condition(it, depth)).collect::<Evaluated<Vec<_>>>()
        };
        match (call.key.as_str(), call.value.one_or_many()) {
            ("Condition", [name]) => self.condition(&name.spelled(), depth),
            ("Fn::Not", [inner]) => self.evaluate_condition(inner, depth).map(|holds| !holds),
            ("Fn::And", _) => Ok(!each()?.contains(&false)),
            ("Fn::Or", _) => Ok(each()?.contains(&true)),
            ("Fn::Equals", [a, b]) => {
                let known = |node| {
                    let value = self.value(node, depth).ok_or_else(malformed)?.spelled();
                    self.unknown_in(&value).map_or(Ok(value), Err)
                };
                Ok(known(a)? == known(b)?)
            }
            _ => Err(malformed()),
        }
    }
}

/// A value, or why the template does not determine it.
type Evaluated<T> = std::result::Result<T, Placeholder>;

/// The cause for a condition that no parameter would settle.
fn malformed() -> Placeholder {
    Placeholder::named("Fn::If")
}
