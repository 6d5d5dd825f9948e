//! One instance of a module. Its variables, locals and resources are evaluated when they are first needed.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use hcl_edit::structure::{Block, Body};

use super::expression::{Context, Names};
use super::module::{Module, label};
use super::resource::{Resource, is_scaling_type};
use super::types;
use super::value::{Attributes, Evaluated, Invalid, Kind, Value};
use crate::error::SourceSpan;

const MAX_STEPS: u32 = 2_000_000;
const MAX_DEPTH: u32 = 100;
const MAX_COUNT: f64 = 1000.0;
/// What configures Terraform, and not the resource.
const META_ARGUMENTS: [&str; 8] =
    ["count", "for_each", "provider", "depends_on", "lifecycle", "provisioner", "connection", "timeouts"];

/// The work of one evaluation, over all its modules.
#[derive(Default)]
pub(super) struct Work {
    steps: Cell<u32>,
    depth: Cell<u32>,
}

impl Work {
    pub fn is_over_limit(&self) -> bool {
        self.steps.get() > MAX_STEPS
    }
}

pub(super) struct Scope<'a> {
    module: &'a Module,
    /// What the addresses of its resources begin with, such as `module.web.`.
    prefix: String,
    inputs: Attributes,
    /// `None` for a value that is being evaluated.
    known: RefCell<BTreeMap<String, Option<Value>>>,
    work: &'a Work,
}

impl<'a> Scope<'a> {
    pub fn new(module: &'a Module, prefix: String, inputs: Attributes, work: &'a Work) -> Self {
        Self { module, prefix, inputs, known: RefCell::default(), work }
    }

    pub fn context<'s>(&'s self, file: &'s SourceSpan) -> Context<'s> {
        Context { names: self, file, bound: Vec::new() }
    }

    /// The instances of the resources that affect scaling, here and in the modules that this one calls. The error is the
    /// `count` or `for_each` of one that is unknown, with its address.
    pub fn resources(&self) -> Result<Vec<Resource>, (String, Value)> {
        let mut resources = Vec::new();
        for (file, block) in self.module.blocks("resource").filter(|(_, block)| is_scaling_type(label(block, 0))) {
            let (kind, name, place) = (label(block, 0), label(block, 1), self.context(file).place(block));
            let Some(value) = self.value(kind, name) else { continue };
            let instances = match value.kind {
                Kind::Unknown(_) if Resource::may_scale(kind, &place) => return Err((format!("{kind}.{name}"), value)),
                _ => value.items().unwrap_or(vec![value]),
            };
            resources.extend(instances.iter().filter_map(|instance| {
                let Kind::Resource(address, _) = &instance.kind else { return None };
                Some(Resource { kind: kind.into(), address: address.to_string(), arguments: instance.to_node()? })
            }));
        }
        for (file, call) in self.module.blocks("module") {
            let (name, context) = (label(call, 0), self.context(file));
            let Some(child) = self.module.child(name).filter(|it| it.has_resource(&is_scaling_type)) else { continue };
            match instances(&context, &call.body) {
                Ok(all) => {
                    for instance in all {
                        resources.extend(self.call(child, call, &instance).resources()?);
                    }
                }
                Err(unknown) if child.has_resource(&|kind| kind.contains("autoscal")) => {
                    return Err((format!("module.{name}"), unknown));
                }
                Err(_) => {}
            }
        }
        Ok(resources)
    }

    fn call<'s>(&'s self, child: &'a Module, call: &'s Block, instance: &Instance<'s>) -> Self {
        let prefix = format!("{}module.{}{}.", self.prefix, label(call, 0), instance.index());
        Self::new(child, prefix, arguments(&instance.context, &call.body), self.work)
    }

    fn variable(&self, name: &str) -> Option<Value> {
        let (file, block) = self.module.block("variable", &[name])?;
        let (context, attribute) = (self.context(file), |key| block.body.get_attribute(key).map(|it| &it.value));
        let refuses_null = attribute("nullable").and_then(|it| it.as_bool()) == Some(false);
        let given = self.inputs.get(name).filter(|value| !(refuses_null && value.is_null())).cloned();
        let unknown =
            |cause: &str| Kind::unknown(&format!("{cause}{}var.{name}", self.prefix)).at(&context.place(block));
        let value =
            given.or_else(|| attribute("default").map(|it| context.argument(it))).unwrap_or_else(|| unknown(""));
        let Some(declared) = attribute("type") else { return Some(value) };
        Some(
            types::convert(value, declared, &context)
                .unwrap_or_else(|Invalid| unknown("a value of the wrong type for ")),
        )
    }

    fn local(&self, name: &str) -> Option<Value> {
        let mut blocks = self.module.blocks("locals");
        blocks.find_map(|(file, block)| Some(self.context(file).argument(&block.body.get_attribute(name)?.value)))
    }

    fn resource(&self, kind: &str, name: &str) -> Option<Value> {
        let (file, block) = self.module.block("resource", &[kind, name])?;
        Some(repeated(&self.context(file), block, |instance| {
            let address = format!("{}{kind}.{name}{}", self.prefix, instance.index());
            Kind::Resource(address.into(), Rc::new(arguments(&instance.context, &block.body)))
        }))
    }

    fn outputs(&self, name: &str) -> Option<Value> {
        let ((file, call), child) = (self.module.block("module", &[name])?, self.module.child(name)?);
        Some(repeated(&self.context(file), call, |instance| {
            let scope = self.call(child, call, instance);
            let outputs = child.blocks("output").filter_map(|(file, output)| {
                Some((
                    label(output, 0).to_owned(),
                    scope.context(file).argument(&output.body.get_attribute("value")?.value),
                ))
            });
            Kind::Map(Rc::new(outputs.collect()))
        }))
    }
}

