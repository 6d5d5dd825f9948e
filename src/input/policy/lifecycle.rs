//! Reads the controllers that replace replicas: `[health]`, `[rollout]`, `[retire]` and `[[teardown]]`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::schedule;
use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::input::platforms::cron;
use crate::input::platforms::kubernetes::deployment::RolloutDefaults;
use crate::input::platforms::kubernetes::values::int_or_percent;
use crate::policy::bounds::IntOrPercent;
use crate::policy::controller::ControllerFactory;
use crate::policy::lifecycle::Replace;
use crate::policy::lifecycle::health::Health;
use crate::policy::lifecycle::retirement::{ByAge, Teardown};
use crate::policy::lifecycle::rollout::{Command, Progress, Rollout, Strategy};
use crate::policy::rule::schedule::When;
use crate::policy::service::ServicePolicy;
use crate::units::Span;

const REPLACE_MODES: [(&str, Replace); 3] =
    [("terminate", Replace::Terminate), ("create-first", Replace::CreateFirst), ("drain", Replace::Drain)];
/// A replica that is retired or torn down must go for good, so `drain` is not a choice.
const PERMANENT_MODES: &[(&str, Replace)] = &[REPLACE_MODES[0], REPLACE_MODES[1]];

/// Adds the controllers to `policy`, and gives it its way of releasing a version.
pub(super) fn read(file: &Table<'_>, defaults: RolloutDefaults, policy: &mut ServicePolicy) -> Result<()> {
    fn shared(controller: impl ControllerFactory + 'static) -> Arc<dyn ControllerFactory> {
        Arc::new(controller)
    }
    let RolloutDefaults { max_surge, max_unavailable, min_ready, replicas } = defaults;
    let strategy = Strategy::Surge { max_surge, max_unavailable };
    let written = file
        .optional(("rollout", "A release of a new version."), |value| value.table(|table| rollout(table, defaults)))?;
    policy.rollout = Arc::new(written.unwrap_or(Rollout { strategy, min_ready, replicas, ..Rollout::default() }));
    policy.summary.checks_health = file.entries.iter().any(|entry| entry.key == "health");
    let controllers = &mut policy.controllers;
    controllers.extend((!policy.rollout.script.is_empty()).then(|| Arc::clone(&policy.rollout) as _));
    controllers.extend(
        file.optional(("health", "Replaces replicas that fail their health checks."), |value| value.table(health))?
            .map(shared),
    );
    controllers.extend(
        file.optional(("retire", "Replaces replicas that reach an age."), |value| value.table(by_age))?.map(shared),
    );
    controllers.extend(file.each(("teardown", "Replaces replicas at set times."), teardown)?.into_iter().map(shared));
    Ok(())
}

fn health(table: &Table<'_>) -> Result<Health> {
    Ok(Health {
        interval: table.with_default(("interval", "The time between health checks."), "30s", |value| {
            value.span_at_least(Span::of_seconds(1))
        })?,
        failures: table.with_default(
            ("failures", "The failed checks in a row after which a replica is replaced."),
            3,
            |value| value.whole(1..=1_000_000),
        )?,
        replace: replace(table, &REPLACE_MODES)?,
        consecutive_failures: BTreeMap::new(),
    })
}

fn replace(table: &Table<'_>, modes: &[(&str, Replace)]) -> Result<Replace> {
    table.with_default(("replace", "How a replica is replaced."), "terminate", |value| value.choice(modes))
}

fn by_age(table: &Table<'_>) -> Result<ByAge> {
    Ok(ByAge {
        age: table
            .required(("age", "The age at which a replica is replaced."), "\"30d\"")?
            .span_at_least(Span::of_seconds(60))?,
        replace: replace(table, PERMANENT_MODES)?,
        initial_replicas: 0,
    })
}

