//! A key that is not modelled gets a warning, and a key that changes nothing gets none.

use super::{POOL, Web, hpa, notes, object};
use crate::lab::{assert_has, clockwork, deployed_changes};

fn steady() -> String {
    clockwork("1m", "['0s', 100]", "replicas = 2")
}

#[test]
fn an_unknown_key_is_named_wherever_it_is() {
    let web = Web {
        spec: "workloadRef: { name: a }, strategy: { canary: { steps: [1] }, rollingUpdate: { maxSurg: 1 } }",
        annotations: "karpenter.sh/do-not-disrupt: 2d, linkerd.io/inject: enabled",
        pod: "activeDeadlineSeconds: 60",
        container: "resource: { requests: { cpu: 1 } }",
        ..Web::default()
    };
    let manifest = [
        hpa(2, 9).replace("name: web }", "name: web, namespace: a }"),
        web.yaml(),
        object("VerticalPodAutoscaler", "targetRef: { name: web }, resourcePolicy: { podPolicy: { mode: a } }"),
        object("NodePool", "replicas: 3, template: { spec: { kubelet: { maxPods: 2 } } }"),
        object("PodDisruptionBudget", "selector: {}, minAvailible: 1"),
    ];
    assert_has(
        &notes(&(steady() + POOL), &manifest.concat()),
        &[
            "`spec.scaleTargetRef.namespace`",
            "`deployment.spec.workloadRef`",
            "strategy.canary`",
            "did you mean `maxSurge`",
            "do-not-disrupt` has no effect",
            "`linkerd.io/inject`",
            "activeDeadlineSeconds`",
            "containers.0.resource`",
            "resourcePolicy.podPolicy`",
            "`node_pool.spec.replicas`",
            "kubelet`",
            "did you mean `minAvailable`",
        ],
    );
}

#[test]
fn what_the_api_server_fills_in_gets_no_note() {
    let filled_in = Web {
        spec: "progressDeadlineSeconds: 600, revisionHistoryLimit: 10, selector: { matchLabels: { app: web } }, \
               strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 25%, maxUnavailable: 25% } }",
        annotations: "kubectl.kubernetes.io/restartedAt: '2026-01-05T00:00:00Z'",
        pod: "dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler, securityContext: {}, \
              terminationGracePeriodSeconds: 30, affinity: {}",
        container: "image: web, imagePullPolicy: Always, terminationMessagePath: /dev/termination-log, \
                    terminationMessagePolicy: File, ports: [{ containerPort: 80, protocol: TCP }]",
        ..Web::default()
    };
    let [plain, full] =
        [Web::default(), filled_in].map(|web| notes(&(steady() + POOL), &(hpa(2, 9) + web.yaml().as_str())));
    assert_eq!(plain, full);
}

#[test]
fn probes_get_one_note_and_placement_gets_one_only_on_nodes() {
    let web = Web {
        pod: "nodeSelector: { disk: ssd }, topologySpreadConstraints: [{ maxSkew: 1 }]",
        container: "readinessProbe: { periodSeconds: 5 }, livenessProbe: { periodSeconds: 5 }",
        ..Web::default()
    };
    let [without, on_nodes] = ["", POOL].map(|pool| notes(&(steady() + pool), &(hpa(2, 9) + web.yaml().as_str())));
    assert_has(&without, &["`livenessProbe`, `readinessProbe`"]);
    assert!(!without.contains("warning"), "{without}");
    assert_has(&on_nodes, &["selects nodes by `disk`", "without regard to `topologySpreadConstraints`"]);
}

#[test]
fn a_stateful_set_is_warned_of_unless_its_pods_start_in_parallel() {
    let warns = |spec| {
        let manifest =
            (hpa(2, 9) + Web { spec, ..Web::default() }.yaml().as_str()).replace("Deployment", "StatefulSet");
        notes(&steady(), &manifest).contains("warning")
    };
    assert_eq!(["serviceName: web", "podManagementPolicy: Parallel"].map(warns), [true, false]);
}

#[test]
fn a_tolerance_under_behavior_needs_its_feature_gate() {
    // Forty pods at 53% are 6% over the target, and ask for 43.
    let scenario = clockwork("1m", "['0s', 2120]", "replicas = 40") + "[metrics]\nnoise = false";
    let manifest = hpa(1, 99).replace("minReplicas", "behavior: { scaleUp: { tolerance: 0.02 } }, minReplicas");
    assert_has(&notes(&scenario, &manifest), &["Kubernetes 1.35", "HPAConfigurableTolerance"]);
    assert_eq!(deployed_changes(&scenario, &manifest, &[]), [(0, 43)]);
    assert_eq!(
        deployed_changes(&scenario, &manifest, &["--set", "policy.controller.configurable_tolerance=false"]),
        []
    );
}
