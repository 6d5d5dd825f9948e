//! Finds the keys of a user's files that a remedy may change, under the names that their platform gives them.
//!
//! A remedy reads and runs each change before it suggests it, so a lever that a file does not accept does no harm.

use super::doc::node::{ConfigNode, Data};
use super::doc::overrides::{self, Override, key_of};
use super::doc::value::{parse_number, parse_span};
use super::platforms::aws;
use super::platforms::kubernetes::quantity::Quantity;
use super::sources::InputPair;
use crate::error::Result;
use crate::setup::Setup;
use crate::study::remedy::lever::{Adjustable, Lever, LeverRole, Notation};
use crate::study::setting::Setting;

/// A scenario and a policy, with the overrides of the command line.
pub(crate) struct AdjustablePair {
    pub pair: InputPair,
    pub overrides: Vec<Override>,
}

impl Adjustable for AdjustablePair {
    fn levers(&self, setup: &Setup) -> Vec<Lever> {
        let (Ok(policy), Ok(scenario)) =
            (self.pair.policy.tree(&self.overrides), self.pair.scenario.tree(&self.overrides))
        else {
            return Vec::new();
        };
        let name = &setup.scenario().primary().name;
        let (of_policy_file, mut of_scenario_file) =
            (Levers::within(&policy, "policy", name), Levers::within(&scenario, "scenario", name));
        let has_policy = !setup.scenario().names_services || setup.policy().primary().summary.scales;
        if !has_policy {
            of_scenario_file.written(LeverRole::FixedCount, &["workload", "replicas"]);
        }
        let of_policy = if has_policy { of_policy(of_policy_file) } else { Vec::new() };
        // The nodes belong to no service, so their keys are at the top level.
        let mut of_cluster = Levers { tree: &scenario, prefix: "scenario".into(), found: Vec::new() };
        of_cluster.written(LeverRole::NodeLimit, &["nodes", "max"]);
        of_policy.into_iter().chain(of_scenario(of_scenario_file)).chain(of_cluster.found).collect()
    }

    fn setup(&self, settings: &[Setting]) -> Result<Setup> {
        Ok(self.pair.read(&overrides::followed_by(&self.overrides, settings)?)?.value)
    }
}

/// The names of the keys that hold a target, wherever they stand in a rule, a metric, a trigger or a scaling policy.
const TARGETS: [(&str, Notation); 17] = [
    ("target", Notation::Decimal),
    ("above", Notation::Decimal),
    ("averageUtilization", Notation::Percent),
    ("averageValue", Notation::Quantity),
    ("value", Notation::Decimal),
    ("threshold", Notation::Decimal),
    ("lagThreshold", Notation::Whole),
    ("queueLength", Notation::Whole),
    ("listLength", Notation::Whole),
    ("messageCount", Notation::Whole),
    ("targetValue", Notation::Decimal),
    ("TargetValue", Notation::Decimal),
    ("autoscaling.knative.dev/target", Notation::Decimal),
    ("autoscaling.knative.dev/target-utilization-percentage", Notation::Percent),
    ("job.autoscaler.utilization.target", Notation::Share),
    ("job.autoscaler.target.utilization", Notation::Share),
    ("kubernetes.operator.job.autoscaler.target.utilization", Notation::Share),
];