fn teardown(table: &Table<'_>) -> Result<Teardown> {
    let zone =
        || table.with_default(("time_zone", "The zone of `daily` and `cron`."), "UTC", |value| value.time_zone());
    let when = match (
        table.get(("at", "One time, since t = 0.")),
        table.get(("daily", "A time of day.")),
        table.get(("cron", "A cron pattern.")),
    ) {
        (Some(at), None, None) => When::At(at.time()?),
        (None, Some(time), None) => schedule::daily(&time, &zone()?)?,
        (None, None, Some(pattern)) => cron::read(&pattern, &zone()?)?,
        (None, None, None) => return Err(table.missing("at", "add `at = \"2h\"`, `daily = \"03:00\"` or `cron`")),
        _ => {
            return Err(table
                .place
                .error("a teardown has one of `at`, `daily` and `cron`")
                .remedy("write a `[[teardown]]` for each"));
        }
    };
    let share = table
        .with_default(("share", "The share of the replicas to replace, oldest first."), 1, |value| value.share())?;
    Ok(Teardown { when, share, replace: replace(table, PERMANENT_MODES)?, next: None, last_victim: None })
}

fn rollout(table: &Table<'_>, defaults: RolloutDefaults) -> Result<Rollout> {
    let mut script =
        vec![(table.required(("at", "When the rollout begins, since t = 0."), "\"20m\"")?.time()?, Command::Start)];
    let commands = [
        ("pause", "When the rollout is paused, since t = 0.", Command::Pause),
        ("resume", "When the rollout is resumed, since t = 0.", Command::Resume),
        ("roll_back", "When the rollout is rolled back, since t = 0.", Command::RollBack),
    ];
    for (key, description, command) in commands {
        let Some(at) = table.optional((key, description), Value::time)? else { continue };
        if at <= script[0].0 {
            return Err(table.error(key, "is not after `at`").remedy("give the time since t = 0"));
        }
        script.push((at, command));
    }
    script.sort_by_key(|&(at, _)| at);
    let strategy = if table.with_default(
        ("strategy", "Whether new replicas are created before old ones are removed, or after."),
        "surge",
        |value| value.choice(&[("surge", true), ("retire-first", false)]),
    )? {
        let max_surge = table
            .optional(
                (
                    "max_surge",
                    "For `surge`: the most replicas above the desired count. The default is the Deployment's, or 25%.",
                ),
                int_or_percent,
            )?
            .unwrap_or(defaults.max_surge);
        let max_unavailable = table
            .optional(
                (
                    "max_unavailable",
                    "For `surge`: the most replicas that may be unavailable. The default is the Deployment's, or 25%.",
                ),
                int_or_percent,
            )?
            .unwrap_or(defaults.max_unavailable);
        if is_zero(max_surge) && is_zero(max_unavailable) {
            return Err(table
                .error("max_unavailable", "and `max_surge` are both 0")
                .remedy("set `max_surge` or `max_unavailable` above 0"));
        }
        Strategy::Surge { max_surge, max_unavailable }
    } else {
        let batch = table.with_default(
            ("batch", "For `retire-first`: the replicas that are replaced at once."),
            "25%",
            int_or_percent,
        )?;
        if is_zero(batch) {
            return Err(table.error("batch", "must be more than 0").remedy("give a count, or a share such as \"25%\""));
        }
        Strategy::RetireFirst {
            batch,
            wait: table.with_default(
                ("wait", "For `retire-first`: the longest wait for a batch to be ready."),
                "10m",
                |value| value.period(),
            )?,
        }
    };
    let min_ready = table.with_default(
        ("min_ready", "How long a new replica must be ready before it counts as available."),
        defaults.min_ready,
        |value| value.span(),
    )?;
    let replicas = table.optional(
        (
            "replicas",
            "The count that the deploy sets, or `keep` to leave it alone. The default is the Deployment's `spec.replicas`.",
        ),
        |value| if value.choice(&[("keep", ())]).is_ok() { Ok(None) } else { value.replicas().map(Some) },
    )?;
    let replicas = replicas.unwrap_or(defaults.replicas);
    Ok(Rollout { script, strategy, min_ready, replicas, progress: Progress::default() })
}

fn is_zero(amount: IntOrPercent) -> bool {
    amount == IntOrPercent::Replicas(0) || amount == IntOrPercent::Share(0.0)
}
