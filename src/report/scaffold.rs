//! The files that `init` writes.

use std::fmt::Write;
use std::path::PathBuf;

use include_dir::{Dir, DirEntry, include_dir};

use super::text::amount;
use crate::input::doc::value::parse_number;
use crate::input::init_estimates::{InitEstimates, Resource};
use crate::input::scenario::GUESS;
use crate::measure::Measure;
use crate::study::runs::Runs;
use crate::units::{Span, Time, significant};

pub(crate) const SCENARIOS: [&str; 4] = ["scenario.toml", "spike.toml", "outage.toml", "quiet.toml"];
pub(crate) const SUITE: &str = "checks.toml";

/// What ends a scenario that has no SLO.
pub(crate) const SLO_HINT: &str = "
# `run`, `tune` and `check` answer best if they know your SLO. Write it like this:
# [slo]
# availability = \"99.9%\"
# latency = \"300ms\"
";

const SPIKE_LENGTH: Span = Span::of_seconds(600);
const OUTAGE_LENGTH: Span = Span::of_seconds(7200);

static BUNDLED: [(&str, Dir<'_>); 2] = [
    ("scenarios", include_dir!("$CARGO_MANIFEST_DIR/scenarios")),
    ("policies", include_dir!("$CARGO_MANIFEST_DIR/policies")),
];

/// Files to write: each path relative to the target folder, with its content.
pub(crate) type Files = Vec<(PathBuf, Vec<u8>)>;

/// The example scenarios and policies that are embedded in the binary.
pub(crate) fn bundled() -> Files {
    fn files_under(root: &str, folder: &Dir<'_>) -> Files {
        let entry_files = |entry: &DirEntry<'_>| match entry {
            DirEntry::Dir(folder) => files_under(root, folder),
            DirEntry::File(file) => vec![(PathBuf::from(root).join(file.path()), file.contents().into())],
        };
        folder.entries().iter().flat_map(entry_files).collect()
    }
    BUNDLED.iter().flat_map(|(root, folder)| files_under(root, folder)).collect()
}

/// The user's flags to `init`. Paths are relative to the target folder.
pub(crate) struct InitOptions<'a> {
    pub trace: Option<(String, &'a [(&'a str, String)])>,
    pub policy: Option<String>,
    pub capacity: Option<f64>,
    pub cold_start: Option<Span>,
    /// The keys of `[slo]`, with their values.
    pub slo: Vec<(&'static str, &'a str)>,
}

impl InitOptions<'_> {
    fn policy(&self) -> &str {
        self.policy.as_deref().unwrap_or("policy.toml")
    }
}

/// The files for a user's own service, around the text of its scenario. `schemas` has the name and the JSON Schema of
/// each format.
pub(crate) fn for_own_service(
    scenario_text: String,
    estimates: &InitEstimates,
    given: &InitOptions<'_>,
    schemas: Vec<(&str, String)>,
) -> Files {
    let (policy, [scenario, spike, outage, quiet]) = (given.policy(), SCENARIOS);
    let mut files = vec![
        (scenario, "scenario", with_memory(scenario_text, estimates) + &slo_and_prices(estimates, given)),
        (spike, "scenario", self::spike(estimates)),
        (outage, "scenario", self::outage(estimates)),
        (quiet, "scenario", self::quiet(estimates)),
        (SUITE, "suite", suite(estimates, given)),
    ];
    files.extend(given.policy.is_none().then(|| (policy, "policy", include_str!("../../policies/cpu.toml").into())));
    let files =
        files.into_iter().map(|(name, kind, text)| (name.into(), format!("#:schema schemas/{kind}.json\n{text}")));
    let schemas = schemas.into_iter().map(|(kind, text)| (format!("schemas/{kind}.json").into(), text));
    files.chain(schemas).map(|(path, text)| (path, text.into_bytes())).collect()
}