fn of_policy(mut levers: Levers<'_>) -> Vec<Lever> {
    use LeverRole::*;
    let tree = levers.tree;
    let mut platform = |parent: &[&str], [min, max]: [&str; 2], window: &[&str], notation| {
        levers.number(Minimum, &[parent, &[min]].concat(), Notation::Whole);
        levers.number(Maximum, &[parent, &[max]].concat(), Notation::Whole);
        levers.number(ScaleDownWindow, &[parent, window].concat(), notation);
    };
    let hpa_window = ["behavior", "scaleDown", "stabilizationWindowSeconds"];
    match tree.text_at(&["kind"]) {
        Some("HorizontalPodAutoscaler") => {
            platform(&["spec"], ["minReplicas", "maxReplicas"], &hpa_window, Notation::Whole)
        }
        Some("ScaledObject") => {
            let window = [&["advanced", "horizontalPodAutoscalerConfig"][..], &hpa_window].concat();
            platform(&["spec"], ["minReplicaCount", "maxReplicaCount"], &window, Notation::Whole);
        }
        Some("ScaledJob") => {
            levers.number(Maximum, &["spec", "maxReplicaCount"], Notation::Whole);
            levers.switch(UndampScaleUp, &[("spec.scalingStrategy.strategy", "accurate")]);
            levers.switch(UndampScaleUp, &[("spec.pollingInterval", "5")]);
        }
        Some("Service") => platform(
            &["spec", "template", "metadata", "annotations"],
            ["autoscaling.knative.dev/min-scale", "autoscaling.knative.dev/max-scale"],
            &["autoscaling.knative.dev/scale-down-delay"],
            Notation::Duration,
        ),
        Some("FlinkDeployment") => platform(
            &["spec", "flinkConfiguration"],
            ["job.autoscaler.vertex.min-parallelism", "job.autoscaler.vertex.max-parallelism"],
            &["job.autoscaler.scale-down.interval"],
            Notation::Minutes,
        ),
        _ => platform(&[], ["min", "max"], &["down", "window"], Notation::Duration),
    }
    levers.written_keys(tree, &mut Vec::new());
    if aws::is_aws(tree.entries()) {
        let others = aws::paths_of_other_groups(tree).unwrap_or_default();
        let others = Vec::from_iter(others.iter().map(|path| key_of(&levers.prefix, path) + "."));
        levers
            .found
            .retain(|it| !matches!(it, Lever::Number { key, .. } if others.iter().any(|it| key.starts_with(it))));
    }
    levers.keep_one_key_for(Minimum);
    levers.keep_one_key_for(Maximum);
    let has_target = levers.found.iter().any(|lever| matches!(lever, Lever::Number { role: Target, .. }));
    if tree.text_at(&["kind"]) == Some("Service") && !has_target {
        let path =
            ["spec", "template", "metadata", "annotations", "autoscaling.knative.dev/target-utilization-percentage"];
        // Knative's default.
        levers.found.push(Lever::Number {
            role: Target,
            key: levers.key(&path),
            value: Some(70.0),
            notation: Notation::Percent,
        });
    }
    levers.switch(Guard, &[("guard.kind", "create-health"), ("guard.probe", "before-destroying")]);
    if tree.get("health").is_none() {
        levers.switch(ReplaceBroken, &[("health.replace", "create-first")]);
    }
    for table in ["health", "retire"].into_iter().filter(|table| tree.get(table).is_some()) {
        levers.switch(CreateFirst, &[(&format!("{table}.replace"), "create-first")]);
    }
    if tree.get("vertical").is_some() {
        levers.switch(SeparateAutoscalers, &[("vertical.resources", "memory")]);
    }
    if tree.get("vpa").is_some() {
        levers.switch(SeparateAutoscalers, &[("vpa.spec.updatePolicy.updateMode", "Off")]);
    }
    levers.switch(Priority, &[("placement.priority", "1000")]);
    levers.number(SpareNodes, &["nodes", "spare"], Notation::Whole);
    levers.found
}

