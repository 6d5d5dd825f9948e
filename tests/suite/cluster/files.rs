//! How pools, zones and their faults are read, and how a shared cluster is stepped from outside.

use scalesim::{Decision, Engine, Measure, Pause, Policy, Scenario, Setup, Simulation, Span};

use super::{NO_POLICY, service};
use crate::lab::Lab;

fn cluster() -> String {
    let pools = "node_pool.base = { cpu = 4, memory = '16GiB', price = 0.4, boot = ['1m'] }
        node_pool.spot = { cpu = 2, memory = '8GiB', price = 0.1, boot = ['1m'], spot = true }";
    format!("duration = '20m'\nzones = ['x', 'y']\n{pools}\n{}{}", service("a", 2, 1.0, ""), service("b", 2, 3.0, ""))
}

#[test]
fn a_mistake_in_the_cluster_is_named() {
    let lab = Lab::new();
    lab.write("s.toml", cluster()).write("p.toml", NO_POLICY);
    for (setting, words) in [
        ("scenario.service.a.node_pools=['sopt']", &["no node pool `sopt`", "`spot`"][..]),
        ("scenario.service.b.node_pools=['spot']", &["for b is larger than the room on a node"]),
        ("scenario.node_pool.more={cpu=1,memory='1GiB',boot=[]}", &["`more` have no price"]),
        ("scenario.zones=['x','x']", &["different names"]),
        ("scenario.fault=[{kind='zone-loss',zones=3}]", &["zones"]),
        ("scenario.fault=[{kind='zone-loss',zones='z'}]", &["no zone `z`"]),
        ("scenario.fault=[{kind='spot-reclaim',node_pool='base'}]", &["strikes no spot node"]),
        ("scenario.fault=[{kind='node-loss',service='a'}]", &["runs on the nodes"]),
        ("scenario.service.a.placeholder=true", &["capacity"]),
        ("policy.service.a.placement.node_pools=['other']", &["no such pool"]),
        ("policy.nodes.expander=priority", &["pool_priority"]),
    ] {
        lab.refuses(&["run", "s.toml", "-p", "p.toml", "--set", setting], words);
    }
}

#[test]
fn a_service_on_a_shared_cluster_can_be_scaled_from_outside() {
    let lab = Lab::new();
    let scenario = Scenario::load(lab.write("s.toml", cluster()).path("s.toml")).unwrap();
    let setup = Setup::new(&scenario, &Policy::external(1..=40, Span::of_seconds(60), &[])).unwrap();
    let (mut simulation, mut decisions) = (Simulation::new(&setup, Engine::Flow, 1).unwrap(), 0);
    while let Pause::Decision(point) = simulation.resume().unwrap() {
        point.decide(Decision::recommend(10));
        decisions += 1;
    }
    let measures = simulation.finish().unwrap().into_measures();
    let ready = ["a", "b"].map(|name| measures.service(name).unwrap()[Measure::FinalReady]);
    assert_eq!((decisions, ready), (20, [Some(10.0), Some(2.0)]));
}
