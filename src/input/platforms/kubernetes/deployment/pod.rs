//! Reads a workload's pod template.

use super::annotations::Annotations;
use super::container::{Container, Resources};
use super::placement;
use super::unread::{Unread, keys_in_use};
use crate::error::Result;
use crate::input::doc::node::Data;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::policy::needs::PodPlacement;

const INERT: &[&str] = &[
    "automountServiceAccountToken",
    "dnsConfig",
    "dnsPolicy",
    "enableServiceLinks",
    "ephemeralContainers",
    "hostAliases",
    "hostIPC",
    "hostPID",
    "hostUsers",
    "hostname*",
    "imagePullSecrets",
    "os",
    "restartPolicy",
    "securityContext",
    "serviceAccount*",
    "setHostnameAsFQDN",
    "shareProcessNamespace",
    "subdomain",
];

/// The keys that decide which node a pod may run on, or how much room it takes there, and are not modelled.
const PLACEMENT: &[&str] = &[
    "evictionResponders",
    "hostNetwork",
    "nodeName",
    "overhead",
    "resourceClaims",
    "runtimeClassName",
    "schedulingGroup",
];

pub(super) struct Pod {
    /// The containers that run for the pod's whole life: the regular ones and the sidecars.
    pub containers: Vec<Container>,
    /// The requests and limits at pod level, which take the place of the containers' sums.
    pub resources: Resources,
    pub annotations: Annotations,
    /// The names of the volumes that are on the node's disk.
    pub local_volumes: Vec<String>,
    pub placement: PodPlacement,
    pub unread: Unread,
}

impl Pod {
    pub fn read(template: &Table<'_>) -> Result<Self> {
        let mut unread = Unread::default();
        let annotations = template.platform_section("metadata", &["*"], |metadata| {
            metadata.section("annotations", |table| Annotations::read(table, &mut unread))
        })?;
        template.platform_section("spec", INERT, |spec| {
            let items = |key| spec.get(key).map(|list| list.items()).unwrap_or_default();
            let mut read_containers =
                |key| items(key).iter().map(|it| Container::read(it, &mut unread)).collect::<Result<Vec<_>>>();
            let mut containers = read_containers("containers")?;
            let (sidecars, run_once): (Vec<_>, Vec<_>) =
                read_containers("initContainers")?.into_iter().partition(|it| it.is_sidecar);
            containers.extend(sidecars);
            unread.lifecycle.extend((!run_once.is_empty()).then(|| "initContainers".into()));
            // The scheduler reserves room for an init container that asks for more than the rest of the pod.
            if run_once.iter().any(|it| requests_more_than_all(it, &containers)) {
                unread.placement.insert("initContainers".into());
            }
            gather_unread(spec, &mut unread);
            let labels = template.get("metadata").and_then(|metadata| metadata.node.get("labels"));
            let placement = placement::read(spec, labels, &mut unread.placement);
            let resources = Resources::read(spec, &mut unread)?;
            let local_volumes = items("volumes").iter().filter_map(local_volume).collect();
            Ok(Self { containers, resources, annotations, local_volumes, placement, unread })
        })
    }
}

fn requests_more_than_all(container: &Container, others: &[Container]) -> bool {
    (0..2).any(|resource| {
        let request = |container: &Container| container.resources.requests[resource].unwrap_or(0);
        request(container) > others.iter().map(request).fold(0, i64::saturating_add)
    })
}

/// Notes the keys of a pod's spec that are not modelled, unless they have the value that the API server fills in.
fn gather_unread(spec: &Table<'_>, unread: &mut Unread) {
    unread.lifecycle.extend(keys_in_use(spec, &["readinessGates"]));
    if spec.get("terminationGracePeriodSeconds").is_some_and(|it| !matches!(it.node.data, Data::Number(30.0))) {
        unread.lifecycle.insert("terminationGracePeriodSeconds".into());
    }
    unread.placement.extend(keys_in_use(spec, PLACEMENT));
    if spec.get("schedulerName").is_some_and(|it| it.as_text() != Some("default-scheduler")) {
        unread.placement.insert("schedulerName".into());
    }
}

/// The volume's name, if its data would be lost with the node. A volume that names no source is an `emptyDir`.
fn local_volume(volume: &Value<'_>) -> Option<String> {
    let has = |key| volume.node.get(key).is_some();
    let is_empty_dir = has("emptyDir") || volume.node.entries().iter().all(|entry| entry.key == "name");
    let is_local = has("hostPath") || (is_empty_dir && volume.node.text_at(&["emptyDir", "medium"]) != Some("Memory"));
    is_local.then(|| volume.node.text_at(&["name"]).unwrap_or_default().into())
}
