//! Priorities, spread constraints, and what each service is charged.

use super::{NO_POLICY, Run, service, stepping};
use crate::lab::assert_near;

const TWO_NODES: &str =
    "duration = '1h'\nnodes = { cpu = 4, memory = '16GiB', price = 2, boot = ['1m'], count = 2, max = 2 }\n";

/// A Deployment of `web` with more keys of its pod, and an HPA that holds it at `replicas`.
fn deployed(replicas: u32, pod: &str) -> String {
    let metric = crate::manifests::resource("cpu", "type: Utilization, averageUtilization: 50");
    let spec = format!("{{containers: [{{name: app, resources: {{requests: {{cpu: 1}}}}}}], {pod}}}");
    let template = format!("{{metadata: {{labels: {{app: web}}}}, spec: {spec}}}");
    crate::manifests::hpa(replicas, replicas, &metric)
        + &format!(
            "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec: {{template: {template}}}\n"
        )
}

#[test]
fn services_pay_for_their_requests_and_the_rest_is_idle() {
    let off_nodes = service("db", 1, 1.0, "external = true");
    let run =
        Run::new(&[TWO_NODES, &service("a", 3, 1.0, ""), &service("b", 1, 2.0, ""), &off_nodes].concat(), NO_POLICY);
    let (services, total) = (run.services(), &run.total);
    for (value, expected) in [(services["a"]["cost"], 1.5), (services["b"]["cost"], 1.0), (total["idle_cost"], 1.5)] {
        assert_near(value, expected, 1e-9);
    }
    assert_eq!([total["cost"], total["machine_hours"], total["idle_node_hours"]], [4.0, 2.0, 0.75]);
}

#[test]
fn a_pod_preempts_as_few_as_it_needs_and_waits_for_them_to_stop() {
    let batch = service("batch", 8, 1.0, "").replace("capacity = 100", "capacity = 100, drain = '30s'");
    let scenario = [TWO_NODES, &service("web", 0, 2.0, ""), &batch].concat();
    let outcome = |web: &str, batch: &str| {
        let services =
            Run::new(&scenario, &(stepping("web", [0, 1], web) + &stepping("batch", [8, 8], batch))).services();
        [services["batch"]["preempted"], services["web"]["unplaced_seconds"], services["batch"]["final_ready"]]
    };
    let (first, blocked) = ("placement.priority = 1", [0.0, 3000.0, 8.0]);
    assert_eq!(outcome(first, "disruption_budget.max_unavailable = 0"), [2.0, 30.0, 6.0]);
    assert_eq!(outcome("", ""), blocked);
    assert_eq!(outcome("placement = { priority = 1, preempts = false }", ""), blocked);
    assert_eq!(outcome(first, "guard = { kind = 'manual', from = '0s', until = '20m' }"), [2.0, 630.0, 6.0]);
}

#[test]
fn a_priority_class_in_the_file_gives_the_priority() {
    let class = "---\napiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: high}\nvalue: 100\n";
    let scenario = [TWO_NODES, &service("batch", 8, 1.0, ""), &service("web", 1, 1.0, "")].concat();
    let run =
        Run::with(&scenario, "service.web.manifest = 'm.yaml'", &(deployed(3, "priorityClassName: high") + class), &[]);
    assert_eq!(["web", "batch"].map(|name| run.services()[name]["final_ready"]), [3.0, 5.0]);
}

#[test]
fn a_required_spread_leaves_replacements_pending_unless_it_honours_taints() {
    let scenario = format!(
        "duration = '1h'\nzones = 3\nnodes = {{ cpu = 8, memory = '32GiB', boot = ['1m'] }}
         fault = [{{ kind = 'zone-loss', from = '1m' }}]\n{}",
        service("web", 9, 1.0, "")
    );
    let ready = |more: &str| {
        let keys = "maxSkew: 1, topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: web}}";
        let manifest = deployed(9, &format!("topologySpreadConstraints: [{{{keys}, {more}}}]"));
        Run::with(&scenario, "manifest = 'm.yaml'", &manifest, &[]).total["final_ready"]
    };
    let required = "whenUnsatisfiable: DoNotSchedule";
    assert_eq!(
        [required, &format!("{required}, nodeTaintsPolicy: Honor"), "whenUnsatisfiable: ScheduleAnyway"].map(ready),
        [6.0, 9.0, 9.0]
    );
}

#[test]
fn anti_affinity_takes_a_node_or_a_zone_for_each_pod_and_a_selector_picks_the_pool() {
    let pool = "{ cpu = 8, memory = '32GiB', boot = ['1m'], price = 1, labels.disk = 'DISK' }";
    let pools =
        format!("node_pool.a = {}\nnode_pool.b = {}\n", pool.replace("DISK", "hdd"), pool.replace("DISK", "ssd"));
    let scenario = format!("duration = '1h'\nzones = 3\n{pools}{}", service("web", 1, 1.0, ""));
    for (topology, nodes, ready) in
        [("kubernetes.io/hostname", "b=5", 5.0), ("topology.kubernetes.io/zone", "b=3", 3.0)]
    {
        let term = format!("{{topologyKey: {topology}, labelSelector: {{matchLabels: {{app: web}}}}}}");
        let affinity = format!("{{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
        let manifest = deployed(5, &format!("nodeSelector: {{disk: ssd}}, affinity: {affinity}"));
        let run = Run::with(&scenario, "manifest = 'm.yaml'", &manifest, &[]);
        assert_eq!((run.ready_by("pool", 3600.0).as_str(), run.total["final_ready"]), (nodes, ready));
    }
}

#[test]
fn a_toleration_sets_when_a_lost_pod_is_replaced() {
    let scenario = format!(
        "{TWO_NODES}fault = [{{ kind = 'node-loss', share = 0.5, from = '1m' }}]\n{}",
        service("web", 2, 1.0, "")
    );
    let toleration =
        "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 20}";
    let run = Run::with(&scenario, "manifest = 'm.yaml'", &deployed(2, &format!("tolerations: [{toleration}]")), &[]);
    assert_eq!(crate::lab::rows(&run.lab.read("out/removals/s/p/web.csv"))[0]["t"], 60.0 + 50.0 + 20.0);
}

#[test]
fn placeholders_start_on_no_more_nodes_than_they_need() {
    let headroom = "[service.headroom]\nplaceholder = true\nworkload = { replicas = 1, cpu.request = 4 }\n";
    let cluster = TWO_NODES.replace(", count = 2, max = 2", "");
    assert_eq!(
        Run::new(&[&cluster, &service("web", 4, 1.0, ""), headroom].concat(), NO_POLICY).total["peak_nodes"],
        2.0
    );
}

#[test]
fn a_selector_can_name_a_lettered_zone_and_the_default_pool() {
    let pool = "{ cpu = 8, memory = '32GiB', boot = ['1m'], price = 1 }";
    let scenario =
        format!("duration = '1h'\nzones = 3\nnodes = {pool}\nnode_pool.b = {pool}\n{}", service("web", 2, 1.0, ""));
    let manifest = deployed(2, "nodeSelector: {topology.kubernetes.io/zone: b, karpenter.sh/nodepool: default}");
    let run = Run::with(&scenario, "manifest = 'm.yaml'", &manifest, &[]);
    assert_eq!(["pool", "zone"].map(|column| run.ready_by(column, 0.0)), ["default=1", "b=1"]);
}
