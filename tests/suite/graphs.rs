//! Random graphs of up to eight services, from a seed.

use std::fmt::Write;

use crate::generate::Dice;

pub struct Graph {
    pub scenario: String,
    pub policy: String,
    pub services: Vec<Service>,
}

#[derive(Default)]
pub struct Service {
    pub calls: Vec<Call>,
    pub is_queue: bool,
    /// Requests per second at the lowest load.
    pub rate: f64,
    own_seconds: f64,
    /// The time of a request with its calls, if it never waits.
    idle_seconds: f64,
}

pub struct Call {
    pub to: usize,
    pub per_request: f64,
    more_keys: String,
}

const CALL: &str = "<, parallel = true||||><, optional = true|||||||||><, pool = <8|16>||||||>\
    <, retries = { count = <1|2>, backoff = '<20|100>ms'<|, budget = 0.2> }|||><, timeout = '<2|5>s'||>";

impl Graph {
    /// Twenty minutes in which the load rises by up to three times. Some services have too few replicas for that.
    pub fn new(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let (services, peak) = (services(dice), dice.pick(&[1.0, 1.5, 2.0, 3.0]));
        let (mut scenario, mut policy) =
            (dice.fill("duration = '20m'\ncold_start.stages = ['<15|45>s']"), "[service]\n".to_owned());
        for (index, service) in services.iter().enumerate() {
            let slots: f64 = dice.pick(if service.idle_seconds > service.own_seconds {
                &[4.0, 8.0, 16.0, 32.0]
            } else {
                &[1.0, 2.0, 4.0, 8.0]
            });
            let capacity = slots / service.idle_seconds;
            let kind = if service.is_queue {
                "kind = 'queue'"
            } else {
                "balancer = '<round-robin|round-robin|random|least-busy>'"
            };
            let count = if dice.upto(9) < 7 {
                let rule = "{ kind = 'proportional', signal = '<cpu|cpu|busy>', target = <0.5|0.6|0.7> }";
                policy +=
                    &dice.fill(&format!("s{index} = {{ min = 2, max = 200, down.window = '3m', rule = [{rule}] }}"));
                format!("cpu.per_request = {}", 1.0 / capacity)
            } else {
                format!("replicas = {}", (service.rate * peak / capacity * dice.pick(&[0.9, 1.3, 1.6, 2.0])).ceil())
            };
            let call = |Call { to, per_request, more_keys }: &Call| {
                format!("{{ to = 's{to}', per_request = {per_request}{more_keys} }}")
            };
            let (calls, own) =
                (Vec::from_iter(service.calls.iter().map(call)).join(", "), 1000.0 * service.own_seconds);
            scenario += &dice.fill(&format!(
                "[service.s{index}]
                 workload = {{ {kind}, {count}, concurrency = {slots}, service_time = '{own}ms', service_cv = <0.5|1|1> }}
                 calls = [{calls}]"
            ));
            if index == 0 {
                writeln!(scenario, "load = {}", load(dice, service, peak)).unwrap();
            }
        }
        if dice.upto(4) == 0 {
            let fault = "kind = 'slow-dependency'\nfactor = 2\nfrom = '8m'\nlasts = '3m'";
            writeln!(scenario, "[[fault]]\nservice = 's{}'\n{fault}", services.len() - 1).unwrap();
        }
        Self { scenario, policy, services }
    }
}

/// Each service but the first is called by one or two of those before it.
fn services(dice: &mut Dice) -> Vec<Service> {
    let mut services = Vec::<Service>::new();
    for to in 0..2 + dice.upto(6) as usize {
        let (is_queue, own_seconds) = (to > 0 && dice.upto(7) == 0, dice.pick(&[0.005, 0.01, 0.02, 0.05]));
        let mut rate = if to == 0 { dice.pick(&[40.0, 80.0, 150.0]) } else { 0.0 };
        let first = dice.upto(7) as usize;
        for nth in 0..dice.pick(&[1, 1, 1, 2]).min(to) {
            let (caller, per_request) =
                (&mut services[(first + nth) % to], dice.pick(&[1.0, 1.0, 1.0, 1.0, 0.3, 2.0, 2.5]));
            let more_keys = if is_queue { String::new() } else { dice.fill(CALL).trim_end().into() };
            caller.calls.push(Call { to, per_request, more_keys });
            rate += caller.rate * per_request;
        }
        services.push(Service { is_queue, rate, own_seconds, ..Service::default() });
    }
    for index in (0..services.len()).rev() {
        let waited_for = services[index].calls.iter().filter(|call| !services[call.to].is_queue);
        let calls = waited_for.map(|call| call.per_request * services[call.to].idle_seconds).sum::<f64>();
        services[index].idle_seconds = services[index].own_seconds + calls;
    }
    services
}

fn load(dice: &mut Dice, entry: &Service, peak: f64) -> String {
    let (think, low) = match dice.upto(4) {
        0 => (", think = '2s'", entry.rate * (2.0 + entry.idle_seconds)),
        _ => ("", entry.rate),
    };
    let high = low * peak;
    dice.pick(&[
        format!("{{ shape = 'steps', points = [['0s', {low}], ['5m', {high}], ['14m', {low}]]{think} }}"),
        format!("{{ shape = 'sine', low = {low}, high = {high}, period = '20m'{think} }}"),
        format!("{{ shape = 'steps', between = 'linear', points = [['0s', {low}], ['6m', {low}], ['7m', {high}], ['12m', {high}], ['13m', {low}]]{think} }}"),
    ])
}
