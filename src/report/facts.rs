//! The output of `inspect`: how a trace, a policy or a scenario was interpreted.

use super::sheet::{Cell, RowSet};
use super::text::printable;
use crate::error::{Diagnostic, WithNotes};
use crate::input::inspect::Inspection;
use crate::policy::service::{Selector, ServicePolicy};

/// The properties, defaults and notes of an inspected file. Times are in seconds and rates are per second.
pub(crate) struct Facts {
    properties: Vec<(&'static str, Cell)>,
    defaults: Vec<(String, String)>,
    notes: Vec<String>,
}

pub(crate) fn of(inspection: &WithNotes<Inspection>) -> Facts {
    let properties = match &inspection.value {
        Inspection::Trace(trace) => vec![
            ("kind", "trace".into()),
            ("start", trace.start.map(|start| start.to_string()).as_deref().into()),
            ("step", trace.step.seconds().into()),
            ("duration", trace.span.seconds().into()),
            ("total", trace.total.into()),
            ("mean", (trace.total / trace.span.seconds()).into()),
            ("peak", trace.peak.into()),
            ("missing", Cell::Integer(trace.missing)),
        ],
        Inspection::Policy(policy) if policy.services.iter().any(|it| matches!(it.applies_to, Selector::Named(_))) => {
            let bounds = policy.services.iter().map(|ServicePolicy { applies_to, bounds, .. }| {
                let name = if let Selector::Named(name) = applies_to { name } else { "the top-level service" };
                format!("{name} ({} to {})", bounds.min, bounds.max)
            });
            vec![("kind", "policy".into()), ("services", Cell::Text(Vec::from_iter(bounds).join(", ")))]
        }
        Inspection::Scenario(scenario) if scenario.names_services => {
            let name = |id| scenario.service(id).name.as_str();
            let calls = scenario.graph.calls().iter().map(|call| format!("{} > {}", name(call.from), name(call.to)));
            vec![
                ("kind", "scenario".into()),
                ("duration", scenario.timing.end.seconds().into()),
                ("services", Cell::Text(Vec::from_iter(scenario.service_ids().map(name)).join(", "))),
                ("calls", Cell::Text(Vec::from_iter(calls).join(", "))),
            ]
        }
        Inspection::Policy(policy) => {
            let direct = policy.primary().direct_signals().map(|signal| signal.name());
            let signals: Vec<_> =
                direct.chain(policy.primary().needs.metrics.iter().map(|metric| metric.name())).collect();
            vec![
                ("kind", "policy".into()),
                ("min", policy.primary().summary.scales.then_some(policy.primary().bounds.min).into()),
                ("max", policy.primary().summary.scales.then_some(policy.primary().bounds.max).into()),
                ("interval", policy.primary().summary.interval.seconds().into()),
                ("signals", Cell::Text(signals.join(", "))),
            ]
        }
        Inspection::Scenario(scenario) => vec![
            ("kind", "scenario".into()),
            ("duration", scenario.timing.end.seconds().into()),
            ("capacity", scenario.primary().workload.capacity.into()),
            ("service_time", scenario.primary().workload.service_seconds().into()),
            ("cold_start", scenario.primary().cold_start.typical().seconds().into()),
        ],
    };
    let defaults =
        inspection.notes.iter().filter_map(Diagnostic::as_default).map(|(key, value)| (key.into(), value.into()));
    let notes = inspection.notes.iter().filter_map(Diagnostic::text);
    Facts { properties, defaults: defaults.collect(), notes: notes.collect() }
}

impl Facts {
    pub fn list(&self) -> String {
        let unit = |name| match name {
            "step" | "duration" | "interval" | "service_time" | "cold_start" => " s",
            "mean" | "peak" | "capacity" => " per second",
            _ => "",
        };
        let known = self.properties.iter().filter(|(_, cell)| *cell != Cell::Empty);
        let properties = known.map(|&(name, ref cell)| format!("{name:<13} {cell}{}", unit(name)));
        let defaults = self.defaults.iter().map(|(key, value)| format!("{:<13} {key} = {value}", "default"));
        properties.chain(defaults).map(|line| printable(&line) + "\n").collect()
    }

    pub fn row_set(self) -> RowSet {
        let (columns, row) = self.properties.into_iter().map(|(name, cell)| (name.to_owned(), cell)).unzip();
        RowSet { columns, rows: vec![row] }
    }

    pub fn json(self) -> String {
        let properties = self.properties.into_iter().map(|(name, cell)| (name, cell.json()));
        let object: serde_json::Value = properties
            .chain([("notes", self.notes.into()), ("defaults", self.defaults.into_iter().collect())])
            .collect();
        format!("{object:#}\n")
    }
}
