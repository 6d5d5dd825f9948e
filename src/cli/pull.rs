//! `scalesim pull`: saves the history of each HPA's service from Prometheus.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use jiff::{SignedDuration, Timestamp};

use super::console;
use super::failure::Failure;
use super::options::parse_timestamp;
use crate::error::Error;
use crate::input::doc::value::parse_span;
use crate::input::prometheus::access::Access;
use crate::input::prometheus::client::Client;
use crate::input::prometheus::grid::Grid;
use crate::input::prometheus::inventory::{self, Hpa};
use crate::input::prometheus::own_query::OwnQuery;
use crate::input::prometheus::puller::Puller;
use crate::report::folder::Folder;
use crate::report::pull::{self, Written};
use crate::units::Span;

/// Save the history of each HPA's service from Prometheus, for `calibrate`
#[derive(Args)]
#[command(
    after_help = "To log in, set PROMETHEUS_TOKEN to a bearer token, or set PROMETHEUS_USER and PROMETHEUS_PASSWORD.

Examples:
  scalesim pull --prometheus http://localhost:9090 --namespace shop --last 7d --out shop
  scalesim pull --prometheus https://mimir.example.com/prometheus --header 'X-Scope-OrgID: team' \\
      --namespace shop --hpa web --from 2026-03-02 --to 2026-03-09 --out shop"
)]
pub(super) struct Pull {
    /// The address of Prometheus, Thanos or Mimir, with any path prefix
    #[arg(long, value_name = "URL")]
    prometheus: String,
    /// The Kubernetes namespace
    #[arg(long, short, value_name = "NS")]
    namespace: String,
    /// The value of the label `cluster`, if the server has the namespace in several
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Pull only this HPA [default: all]
    #[arg(long = "hpa", value_name = "NAME")]
    hpas: Vec<String>,
    /// How much to pull, up to now or `--to`
    #[arg(long, value_name = "DURATION", value_parser = duration, required_unless_present = "from", conflicts_with = "from")]
    last: Option<Span>,
    /// The start: a date, in UTC unless it has an offset, or a Unix time
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Timestamp>,
    /// The end [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: Option<Timestamp>,
    /// The time between rows [default: 15s for up to two days, and 1m for up to two months]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    step: Option<Span>,
    /// Your own query for a role. It may use $namespace, $hpa, $name (of the workload), $pods (a regex) and $window
    #[arg(long = "query", value_name = "ROLE=PROMQL")]
    queries: Vec<OwnQuery>,
    /// Where to write a folder for each HPA
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
#[command(next_help_heading = "Connecting")]
struct Connection {
    /// A file with a bearer token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// The user for basic auth
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// A file with the password for basic auth
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// A further header of every request, such as 'X-Scope-OrgID: team'
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Trust the certificates in this PEM file, and not the system's
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// How long to wait for each answer
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "1m")]
    timeout: Span,
}

fn duration(text: &str) -> Result<Span, &'static str> {
    let weeks = || parse_span(&format!("{}d", 7 * u32::from(text.strip_suffix('w')?.parse::<u16>().ok()?)));
    parse_span(text).or_else(weeks).filter(|span| !span.is_zero()).ok_or("give a time with its unit, such as 30s or 7d")
}

fn time(text: &str) -> Result<Timestamp, &'static str> {
    let unix = || Timestamp::from_second(text.parse::<f64>().ok().filter(|it| (1e8..1e10).contains(it))? as i64).ok();
    let date = || parse_timestamp(text);
    (text == "now").then(Timestamp::now).or_else(unix).or_else(date).ok_or("give a time such as 2026-03-02T08:00:00Z")
}

impl Pull {
    pub fn execute(self) -> Result<ExitCode, Failure> {
        let Connection { token_file, user, password_file, headers, ca_file, timeout } = self.connection;
        let client =
            Client::new(&Access { url: self.prometheus, token_file, user, password_file, headers, ca_file, timeout })?;
        let to = self.to.unwrap_or_else(Timestamp::now);
        let before = |last: Span| to.checked_sub(SignedDuration::from_nanos(last.nanos())).ok();
        let grid = Grid::between(self.from.or(self.last.and_then(before)).unwrap_or(to), to, self.step)?;
        let found = inventory::find(&client, &self.namespace, self.cluster.as_deref(), &self.hpas, grid);
        console::warn(client.take_warnings());
        let hpas = found?;
        check_queries(&self.queries, hpas.len())?;

        let (folder, mut written) = (Folder::create(self.out)?, Vec::new());
        let puller = Puller { client: &client, grid, own_queries: &self.queries };
        let outcome = pull_each(&puller, &hpas, &folder, &mut written);
        if !written.is_empty() {
            console::print_document(&pull::summary(&written, hpas.len()))?;
        }
        // A namespace may well have a worker that serves no requests, so only an HPA that was named must succeed.
        let is_done = written.len() == hpas.len() || (self.hpas.is_empty() && !written.is_empty());
        outcome.map(|()| ExitCode::from(if is_done { 0 } else { 2 }))
    }
}

/// Refuses two queries for one role, and a query that is the same for several services.
fn check_queries(queries: &[OwnQuery], services: usize) -> Result<(), Error> {
    for (index, query) in queries.iter().enumerate() {
        let role = query.role.name();
        if queries[..index].iter().any(|other| other.role == query.role) {
            return Err(Error::new(format!("there are two queries for `{role}`")).remedy("keep one"));
        } else if services > 1 && !query.has_placeholder() {
            return Err(Error::new(format!(
                "the query for `{role}` would give the same values to all {services} services"
            ))
            .remedy("choose one with `--hpa`, or use $name or $pods in the query, inside single quotes in a shell"));
        }
    }
    Ok(())
}

/// Pulls and writes one service after another, so that a failure loses none that is finished.
fn pull_each(puller: &Puller<'_>, hpas: &[Hpa], folder: &Folder, written: &mut Vec<Written>) -> Result<(), Failure> {
    for (index, hpa) in hpas.iter().enumerate() {
        let name = crate::report::printable(&hpa.name);
        console::eprint_line(format_args!("pulling {name} ({} of {})", index + 1, hpas.len()));
        let outcome = puller.pull(hpa);
        console::warn(puller.client.take_warnings());
        match outcome? {
            Ok(pulled) => {
                console::warn(pulled.warnings.iter().map(|warning| format!("{name}: {warning}")));
                written.push(pull::write(folder.path(), hpa, &pulled)?);
            }
            Err(reason) => console::eprint_line(reason),
        }
    }
    Ok(())
}