fn of_scenario(mut levers: Levers<'_>) -> Vec<Lever> {
    use LeverRole::*;
    let tree = levers.tree;
    levers.number(QueuePlaces, &["workload", "queue"], Notation::Whole);
    levers.number(Drain, &["workload", "drain"], Notation::Duration);
    levers.number(MetricWindow, &["metrics", "window"], Notation::Duration);
    levers.switch(LeastBusy, &[("workload.balancer", "least-busy")]);
    levers.written(Partitions, &["workload", "partitions"]);
    levers.written(Connections, &["workload", "max_connections"]);
    if tree.at(&["workload", "max_connection_age"]).is_some() {
        ["5m", "1m", "20s"]
            .into_iter()
            .for_each(|age| levers.switch(ConnectionAge, &[("workload.max_connection_age", age)]));
    }
    let calls =
        Vec::from_iter((0..).map(|index| index.to_string()).take_while(|it| tree.at_path(&["calls", it]).is_some()));
    for index in &calls {
        levers.written(Pool, &["calls", index, "pool"]);
        if tree.at_path(&["calls", index, "retries"]).is_some() {
            levers.switch(RetryBudget, &[(&format!("calls.{index}.retries.budget"), "0.1")]);
        }
    }
    if tree.at(&["workload", "retries"]).is_some() {
        levers.switch(RetryBudget, &[("workload.retries.budget", "0.1")]);
    }
    if let Some(share) = tree.at(&["workload", "skew", "replicas"]).and_then(|node| value_of(node, Notation::Decimal)) {
        levers.switch(EvenRouting, &[("workload.skew.load", &share.to_string())]);
    }
    levers.found
}

struct Levers<'a> {
    tree: &'a ConfigNode,
    prefix: String,
    found: Vec<Lever>,
}

impl<'a> Levers<'a> {
    /// An empty list for the table of a service in a file, or for the file's top level if it has no such table.
    fn within(root: &'a ConfigNode, file: &str, service: &str) -> Self {
        let named = root.at(&["service", service]).map(|tree| (tree, format!("{file}.service.{service}")));
        let (tree, prefix) = named.unwrap_or((root, file.into()));
        Self { tree, prefix, found: Vec::new() }
    }

    /// Adds a whole number, if it is written.
    fn written(&mut self, role: LeverRole, path: &[&str]) {
        if self.tree.at_path(path).is_some() {
            self.number(role, path, Notation::Whole);
        }
    }

    /// Adds the levers among the keys that are written at `path` and below it.
    fn written_keys(&mut self, node: &ConfigNode, path: &mut Vec<String>) {
        let Some(children) = node.children() else {
            return self.written_value(node, &Vec::from_iter(path.iter().map(String::as_str)));
        };
        const NOT_ABOUT_SCALING: [&str; 8] =
            ["service", "deployment", "vpa", "vertical", "neighbour", "status", "containers", "Tags"];
        for (key, child) in children.into_iter().filter(|(key, _)| !NOT_ABOUT_SCALING.contains(&key.as_str())) {
            path.push(key);
            self.written_keys(child, path);
            path.pop();
        }
    }

    fn written_value(&mut self, node: &ConfigNode, path: &[&str]) {
        use LeverRole::*;
        let sibling = |name: &str| [&path[..path.len() - 1], &[name]].concat().join(".");
        match (path, node.text_at(&[])) {
            (["rule", .., "replicas"], _) => self.number_at(FixedCount, path, node, Notation::Whole),
            ([.., "MinSize" | "MinCapacity"], _) => self.number_at(Minimum, path, node, Notation::Whole),
            ([.., "MaxSize" | "MaxCapacity"], _) => self.number_at(Maximum, path, node, Notation::Whole),
            (["rule", .., "multiply"], Some("asked")) => self.switch(CountReady, &[(&sibling("multiply"), "ready")]),
            (["rule", .., "signal"], Some(signal)) if signal != "busy" => {
                self.switch(OtherSignal, &[(&sibling("signal"), "busy"), (&sibling("target"), "0.6")]);
            }
            (["rule", .., "average"] | ["up", "window" | "cooldown"] | ["limits", "dwell"], _) => {
                self.switch(UndampScaleUp, &[(&path.join("."), "0s")])
            }
            (["up", "max_step" | "max_factor"] | ["limits", "max_changes", "count"], _) => {
                self.switch(UndampScaleUp, &[(&path.join("."), "1000")])
            }
            ([.., "scaleUp", "stabilizationWindowSeconds"], _) => self.switch(UndampScaleUp, &[(&path.join("."), "0")]),
            ([.., "scaleUp", "policies", _, "value"], _) => self.switch(UndampScaleUp, &[(&path.join("."), "1000")]),
            ([.., "policies", _, "value"], _) => {}
            // The `value` of an HPA's metric is a quantity, and that of a KEDA trigger is a plain number.
            ([.., "target", "value"], _) => self.number_at(Target, path, node, Notation::Quantity),
            ([.., name], _) => {
                let Some(&(_, notation)) = TARGETS.iter().find(|(target, _)| target == name) else { return };
                self.number_at(Target, path, node, self.utilisation_notation(path).unwrap_or(notation));
                if let ["rule", .., "target"] = path {
                    self.number(Tolerance, &[&path[..path.len() - 1], &["tolerance"]].concat(), Notation::Decimal);
                }
            }
            ([], _) => {}
        }
    }