/// A warning if over 5% of the ordinary traffic goes unserved. That is rare in production, so the guesses are probably
/// wrong.
pub(crate) fn unserved_warning(ordinary: &Runs) -> Option<String> {
    let unserved = Some(ordinary.or_zero(Measure::UnservedRate)).filter(|&share| share > 0.05)?;
    Some(format!(
        "warning: {} of the ordinary traffic goes unserved. If that is not so in production, correct the capacity and \
         the guesses, and then record a new baseline with `scalesim check --update`",
        amount(unserved, Measure::UnservedRate.unit())
    ))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A scenario in which each figure that the user did not give is a marked guess.
pub(crate) fn guessed_scenario(estimates: &InitEstimates, given: &InitOptions<'_>) -> String {
    let mut text = format!(
        "# Each guess is marked in capitals. The results are no better than those figures: measure them.\n\
         description = \"Our traffic\"\npolicies = [{}]\n",
        quoted(given.policy())
    );
    let mut line = |line: String, guess: Option<&str>| {
        _ = match guess {
            Some(what) => writeln!(text, "{line}   {GUESS}: {what}"),
            None => writeln!(text, "{line}"),
        }
    };
    match &given.trace {
        Some((file, keys)) => {
            line(format!("\n[[load]]\nshape = \"trace\"\nfile = {}", quoted(file)), None);
            for (key, value) in *keys {
                let number = parse_number(value).filter(|_| *key == "scale");
                line(format!("{key} = {}", number.map_or_else(|| quoted(value), |it| it.to_string())), None);
            }
        }
        None => {
            line(format!("duration = \"{}\"\n\n[[load]]\nshape = \"daily\"", estimates.duration), None);
            line(format!("low = {}", estimates.peak.0 / 4.0), Some("requests per second at night"));
            line(format!("high = {}", estimates.peak.0), Some("requests per second at the peak"));
        }
    }
    let capacity = given.capacity.unwrap_or(estimates.capacity);
    line(
        format!("\n[workload]\nkind = \"{}\"", estimates.kind),
        estimates
            .is_kind_guessed
            .then_some("`service` if clients wait for a server, `queue` if workers take items from a broker"),
    );
    let capacity_hint = "what one replica serves per second at full load; from the peak and the policy's maximum";
    line(format!("capacity = {capacity}"), given.capacity.is_none().then_some(capacity_hint));
    let concurrency = capacity.ceil().min(8.0);
    line(format!("concurrency = {concurrency}"), Some("how many requests a replica serves at once"));
    let request_hint = |is_stated: bool| (!is_stated).then_some("what a replica requests");
    // If a replica reached the CPU target only when saturated, the policy would never scale up.
    match estimates.cpu {
        Some(Resource { request, limit, target, is_stated }) if target > 0.85 * request && limit > request => {
            line(format!("cpu.request = {request}"), request_hint(is_stated));
            let per_request = significant((target / 0.7).min(0.99 * limit) / capacity, 3);
            line(format!("cpu.per_request = {per_request}"), Some("core-seconds; enough to pass the policy's target"));
        }
        Some(Resource { request, .. }) => {
            line(format!("cpu.request = {request}"), Some("at full load, it uses just the CPU that it requests"));
        }
        None => {}
    }
    if let Some(Resource { request, limit, target, is_stated }) = estimates.memory {
        // Size the memory so that a replica is on target when 70% busy, and within its limit when the default queue (4
        // x `concurrency`) is full.
        let per_request = (target / concurrency).min((limit - target) / (4.4 * concurrency));
        line(format!("memory.request = {}", size(request)), request_hint(is_stated));
        line(
            format!("memory.idle = {}", size(target - 0.7 * concurrency * per_request)),
            Some("the memory that a replica uses with no requests"),
        );
        line(
            format!("memory.per_request = {}", size(per_request)),
            Some("the memory for each request that a replica holds"),
        );
    }
    if estimates.kind == "stream" {
        line("state = { rescale = \"restart\", overhead = \"1m\" }".into(), Some("how long a rescale stops the job"));
    }
    let cold_start = given.cold_start.unwrap_or(Span::of_seconds(60));
    line(
        format!("\n[cold_start]\nstages = [{{ name = \"start\", time = \"{cold_start}\" }}]"),
        given.cold_start.is_none().then_some("from asking for a replica until it is ready"),
    );
    if estimates.has_nodes {
        line("\n[nodes]\ncpu = 8".into(), Some("the size of a node"));
        line(
            "memory = \"32GiB\"\nboot = \"2m\"".into(),
            Some("a node's memory, and how long a new node takes to join"),
        );
    }
    for (index, guess) in estimates.names.iter().enumerate() {
        let table = if index == 0 { "\n[metrics.names]\n" } else { "" };
        let entry = toml::Table::from_iter([(guess.name.clone(), true.into())]).to_string();
        let hint = guess.doubt.unwrap_or("what this metric measures and its unit, from its name");
        line(format!("{table}{}{}", entry.trim_end().trim_end_matches("true"), guess.toml()), Some(hint));
    }
    text
}

/// Adds a guess of the memory in use to a scenario that has no figure for it, so that a limit can be too low.
fn with_memory(scenario: String, estimates: &InitEstimates) -> String {
    let has_figure = scenario.lines().any(|line| line.starts_with("memory.") || line.starts_with("[workload.memory"));
    let Some(bytes) = estimates.memory_in_use.filter(|_| !has_figure) else { return scenario };
    format!(
        "{scenario}\n[workload.memory]\nidle = {}   {GUESS}: the memory that a replica uses; a lower limit kills it\n",
        size(bytes)
    )
}

fn size(bytes: f64) -> String {
    format!("\"{}MiB\"", significant(bytes / f64::from(1 << 20), 4))
}

/// The user's SLO or else an assumed one, and the place for prices.
fn slo_and_prices(estimates: &InitEstimates, given: &InitOptions<'_>) -> String {
    let slo = match (&given.slo[..], estimates.kind) {
        ([], "service") => "availability = \"99.9%\"   # assumed: write your own\n\
            # latency = \"300ms\"      # for 99% of the requests\n"
            .into(),
        ([], _) => {
            "availability = \"99.9%\"   # assumed: write your own\nlag = \"10m\"              # assumed too\n".into()
        }
        (keys, _) => String::from_iter(keys.iter().map(|(key, value)| format!("{key} = {}\n", quoted(value)))),
    };
    format!(
        "\n[slo]\n{slo}\n# To see costs in money, give the prices of a requested core-hour and GiB-hour:\n\
         # [prices]\n# cpu = 0.04\n# memory = 0.005\n"
    )
}

/// The start and length of a window of at most `length` around a time. The window fits within the run, and never
/// starts at time zero, since the initial replicas are sized for the initial load.
fn window_around(at: Time, estimates: &InitEstimates, length: Span) -> (Time, Span) {
    let length = length.min(estimates.duration / 4);
    ((at - length / 2).min(Time::ZERO + estimates.duration - length).max(Time::ZERO + length / 10), length)
}

fn spike(estimates: &InitEstimates) -> String {
    let ((at, lasts), rate) =
        (window_around(estimates.peak.1, estimates, SPIKE_LENGTH), significant(estimates.peak.0 / 2.0, 2));
    format!(
        "description = \"Our traffic, with 50% more at its peak\"\nbase = \"{}\"\n\n\
         [[load]]\nshape = \"spike\"\nrate = {rate}\nat = \"{at}\"\nlasts = \"{lasts}\"\n",
        SCENARIOS[0]
    )
}

fn outage(estimates: &InitEstimates) -> String {
    let (from, lasts) = window_around(estimates.peak.1, estimates, OUTAGE_LENGTH);
    format!(
        "description = \"Our traffic, when new replicas cannot start around its peak\"\nbase = \"{}\"\n\n\
         [[fault]]\nkind = \"create-failure\"\nfrom = \"{from}\"\nlasts = \"{lasts}\"\n",
        SCENARIOS[0]
    )
}

fn quiet(estimates: &InitEstimates) -> String {
    let (from, lasts) = window_around(estimates.quietest, estimates, SPIKE_LENGTH);
    format!(
        "description = \"Our traffic, which doubles at its quietest time while a replica is lost\"\nbase = \"{}\"\n\n\
         [[fault]]\nkind = \"load-surge\"\nfactor = 2\nfrom = \"{from}\"\nlasts = \"{lasts}\"\n\n\
         [[fault]]\nkind = \"crash\"\nshare = \"1%\"   # rounded up to one replica\nfrom = \"{from}\"\n",
        SCENARIOS[0]
    )
}

fn suite(estimates: &InitEstimates, given: &InitOptions<'_>) -> String {
    // Pods of another size make the hours of replicas a poor measure of cost.
    let costs: &[_] = if estimates.has_nodes { &["machine_hours"] } else { &["core_hours", "gib_hours"] };
    let costs = String::from_iter(costs.iter().map(|measure| format!("    \"{measure} <= 1.05 * baseline\",\n")));
    let measure_only_event = |(at, length): (Time, Span)| {
        let (from, length) = window_around(at, estimates, length);
        let until = (from + length + Span::of_seconds(1800)).min(Time::ZERO + estimates.duration);
        format!(
            "# Only the event and its aftermath count, or the calm hours would hide it.\n\
             set = {{ \"scenario.measure_from\" = \"{from}\", \"scenario.duration\" = \"{until}\" }}\n"
        )
    };
    let check = |((name, event), scenario): ((&str, Option<_>), &str)| {
        let requires_slo = event.is_none() && !given.slo.is_empty();
        // A policy that copes better with an event costs more during it.
        let costs = if event.is_none() { &costs[..] } else { "" };
        format!(
            "\n[[check]]\nname = \"{name}\"\nscenario = \"{scenario}\"\npolicy = {}\n{}slo = {requires_slo}\nrequire = [\n    \
             \"unserved_rate <= baseline + 0.05%\",\n{costs}    \"reversals <= 1.25 * baseline + 3\",\n]\n",
            quoted(given.policy()),
            event.map_or(String::new(), measure_only_event)
        )
    };
    let checks = [
        ("ordinary traffic", None),
        ("a spike", Some((estimates.peak.1, SPIKE_LENGTH))),
        ("an outage", Some((estimates.peak.1, OUTAGE_LENGTH))),
        ("a quiet time", Some((estimates.quietest, SPIKE_LENGTH))),
    ];
    let checks = checks.into_iter().zip(SCENARIOS).map(check);
    format!(
        "# A change of policy must do no worse than the baseline, which is today's figures. With `slo = true`, it must\n\
         # also meet the scenario's SLO. After changing a scenario, or to accept a change, record a new baseline:\n\
         # scalesim check {SUITE} --update\n\
         # In a git repository, `--against main` takes the baseline from that branch, and needs no file.\n{}",
        String::from_iter(checks)
    )
}
