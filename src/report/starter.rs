//! The files that `init` writes.

use std::fmt::Write;
use std::path::PathBuf;

use include_dir::{Dir, DirEntry, include_dir};

use crate::input::sketch::{GUESS, Sketch};
use crate::units::{Span, Time, significant};

/// The JSON Schemas of our formats.
pub(crate) const SCHEMAS: [(&str, &str); 3] = [
    ("scenario", include_str!("../../docs/schemas/scenario.json")),
    ("policy", include_str!("../../docs/schemas/policy.json")),
    ("suite", include_str!("../../docs/schemas/suite.json")),
];
pub(crate) const SCENARIOS: [&str; 3] = ["scenario.toml", "spike.toml", "outage.toml"];
pub(crate) const SUITE: &str = "checks.toml";

static BUNDLED: [(&str, Dir<'_>); 2] = [
    ("scenarios", include_dir!("$CARGO_MANIFEST_DIR/scenarios")),
    ("policies", include_dir!("$CARGO_MANIFEST_DIR/policies")),
];

/// Paths within a folder, with what is to be in each.
pub(crate) type Files = Vec<(PathBuf, Vec<u8>)>;

pub(crate) fn bundled() -> Files {
    fn below(top: &str, folder: &Dir<'_>) -> Files {
        let each = |entry: &DirEntry<'_>| match entry {
            DirEntry::Dir(folder) => below(top, folder),
            DirEntry::File(file) => vec![(PathBuf::from(top).join(file.path()), file.contents().into())],
        };
        folder.entries().iter().flat_map(each).collect()
    }
    BUNDLED.iter().flat_map(|(top, folder)| below(top, folder)).collect()
}

/// What the user has said, with paths as they are from the folder.
pub(crate) struct Given<'a> {
    pub trace: Option<(String, &'a [(&'a str, String)])>,
    pub policy: Option<String>,
    pub capacity: Option<f64>,
    pub cold_start: Option<Span>,
}

pub(crate) fn own(sketch: &Sketch, given: &Given<'_>) -> Files {
    let policy = given.policy.as_deref().unwrap_or("policy.toml");
    let [scenario, spike, outage] = SCENARIOS;
    let mut files = vec![
        (scenario, "scenario", self::scenario(sketch, given, policy)),
        (spike, "scenario", self::spike(sketch)),
        (outage, "scenario", self::outage(sketch)),
        (SUITE, "suite", suite(policy)),
    ];
    files.extend(given.policy.is_none().then(|| (policy, "policy", include_str!("../../policies/cpu.toml").into())));
    let files =
        files.into_iter().map(|(name, kind, text)| (name.into(), format!("#:schema schemas/{kind}.json\n{text}")));
    let schemas = SCHEMAS.map(|(kind, text)| (format!("schemas/{kind}.json").into(), text.into()));
    files.chain(schemas).map(|(path, text)| (path, text.into_bytes())).collect()
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn scenario(sketch: &Sketch, given: &Given<'_>, policy: &str) -> String {
    let mut text = format!(
        "# Each guess is marked in capitals. The results are no better than those figures: measure them.\n\
         description = \"Our traffic\"\npolicies = [{}]\n",
        quoted(policy)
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
            keys.iter().for_each(|(key, value)| line(format!("{key} = {}", quoted(value)), None));
        }
        None => {
            line(format!("duration = \"{}\"\n\n[[load]]\nshape = \"daily\"", sketch.duration), None);
            line(format!("low = {}", sketch.peak.0 / 4.0), Some("requests per second at night"));
            line(format!("high = {}", sketch.peak.0), Some("and at the peak"));
        }
    }
    let capacity = given.capacity.unwrap_or(sketch.capacity);
    line(format!("\n[workload]\nkind = \"{}\"", sketch.kind), None);
    let flat_out = "what one replica serves per second, flat out; from the peak and the policy's maximum";
    line(format!("capacity = {capacity}"), given.capacity.is_none().then_some(flat_out));
    line(format!("concurrency = {}", capacity.ceil().min(8.0)), Some("requests that it serves at once"));
    if let Some(request) = sketch.cpu_request {
        line(format!("cpu.request = {request}"), Some("flat out, it uses just the CPU that its Deployment requests"));
    }
    if sketch.kind == "stream" {
        line("state = { rescale = \"restart\", overhead = \"1m\" }".into(), Some("how long a rescale stops the job"));
    }
    let cold_start = given.cold_start.unwrap_or(Span::of_seconds(60));
    line(
        format!("\n[cold_start]\nstages = [{{ name = \"start\", time = \"{cold_start}\" }}]"),
        given.cold_start.is_none().then_some("from asking for a replica until it is ready"),
    );
    if sketch.has_nodes {
        line("\n[nodes]\ncpu = 8".into(), Some("the size of a node"));
        line("memory = \"32GiB\"\nboot = \"2m\"".into(), Some("its memory too, and how long it takes to join"));
    }
    for (index, (name, signal)) in sketch.names.iter().enumerate() {
        let table = if index == 0 { "\n[metrics.names]\n" } else { "" };
        let key = toml::Table::from_iter([(name.clone(), signal.name().into())]).to_string();
        line(format!("{table}{}", key.trim_end()), Some("what this metric measures, from its name"));
    }
    text
}

/// A stretch of about a length around the peak that fits the run: its start, and its length.
fn around_the_peak(sketch: &Sketch, length: Span) -> (Time, Span) {
    let length = length.min(sketch.duration / 4);
    ((sketch.peak.1 - length / 2).min(Time::ZERO + sketch.duration - length).max(Time::ZERO), length)
}

fn spike(sketch: &Sketch) -> String {
    let ((at, lasts), rate) = (around_the_peak(sketch, Span::of_seconds(600)), significant(sketch.peak.0 / 2.0, 2));
    format!(
        "description = \"Our traffic, with half as much again at its peak\"\nbase = \"{}\"\n\n\
         [[load]]\nshape = \"spike\"\nrate = {rate}\nat = \"{at}\"\nlasts = \"{lasts}\"\n",
        SCENARIOS[0]
    )
}

fn outage(sketch: &Sketch) -> String {
    let (from, lasts) = around_the_peak(sketch, Span::of_seconds(7200));
    format!(
        "description = \"Our traffic, with no new replicas to be had around its peak\"\nbase = \"{}\"\n\n\
         [[fault]]\nkind = \"create-failure\"\nfrom = \"{from}\"\nlasts = \"{lasts}\"\n",
        SCENARIOS[0]
    )
}

fn suite(policy: &str) -> String {
    let check = |(name, scenario): (&str, &str)| {
        format!(
            "\n[[check]]\nname = \"{name}\"\nscenario = \"{scenario}\"\npolicy = {}\nrequire = [\n    \
             \"unserved_rate <= baseline + 0.05%\",\n    \"machine_hours <= 1.05 * baseline\",\n    \
             \"reversals <= 1.25 * baseline + 3\",\n]\n",
            quoted(policy)
        )
    };
    let checks = ["an ordinary day", "a spike", "an outage"].into_iter().zip(SCENARIOS).map(check);
    format!(
        "# A change of policy must do no worse than the baseline. After changing a scenario, or to accept\n\
         # a change, record it anew: scalesim check {SUITE} --update\n{}",
        String::from_iter(checks)
    )
}
