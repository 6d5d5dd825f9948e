//! Reports on the plan for an event.

use std::io;

use super::{StressReport, chart, request_sentence, words};
use crate::report::document::{Block, Document, Grid};
use crate::report::sheet::{Cell, RowSet};
use crate::report::text::{and_list, capitalised, command, counted, flags, moment};
use crate::study::stress::confirm::RequestCheck;
use crate::study::stress::day::WINDOW;
use crate::study::stress::event::{EventPlan, Plan, ServicePlan};
use crate::units::grouped;

const CASE: &str = "event";

impl StressReport<'_> {
    /// Writes the event as a case for each policy, and `plan.csv`.
    pub fn write_plans(&self, plans: &[EventPlan], json: bool) -> io::Result<()> {
        let mut rows = Vec::new();
        for (event, (writer, _)) in plans.iter().zip(self.writers) {
            writer.write(CASE, &self.event(event), &event.day, self.folder)?;
            for (plan, service) in event.plan.iter().flat_map(|plan| plan.services.iter().map(move |it| (plan, it))) {
                rows.push(vec![
                    Cell::from(event.policy.as_str()),
                    service.name.as_deref().into(),
                    service.minimum.into(),
                    service.minimum.map(|_| plan.during.start.seconds()).into(),
                    service.maximum[0].into(),
                    service.peak.0.into(),
                    service.peak.1.into(),
                    plan.peak_nodes.into(),
                    writer.path(CASE).as_str().into(),
                ]);
            }
        }
        let columns = [
            "policy",
            "service",
            "minimum",
            "raise_at",
            "maximum",
            "peak_replicas",
            "peak_cores",
            "peak_nodes",
            "case",
        ];
        RowSet::new(&columns, rows).save(self.folder, "plan", json)
    }

    fn event(&self, EventPlan { day, .. }: &EventPlan) -> String {
        match &day.stressors[..] {
            [] => format!("The scenario's own load from {}", moment(&self.timing, day.window.start)),
            surge => capitalised(&words::stressors(surge, &self.timing)),
        }
    }

    /// With `has_charts`, the document is a page.
    pub fn plans(&self, plans: &[EventPlan], has_charts: bool) -> Document {
        let mut blocks =
            Vec::from_iter(has_charts.then(|| Block::Title(format!("Plan for an event in {}", self.scenario[0]))));
        for (event, (writer, _)) in plans.iter().zip(self.writers) {
            let policy = &event.policy;
            match &event.plan {
                Err(failure) => blocks.extend([
                    Block::Lead(format!(
                        "No minimum or maximum of {policy} keeps {}: {}.",
                        self.goal(),
                        words::cause(failure)
                    )),
                    chart(policy, "event-with-many-replicas", &failure.recording),
                ]),
                Ok(plan) => {
                    blocks.extend([
                        Block::Lead(self.advice(event, plan)),
                        table(plan),
                        Block::List(self.evidence(event, plan)),
                    ]);
                    blocks.push(chart(policy, "event-with-the-plan", &plan.recording));
                    let words = self.arguments("run", &[self.in_folder(&writer.path(CASE))], policy);
                    let run = command(words.into_iter().chain(flags("--set", &plan.settings)));
                    blocks.push(Block::NextStep("To run the plan:".into(), run));
                }
            }
            blocks
                .extend(event.unplanned.iter().map(|failure| chart(policy, "event-with-no-plan", &failure.recording)));
        }
        let judged = format!("The event is judged as a whole, and over its worst {WINDOW}.");
        blocks.push(Block::List(vec![format!("{}. {judged}", self.event(&plans[0])), self.standard()]));
        Document(blocks)
    }

    fn advice(&self, event: &EventPlan, plan: &Plan) -> String {
        let of = |service: &ServicePlan| service.name.as_ref().map_or(String::new(), |name| format!(" of {name}"));
        let maximums = plan.services.iter().filter(|it| it.maximum[0] > it.maximum[1]).map(|it| {
            format!(
                "{}{} to {}",
                it.maximum_key.as_deref().map_or("the maximum", words::key_name),
                of(it),
                it.maximum[0]
            )
        });
        let minimums = plan.services.iter().filter_map(|it| Some(format!("the minimum{} to {}", of(it), it.minimum?)));
        let (mut changes, minimums) = (Vec::from_iter(maximums), Vec::from_iter(minimums));
        if !minimums.is_empty() {
            let (at, lead) = (moment(&self.timing, plan.during.start), event.day.window.start - plan.during.start);
            changes.push(format!("{} by {at}, which is {lead} before the event", and_list(&minimums)));
        }
        match changes.is_empty() {
            true => format!("{} keeps {} through the event as it is.", event.policy, self.goal()),
            false => format!("For {}, raise {}.", event.policy, changes.join(", and ")),
        }
    }

    fn evidence(&self, event: &EventPlan, plan: &Plan) -> Vec<String> {
        let unplanned = event
            .unplanned
            .as_ref()
            .map(|it| format!("With no plan, {}, and {}.", words::cause(it), words::missed(it)));
        let nodes =
            plan.peak_nodes.map(|nodes| format!("The quota must also allow {}.", counted(nodes.into(), "node")));
        let request = match plan.request {
            RequestCheck::IsWorse => "Warning: it fails in the exact engine. Plan with `--engine request`.",
            check => request_sentence(check),
        };
        let runs = counted(plan.fresh_seeds as f64, "run");
        let confirmed = format!(
            "These are the least that pass, with no margin. They passed again in {runs} on fresh seeds. {request}"
        );
        unplanned.into_iter().chain(nodes).chain([confirmed]).collect()
    }
}

fn table(plan: &Plan) -> Block {
    let row = |service: &ServicePlan| {
        vec![
            service.name.clone().unwrap_or("needs".into()),
            service.minimum.map_or("as it is".into(), |minimum| minimum.to_string()),
            match service.maximum {
                [least, now] if least > now => format!("{least} (now {now})"),
                [least, now] => format!("{now} as it is ({least} would do)"),
            },
            service.peak.0.to_string(),
            grouped(service.peak.1),
        ]
    };
    Block::Grid(Grid::new(
        ["", "minimum", "maximum", "quota of replicas", "quota of cores"],
        plan.services.iter().map(row),
    ))
}
