//! Manifests as people have them: several documents, lists, and the output of `kubectl get`.

pub(super) mod deployment;
pub(super) mod hpa;
pub(super) mod quantity;
pub(super) mod upgrade;

use std::ops::RangeInclusive;

use super::error::{Place, Result, listed, suggest};
use super::node::{Data, Node};
use super::value::Value;
use super::yaml;

/// The objects of one file.
pub(super) struct Objects {
    file: Place,
    objects: Vec<Node>,
}

impl Objects {
    pub fn read(file: &Place) -> Result<Self> {
        let mut objects = Vec::new();
        for mut document in yaml::documents(file)? {
            match document.take("items").map(|items| items.data) {
                Some(Data::List(items)) => objects.extend(items.into_iter().map(|item| typed(item, &document))),
                _ => objects.push(document),
            }
        }
        Ok(Self { file: file.at(0..0), objects })
    }

    /// The one autoscaler, or the one with this name. What it scales comes with it, as `deployment`.
    pub fn choose(&self, wanted: Option<&str>) -> Result<Node> {
        let all: Vec<_> = self.objects.iter().filter(|object| kind(object) == "HorizontalPodAutoscaler").collect();
        let is_called = |object: &Node, wanted: &str| name(object) == wanted || full_name(object) == wanted;
        let chosen: Vec<_> =
            all.iter().filter(|object| wanted.is_none_or(|wanted| is_called(object, wanted))).collect();
        let clash = |object: &Node| all.iter().filter(|other| name(other) == name(object)).count() > 1;
        let names: Vec<_> = all.iter().map(|it| if clash(it) { full_name(it) } else { name(it).into() }).collect();
        let path = &self.file.source.name;
        let mut object = match (&chosen[..], wanted) {
            ([only], _) => Node::clone(only),
            ([], _) if all.is_empty() => {
                let kinds: Vec<_> = self.objects.iter().map(kind).filter(|kind| !kind.is_empty()).collect();
                let found = if kinds.is_empty() { "no Kubernetes object".into() } else { listed(&kinds) };
                let cause = format!("there is no autoscaler in this file, which holds {found}");
                return Err(self.file.error(cause).remedy("give the file with the HorizontalPodAutoscaler"));
            }
            ([], Some(wanted)) => {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                return Err(self
                    .file
                    .error(format!("no autoscaler here is called `{wanted}`"))
                    .remedy(suggest(wanted, &names)));
            }
            _ => {
                let cause = format!("this file holds {} autoscalers: {}", chosen.len(), listed(&names));
                return Err(self.file.error(cause).remedy(format!("choose one, as in `{path}#{}`", names[0])));
            }
        };
        if let Some(target) = self.target_of(&object) {
            object.put(&["deployment"], target.clone());
        }
        Ok(object)
    }

    fn target_of(&self, autoscaler: &Node) -> Option<&Node> {
        let target = autoscaler.at(&["spec", "scaleTargetRef"])?;
        self.objects.iter().find(|object| {
            let namespaces = namespace(object).zip(namespace(autoscaler));
            Some(name(object)) == target.text_at(&["name"])
                && kind(object) == target.text_at(&["kind"]).unwrap_or("Deployment")
                && namespaces.is_none_or(|(ours, theirs)| ours == theirs)
                && object.at(&["spec", "template", "spec", "containers"]).is_some()
        })
    }
}

/// The API leaves the type off the items of a list such as `HorizontalPodAutoscalerList`.
fn typed(mut item: Node, list: &Node) -> Node {
    if let (None, Some(version)) = (item.get("kind"), list.get("apiVersion")) {
        item.put(&["kind"], Node::text(kind(list).trim_end_matches("List"), &version.place));
        item.put(&["apiVersion"], version.clone());
    }
    item
}

pub(super) fn kind(object: &Node) -> &str {
    object.text_at(&["kind"]).unwrap_or_default()
}

pub(super) fn name(object: &Node) -> &str {
    object.text_at(&["metadata", "name"]).unwrap_or_default()
}

fn namespace(object: &Node) -> Option<&str> {
    object.text_at(&["metadata", "namespace"])
}

fn full_name(object: &Node) -> String {
    format!("{}/{}", namespace(object).unwrap_or("default"), name(object))
}

/// The API server is stricter than our own files are.
impl Value<'_> {
    pub(in crate::input) fn integer(&self, range: RangeInclusive<u32>) -> Result<u32> {
        match self.node.data {
            Data::Number(_) => self.whole(range),
            _ => Err(self.expected("a whole number, without quotes or a unit", "10")),
        }
    }

    pub(in crate::input) fn exactly<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let (text, names) = (self.text()?, Vec::from_iter(choices.iter().map(|&(name, _)| name)));
        let found = choices.iter().find(|&&(name, _)| name == text).map(|&(_, choice)| choice);
        found.ok_or_else(|| self.error(format_args!("cannot be `{text}`")).remedy(suggest(text, &names)))
    }
}
