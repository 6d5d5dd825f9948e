//! The objects that come in one file with an autoscaler are matched to it as Kubernetes would match them.

use crate::lab::{Lab, Row, assert_has, clockwork};

/// A node pool in which three pods of one core fit on a node.
const POOL: &str = "[nodes]\ncpu = 4\nmemory = '16GiB'\noverhead.cpu = 0.5\nboot = [{ time = '1m' }]\n";

fn object(kind: &str, name: &str, spec: &str) -> String {
    let version = if kind == "HorizontalPodAutoscaler" { "autoscaling/v2" } else { "v1" };
    format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{ name: {name} }}\nspec: {{ {spec} }}\n")
}

/// A Deployment, and an HPA that holds it at one count.
fn web(replicas: u32, annotations: &str) -> String {
    let metadata = format!("labels: {{ app: web }}, annotations: {{ {annotations} }}");
    let pod = "containers: [{ name: app, resources: { requests: { cpu: 1, memory: 1Gi } } }]";
    let hpa =
        format!("scaleTargetRef: {{ kind: Deployment, name: web }}, minReplicas: {replicas}, maxReplicas: {replicas}");
    object("Deployment", "web", &format!("template: {{ metadata: {{ {metadata} }}, spec: {{ {pod} }} }}"))
        + object("HorizontalPodAutoscaler", "web", &hpa).as_str()
}

/// A run in which two pods start on separate nodes.
fn scattered(objects: &[&str]) -> Row {
    let scenario = clockwork("30m", "['0s', 100]", "replicas = 2") + POOL + "count = 2";
    Lab::new().deploy(&scenario, &objects.concat(), &["--no-report"])
}

#[test]
fn a_disruption_budget_applies_to_the_pods_that_it_selects() {
    let budget = |name, selector: &str| {
        object("PodDisruptionBudget", name, &format!("maxUnavailable: 0, selector: {{ {selector} }}"))
    };
    let other = budget("db", "matchLabels: { app: db }");
    assert_eq!(scattered(&[&web(2, ""), &other])["evictions"], 1.0);
    for selector in ["matchLabels: { app: web }", "matchExpressions: [{ key: app, operator: NotIn, values: [db] }]"] {
        assert_eq!(scattered(&[&web(2, ""), &other, &budget("ours", selector)])["evictions"], 0.0, "{selector}");
    }
}

#[test]
fn a_pod_that_must_not_be_disturbed_keeps_its_node_from_the_loop_that_it_addresses() {
    let (autoscaler, karpenter) =
        ("cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'", "karpenter.sh/do-not-disrupt: 'true'");
    let removed = |annotation, pool: &str| scattered(&[&web(2, annotation), pool])["nodes_removed"];
    let pool = object("NodePool", "pool", "");
    assert_eq!([removed(autoscaler, ""), removed(karpenter, "")], [0.0, 1.0]);
    assert_eq!([removed(autoscaler, &pool), removed(karpenter, &pool)], [1.0, 0.0]);
}

#[test]
fn a_pool_is_within_its_limits_from_the_start() {
    let scenario = clockwork("10m", "['0s', 100]", "replicas = 10") + POOL;
    for limit in ["cpu: 9", "memory: 32Gi", "nodes: 2"] {
        let manifest = web(10, "") + object("NodePool", "pool", &format!("limits: {{ {limit} }}")).as_str();
        let run = Lab::new().deploy(&scenario, &manifest, &[]);
        assert_eq!([run["peak_nodes"], run["peak_ready"], run["unplaced_seconds"]], [2.0, 6.0, 4.0 * 600.0], "{limit}");
    }
}

#[test]
fn a_vpa_follows_the_policy_of_the_container_that_the_pod_has() {
    let request = |policies: &str| {
        let spec = format!("targetRef: {{ name: web }}, resourcePolicy: {{ containerPolicies: [{policies}] }}");
        scattered(&[&web(2, ""), &object("VerticalPodAutoscaler", "web", &spec)])["final_cpu_request"]
    };
    let at = |name, cpu| {
        format!("{{ containerName: '{name}', minAllowed: {{ cpu: {cpu} }}, maxAllowed: {{ cpu: {cpu} }} }}")
    };
    assert_eq!(request(&[at("*", 3), at("app", 2)].join(", ")), 2.0);
    assert_eq!(request(&[at("proxy", 2), at("*", 3)].join(", ")), 3.0);
    assert_eq!(request("{ containerName: app, mode: 'Off' }"), 1.0);
    // Each pod uses half a core, and the recommender adds 15%.
    assert!((0.575..0.7).contains(&request("{ containerName: proxy, mode: 'Off' }")));
}

#[test]
fn an_object_that_bears_on_scaling_is_never_passed_over_in_silence() {
    let lab = Lab::new();
    let said = |objects: &[&str]| lab.write("p.yaml", objects.concat()).run(&["inspect", "p.yaml"]).stderr;
    let knative = "apiVersion: serving.knative.dev/v1\nkind: Service\n\
                   metadata: { name: web, annotations: { run.googleapis.com/minScale: '2' } }\n";
    assert_has(&said(&[knative, &object("KnativeServing", "serving", "")]), &["Cloud Run", "`serving` was not read"]);
    let autoscaler = object("Deployment", "ca", "template: { spec: { containers: [{ image: cluster-autoscaler }] } }");
    assert_has(&said(&[&web(2, ""), &autoscaler]), &["`ca` was not read", "[nodes]"]);
    let pools = ["spot", "steady"].map(|name| object("NodePool", name, "")).concat();
    assert_has(&said(&[&web(2, ""), &pools]), &["NodePool spot is", "NodePool steady is"]);
    lab.write("s.toml", clockwork("10m", "['0s', 100]", "") + POOL);
    let unmatched = lab.run(&["run", "s.toml", "-p", "p.yaml", "--no-report"]).stderr;
    assert_has(&unmatched, &["`spot` was not read", "`steady` was not read", "gets Cluster Autoscaler"]);

    let chosen = lab.write("p.toml", "manifest = ['p.yaml', 'p.yaml#spot']").run(&["inspect", "p.toml"]).stderr;
    assert!(chosen.contains("NodePool spot is") && !chosen.contains("NodePool steady is"), "{chosen}");
}