impl Names for Scope<'_> {
    fn value(&self, kind: &str, name: &str) -> Option<Value> {
        let key = format!("{kind}.{name}");
        if let Some(known) = self.known.borrow().get(&key) {
            return known.clone();
        }
        self.known.borrow_mut().insert(key.clone(), None);
        let value = match kind {
            "var" => self.variable(name),
            "local" => self.local(name),
            "module" => self.outputs(name),
            _ => self.resource(kind, name),
        };
        self.known.borrow_mut().insert(key, value.clone());
        value
    }

    fn step(&self, evaluate: &dyn Fn() -> Evaluated) -> Evaluated {
        let Work { steps, depth } = self.work;
        steps.set(steps.get().saturating_add(if depth.get() == MAX_DEPTH { MAX_STEPS } else { 1 }));
        if self.work.is_over_limit() {
            return Err(Invalid);
        }
        depth.set(depth.get() + 1);
        let value = evaluate();
        depth.set(depth.get() - 1);
        value
    }
}

/// One of the instances that `count` or `for_each` makes of a block.
struct Instance<'a> {
    /// `None` for a block that has neither.
    key: Option<Value>,
    context: Context<'a>,
}

impl Instance<'_> {
    /// The end of the instance's address. The key has no quotes, which a command line would make hard to type.
    fn index(&self) -> String {
        self.key.as_ref().and_then(|key| key.text().ok()).map_or(String::new(), |key| format!("[{key}]"))
    }
}

fn object<const N: usize>(attributes: [(&str, Value); N], place: &SourceSpan) -> Value {
    Kind::Map(Rc::new(attributes.map(|(name, value)| (name.to_owned(), value)).into())).at(place)
}

/// The error is an unknown value, which says why the instances are not known.
fn instances<'a>(context: &Context<'a>, body: &'a Body) -> Result<Vec<Instance<'a>>, Value> {
    let Some(count) = body.get_attribute("count") else { return for_each(context, body, "each") };
    let count = context.argument(&count.value);
    let number =
        count.number().ok().filter(|number| (0.0..=MAX_COUNT).contains(number)).ok_or_else(|| unusable(&count))?;
    let instance = |index: u32| {
        let index = Kind::Number(index.into()).at(&count.place);
        Instance {
            context: context.with([("count", object([("index", index.clone())], &count.place))]),
            key: Some(index),
        }
    };
    Ok((0..number as u32).map(instance).collect())
}

fn for_each<'a>(context: &Context<'a>, body: &'a Body, iterator: &'a str) -> Result<Vec<Instance<'a>>, Value> {
    let Some(all) = body.get_attribute("for_each") else {
        return Ok(vec![Instance { key: None, context: context.clone() }]);
    };
    let all = context.argument(&all.value);
    let instance = |(key, value): (Value, Value)| Instance {
        context: context.with([(iterator, object([("key", key.clone()), ("value", value)], &all.place))]),
        key: Some(key),
    };
    Ok(all.elements().map_err(|Invalid| unusable(&all))?.into_iter().map(instance).collect())
}

fn unusable(value: &Value) -> Value {
    if value.is_unknown() { value.clone() } else { Kind::unknown("a value of the wrong type or size").at(&value.place) }
}

/// What a reference to a block gives: one value, or a list or a map of the values of its instances.
fn repeated<'a>(context: &Context<'a>, block: &'a Block, of_instance: impl Fn(&Instance<'a>) -> Kind) -> Value {
    let place = context.place(block);
    let value = |instance: &Instance<'a>| of_instance(instance).at(&place);
    match instances(context, &block.body) {
        Err(unknown) => unknown,
        Ok(all) if block.body.has_attribute("count") => Kind::List(all.iter().map(value).collect()).at(&place),
        Ok(all) if block.body.has_attribute("for_each") => {
            let entries = all.iter().filter_map(|it| Some((it.key.as_ref()?.text().ok()?, value(it))));
            Kind::Map(Rc::new(entries.collect())).at(&place)
        }
        Ok(only) => value(&only[0]),
    }
}

/// The arguments of a block. The blocks in it are lists, as in the JSON of `terraform show`.
pub(super) fn arguments<'a>(context: &Context<'a>, body: &'a Body) -> Attributes {
    let written = body.attributes().filter(|it| !META_ARGUMENTS.contains(&it.key.as_str()));
    let mut all = Attributes::from_iter(written.map(|it| (it.key.as_str().to_owned(), context.argument(&it.value))));
    for block in body.blocks().filter(|it| !META_ARGUMENTS.contains(&it.ident.as_str())) {
        let place = context.place(block);
        let content = |context: &Context<'a>, body| Kind::Map(Rc::new(arguments(context, body))).at(&place);
        let (name, added) = match (block.ident.as_str(), block.body.get_blocks("content").next()) {
            ("dynamic", Some(inner)) => {
                let iterator = block.body.get_attribute("iterator").and_then(|it| it.value.as_variable());
                let instances = for_each(context, &block.body, iterator.map_or(label(block, 0), |it| it.as_str()));
                (label(block, 0), instances.map(|all| all.iter().map(|it| content(&it.context, &inner.body)).collect()))
            }
            (name, _) => (name, Ok(vec![content(context, &block.body)])),
        };
        let earlier = all.remove(name).and_then(|list| list.items().ok()).unwrap_or_default();
        let added = added.unwrap_or_else(|unknown| vec![unknown]);
        all.insert(name.into(), Kind::List([earlier, added].concat().into()).at(&place));
    }
    all
}