    /// The notation of the target at `path`, if the keys beside it say that it is a utilisation.
    fn utilisation_notation(&self, path: &[&str]) -> Option<Notation> {
        let text = |up: usize, keys: &[&str]| self.tree.at_path(&path[..path.len().checked_sub(up)?])?.text_at(keys);
        let metric_names = [
            text(1, &["PredefinedMetricSpecification", "PredefinedMetricType"]),
            text(1, &["CustomizedMetricSpecification", "MetricName"]),
            text(2, &["metricType"]),
        ];
        let is_share = matches!(text(1, &["signal"]), Some("cpu" | "busy")) || text(1, &["kind"]) == Some("catch-up");
        let is_percent = metric_names.into_iter().flatten().any(|name| name.ends_with("Utilization"));
        is_share.then_some(Notation::Share).or(is_percent.then_some(Notation::Percent))
    }

    /// A bound may have a key of ours and one of the platform's. Ours overrides the other, so it is kept only if written.
    fn keep_one_key_for(&mut self, bound: LeverRole) {
        let is_bound = |lever: &Lever| matches!(lever, Lever::Number { role, .. } if *role == bound);
        let indexes = Vec::from_iter((0..self.found.len()).filter(|&index| is_bound(&self.found[index])));
        if let [ours, platforms, ..] = indexes[..] {
            let is_written = matches!(self.found[ours], Lever::Number { value: Some(_), .. });
            self.found.remove(if is_written { platforms } else { ours });
        }
    }

    /// Adds a key that need not be written.
    fn number(&mut self, role: LeverRole, path: &[&str], notation: Notation) {
        let value = self.tree.at_path(path).and_then(|node| value_of(node, notation));
        self.found.push(Lever::Number { role, key: self.key(path), value, notation });
    }

    /// Adds a written key, if its value is a number.
    fn number_at(&mut self, role: LeverRole, path: &[&str], node: &ConfigNode, notation: Notation) {
        if value_of(node, notation).is_some() {
            self.number(role, path, notation);
        }
    }

    fn switch(&mut self, role: LeverRole, settings: &[(&str, &str)]) {
        let setting =
            |&(key, value): &(&str, &str)| Setting { key: format!("{}.{key}", self.prefix), value: value.into() };
        self.found.push(Lever::Switch { role, settings: settings.iter().map(setting).collect() });
    }

    /// A path as `--set` takes it.
    fn key(&self, path: &[&str]) -> String {
        key_of(&self.prefix, path)
    }
}

/// A written number, or a time in seconds.
fn value_of(node: &ConfigNode, notation: Notation) -> Option<f64> {
    match (&node.data, notation) {
        (Data::Number(number), _) => Some(*number),
        (Data::Text(text), Notation::Quantity) => Quantity::parse(text).map(Quantity::approximately),
        (Data::Text(text), _) => parse_number(text).or_else(|| Some(parse_span(text)?.seconds())),
        _ => None,
    }
}
