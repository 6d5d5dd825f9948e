//! Reads Kubernetes manifests, and picks the autoscaler from a file that may hold several documents, a list, or the
//! output of `kubectl get`.

pub(crate) mod convert_to_v2;
pub(crate) mod deployment;
pub(crate) mod flink;
pub(crate) mod hpa;
pub(crate) mod keda;
pub(crate) mod knative;
pub(crate) mod labels;
pub(crate) mod object;
pub(crate) mod quantity;
pub(crate) mod related_objects;
pub(crate) mod values;

use std::collections::BTreeSet;

use crate::error::{NO_AUTOSCALER, Result, SourceSpan, listed, suggest};
use crate::input::doc::node::{ConfigNode, Data};
use object::{full_name, has_name, is_horizontal_autoscaler, kind, name, target_name, targets};

/// The Kubernetes objects of one file, with any lists flattened.
pub(crate) struct Objects {
    file: SourceSpan,
    objects: Vec<ConfigNode>,
}

impl Objects {
    pub fn new(file: &SourceSpan, documents: Vec<ConfigNode>) -> Self {
        let mut objects = Vec::new();
        for mut document in documents {
            match document.take("items").map(|items| items.data) {
                Some(Data::List(items)) => {
                    objects.extend(items.into_iter().map(|item| with_type_meta(item, &document)))
                }
                _ => objects.push(document),
            }
        }
        Self { file: file.at(0..0), objects }
    }

    /// The tree of the only autoscaler, or of the one named `wanted`, with its related objects under
    /// [`related_objects::KEYS`].
    pub fn choose(&self, wanted: Option<&str>) -> Result<ConfigNode> {
        let of_kind = |wanted| self.objects.iter().filter(move |object| kind(object) == wanted);
        let configs = of_kind("ConfigMap").filter(|object| name(object) == "config-autoscaler").collect();
        // In order of preference: without a name, the choice is made in the first list that is not empty.
        let candidates: [Vec<_>; 4] =
            [self.scalers(), of_kind("VerticalPodAutoscaler").collect(), of_kind("NodePool").collect(), configs];
        if let ([scalers, vpas, pools, _], None) = (&candidates, wanted)
            && scalers.len() + vpas.len() == 0
            && pools.len() > 1
        {
            return Ok(related_objects::of_node_pools(pools));
        }
        let named =
            candidates.iter().find(|all| wanted.is_some_and(|wanted| all.iter().any(|it| has_name(it, wanted))));
        let chosen =
            self.select_one(named.or(candidates.iter().find(|all| !all.is_empty())).unwrap_or(&candidates[0]), wanted)?;

        let mut tree = if is_horizontal_autoscaler(chosen) { chosen.clone() } else { ConfigNode::table(&chosen.place) };
        related_objects::attach(&mut tree, chosen, &self.objects);
        Ok(tree)
    }

    /// Each autoscaler that sets a count, with the name of what it scales.
    pub fn by_workload(&self) -> Vec<(&str, &ConfigNode)> {
        self.scalers().into_iter().map(|scaler| (target_name(scaler).unwrap_or(name(scaler)), scaler)).collect()
    }

    fn scalers(&self) -> Vec<&ConfigNode> {
        // A FlinkDeployment that an HPA scales is only its workload.
        let hpas = || self.objects.iter().filter(|object| kind(object) == "HorizontalPodAutoscaler");
        let is_scaled = |object: &ConfigNode| hpas().any(|hpa| targets(hpa, object));
        self.objects.iter().filter(|object| is_horizontal_autoscaler(object) && !is_scaled(object)).collect()
    }

    fn select_one<'a>(&self, all: &[&'a ConfigNode], wanted: Option<&str>) -> Result<&'a ConfigNode> {
        let chosen: Vec<_> = all.iter().filter(|object| wanted.is_none_or(|wanted| has_name(object, wanted))).collect();
        let is_ambiguous = |object: &ConfigNode| all.iter().filter(|other| name(other) == name(object)).count() > 1;
        let names: Vec<_> =
            all.iter().map(|it| if is_ambiguous(it) { full_name(it) } else { name(it).into() }).collect();
        match (&chosen[..], wanted) {
            ([only], _) => Ok(only),
            ([], _) if all.is_empty() => {
                let kinds = BTreeSet::from_iter(self.objects.iter().map(kind).filter(|kind| !kind.is_empty()));
                if kinds.is_empty() {
                    let cause = format!("{NO_AUTOSCALER} here, and no Kubernetes object at all");
                    return Err(self
                        .file
                        .error(cause)
                        .remedy("give a manifest; give a Helm values file as CHART+FILE"));
                }
                let cause = format!("{NO_AUTOSCALER} here, only {}", listed(&Vec::from_iter(kinds)));
                Err(self.file.error(cause).remedy(
                    "give an HPA, a ScaledObject, a ScaledJob, a Knative Service, a FlinkDeployment, a VPA, a \
                     NodePool or AWS scaling policies",
                ))
            }
            ([], Some(wanted)) => {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                Err(self.file.error(format!("no autoscaler here is called `{wanted}`")).remedy(suggest(wanted, &names)))
            }
            _ => {
                let cause = format!("there are {} autoscalers: {}", chosen.len(), listed(&names));
                Err(self
                    .file
                    .error(cause)
                    .remedy(format!("choose one, as in `{}#{}`", self.file.source.name, names[0])))
            }
        }
    }
}

/// Gives an item the `kind` and `apiVersion` that the API omits in a list such as `HorizontalPodAutoscalerList`.
fn with_type_meta(mut item: ConfigNode, list: &ConfigNode) -> ConfigNode {
    if let (None, Some(version)) = (item.get("kind"), list.get("apiVersion")) {
        item.put(&["kind"], ConfigNode::text(kind(list).trim_end_matches("List"), &version.place));
        item.put(&["apiVersion"], version.clone());
    }
    item
}
