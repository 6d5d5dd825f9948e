//! What holds in every cluster. In a build for tests, the simulator also asserts at each change that no node is
//! over-committed, and that the cluster and each service agree on its pods.

use std::collections::BTreeMap;

use super::Run;
use crate::generate::Dice;
use crate::lab::assert_near;

const SECONDS: f64 = 2400.0;
const PRICES: [(&str, f64); 3] = [("small", 0.1), ("large", 0.35), ("cheap", 0.07)];

const CLUSTER: &str = "duration = '40m'
    zones = <2|3>
    cold_start.stages = [<'20s'|{ time = { median = '30s', p95 = '80s' } }>]
    [node_pool.base]
    boot = ['<0|60|200>s']
    placement = '<spread|pack>'
    <max = 4|max = 12|count = 3|min = 2|>
    type = [{ name = 'small', cpu = 4, memory = '8GiB', price = 0.1 }, { name = 'large', cpu = 12, memory = '48GiB', price = 0.35 }]
    [node_pool.spot]
    spot = true
    boot = [{ time = { median = '1m', p95 = '3m' } }]
    image_pull = '<0|20>s'
    <max = 3|>
    type = [{ name = 'cheap', cpu = 8, memory = '16GiB', price = 0.07, overhead.cpu = 0.5 }]\n";

const FAULTS: [&str; 7] = [
    "kind = 'zone-loss'\nlasts = '<2|15>m'",
    "kind = 'node-loss'\n<share = 0.3|every = '5m'>\n<replaced_after = '0s'|>",
    "kind = 'spot-reclaim'\n<share = 0.6|every = '3m'>\nnotice = '<0|30|120>s'",
    "kind = 'create-failure'\n<zone = 'a'|node_pool = 'spot'|node_type = 'small'>\nmode = '<refuse|hang|never-ready>'",
    "kind = 'quota'\nof = 'nodes'\nreplicas = 6",
    "kind = 'crash'\nservice = 's0'\nevery = '4m'",
    "kind = 'delete-failure'\nservice = 's1'\nshare = 0.5",
];

const SERVICE: &str = "load = { shape = 'steps', points = [['0s', <20|100>], ['<5|12>m', <60|300>], ['25m', <0|40>]] }
    workload = { capacity = 25, kind = '<service|service|queue>', drain = '<0|45>s', cpu.request = <0.5|1|3>, memory.request = '<1|6>GiB' }
    <node_pools = ['base']|node_pools = ['spot']|||>\n";

const POLICY: &str = "max = 30
    down.window = '1m'
    rule = [{ kind = 'proportional', signal = 'busy', target = 0.6 }]
    placement = { priority = <0|0|5|-20><, max_zone_skew = 1|, one_per = 'node'|, preempts = false|||> }
    <disruption_budget.max_unavailable = 1|guard = {}|vertical = { history = '1h', lifetime = '5m', max = { cpu = 3, memory = '6GiB' } }|||>\n";

const NODES: &str = "nodes = { kind = <'fixed'|'consolidating'|'consolidating', budget = '50%', expire_after = '25m'|\
    'cluster-autoscaler', unneeded = '2m', delay_after_add = '1m'|'cluster-autoscaler', expander = 'price', spare = 1> }\n";

fn generated(seed: u64) -> (String, String) {
    let dice = &mut Dice::new(seed);
    let (mut scenario, mut policy) = (dice.fill(CLUSTER), dice.fill(NODES));
    for index in 0..dice.pick(&[2, 3, 5]) {
        scenario += &format!("[service.s{index}]\n{}", dice.fill(SERVICE));
        scenario += &dice.fill(if index == 0 { "<calls = [{ to = 's1' }]||>\n" } else { "" });
        policy += &format!("[service.s{index}]\n{}", dice.fill(POLICY));
    }
    for _ in 0..dice.pick(&[0, 1, 2, 3]) {
        let fault = format!("[[fault]]\nfrom = '<0|6|13|20>m'\n{}\n", dice.pick(&FAULTS));
        scenario += &dice.fill(&fault);
    }
    (scenario, policy)
}

/// The cost of the nodes in the run's log of them.
fn cost_of_nodes(run: &Run) -> f64 {
    let (rows, mut before) = (run.node_rows(), BTreeMap::new());
    let cost = rows.iter().map(|row| {
        let added = row["nodes"] - before.insert([row.text("type"), row.text("zone")], row["nodes"]).unwrap_or(0.0);
        added * BTreeMap::from(PRICES)[row.text("type")] * (SECONDS - row["t"]) / 3600.0
    });
    cost.sum()
}

#[test]
fn pods_and_requests_are_conserved_and_no_node_is_over_committed() {
    for (engine, seeds) in [("flow", 0..200), ("request", 200..220)] {
        for (scenario, policy) in seeds.map(generated) {
            println!("{scenario}\n{policy}");
            for service in Run::with(&scenario, &policy, "", &["--engine", engine, "--no-report"]).services().values() {
                assert_near(service["served"] + service["failed"] + service["pending"], service["offered"], 1e-3);
                assert!(service["crashed"] + service["evictions"] <= service["removed"]);
            }
        }
    }
}

#[test]
fn the_services_and_the_idle_room_cost_what_the_nodes_do() {
    // A create that hangs is in the log, and is not paid for.
    for (scenario, policy) in (0..20).map(generated).filter(|(scenario, _)| !scenario.contains("'hang'")) {
        let run = Run::new(&scenario, &policy);
        let attributed = run.services().values().map(|service| service["cost"]).sum::<f64>();
        assert_near(attributed + run.total["idle_cost"], cost_of_nodes(&run), 1e-3);
        assert_near(run.total["cost"], cost_of_nodes(&run), 1e-3);
    }
}
