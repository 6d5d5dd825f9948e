//! Asks Prometheus's HTTP API for the values of a query over a range.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;
use std::net::IpAddr;
use std::time::Duration;

use ureq::http::header::{AUTHORIZATION, LOCATION, RETRY_AFTER};
use ureq::http::{Response, Uri};
use ureq::tls::TlsConfig;
use ureq::{Agent, Body, Proxy};

use super::access::{Access, Credentials, HOW_TO_LOG_IN};
use super::grid::Grid;
use crate::error::{Error, Result};
use crate::input::trace::answers::prometheus::{Answer, Matrix, Quoted};
use crate::units::Span;

/// Prometheus refuses a query for over 11,000 points in a series.
const MAX_POINTS: usize = 10_080;
const MAX_ANSWER_BYTES: u64 = 64 << 20;
const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);

pub(super) type Labels = BTreeMap<String, String>;

/// Each series' finite values by their rows in the grid, in order.
pub(super) type SeriesSet = BTreeMap<Labels, Vec<(usize, f64)>>;

pub(crate) struct Client {
    agent: Agent,
    base: Uri,
    credentials: Credentials,
    timeout: Span,
    warnings: RefCell<Vec<String>>,
}

/// Why one request failed.
enum Failure {
    /// A retry may succeed. Holds the wait that the server asked for, if any.
    Transient(Error, Option<Duration>),
    /// A shorter range may succeed.
    TooLarge(Error),
    Permanent(Error),
}

impl Client {
    pub fn new(access: &Access) -> Result<Self> {
        let (base, credentials) = (access.base()?, access.credentials()?);
        let host = base.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs_f64(access.timeout.seconds())))
            .proxy(Proxy::try_from_env().filter(|_| !is_local))
            .user_agent(concat!("scalesim/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(access.roots()?).build());
        let is_exposed =
            base.scheme_str() == Some("http") && !is_local && credentials.headers.contains_key(AUTHORIZATION);
        let warnings = Vec::from_iter(is_exposed.then(|| "the credentials are sent unencrypted; use https".into()));
        Ok(Self { agent: config.build().into(), base, credentials, timeout: access.timeout, warnings: warnings.into() })
    }

    /// The warnings since the last call, most of which are Prometheus's own.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.take()
    }

    /// Evaluates a query at each time of a grid. A long range is asked for in parts, which share no time and leave none out.
    pub(super) fn range(&self, query: &str, grid: Grid) -> Result<SeriesSet> {
        let (mut all, mut first, mut length) = (SeriesSet::new(), 0, MAX_POINTS);
        while first < grid.rows {
            let rows = first..(first + length).min(grid.rows);
            let result = match self.with_retries(query, grid.slice(rows.clone())) {
                Ok(result) => result,
                Err(Failure::TooLarge(_)) if rows.len() > 100 => {
                    length = rows.len().div_ceil(2);
                    continue;
                }
                Err(Failure::Transient(error, _) | Failure::TooLarge(error) | Failure::Permanent(error)) => {
                    return Err(error);
                }
            };
            for Matrix { metric, values } in result {
                let values = values.into_iter().flatten().filter(|(_, Quoted(value))| value.is_finite());
                let points = values.filter_map(|(at, Quoted(value))| Some((grid.row_at(at)?, value)));
                all.entry(metric).or_default().extend(points.filter(|(row, _)| rows.contains(row)));
            }
            first = rows.end;
        }
        all.retain(|_, points| !points.is_empty());
        Ok(all)
    }

    fn with_retries(&self, query: &str, grid: Grid) -> Result<Vec<Matrix>, Failure> {
        for attempt in 0..MAX_ATTEMPTS - 1 {
            match self.ask(query, grid) {
                Err(Failure::Transient(_, wait)) if wait.is_none_or(|wait| wait <= MAX_RETRY_WAIT) => {
                    std::thread::sleep(wait.unwrap_or(FIRST_BACKOFF * (1 << attempt)));
                }
                other => return other,
            }
        }
        self.ask(query, grid)
    }

    fn ask(&self, query: &str, grid: Grid) -> Result<Vec<Matrix>, Failure> {
        let numbers = [("start", grid.first), ("end", grid.last()), ("step", grid.step)];
        let mut request = self.agent.get(format!("{}/api/v1/query_range", self.address())).query("query", query);
        request = request.query_pairs(numbers.map(|(name, number)| (name, number.to_string())));
        for (name, value) in &self.credentials.headers {
            request = request.header(name, value);
        }
        let mut response = request.call().map_err(|error| self.transport_failure(error))?;
        let mut body = Vec::new();
        let read = response.body_mut().as_reader().take(MAX_ANSWER_BYTES).read_to_end(&mut body);
        if !response.status().is_success() {
            return Err(self.status_failure(&response, &body, query));
        }
        read.map_err(|error| self.transport_failure(error.into()))?;
        self.result_in(&body)
    }

    /// The series in the body of a successful response.
    fn result_in(&self, body: &[u8]) -> Result<Vec<Matrix>, Failure> {
        match serde_json::from_slice::<Answer>(body) {
            Ok(mut answer) if answer.status.as_deref() == Some("success") => {
                let warnings =
                    answer.warnings.drain(..).map(|text| format!("Prometheus says: {}", self.redacted(&text)));
                self.warnings.borrow_mut().extend(warnings);
                Ok(answer.into_result())
            }
            Ok(Answer { error: Some(error), .. }) => Err(Failure::Permanent(
                self.error(format!("failed: {}", self.redacted(&error)), "see Prometheus's own log"),
            )),
            _ if body.len() as u64 == MAX_ANSWER_BYTES => {
                let cause = format!("sent an answer that is over the limit of {} MiB", MAX_ANSWER_BYTES >> 20);
                Err(Failure::TooLarge(self.error(cause, "wrap a query of your own in `sum(...)`")))
            }
            Err(error) if error.is_eof() => Err(self.cut_off()),
            _ if body.trim_ascii_start().starts_with(b"<") => Err(Failure::Permanent(self.error(
                "sent an HTML page, such as a login page, and not the JSON of Prometheus's API",
                format!("check the URL and its path prefix\n{HOW_TO_LOG_IN}"),
            ))),
            _ => Err(Failure::Permanent(
                self.error("does not answer as Prometheus does", "check the URL and its path prefix"),
            )),
        }
    }

    fn status_failure(&self, response: &Response<Body>, body: &[u8], query: &str) -> Failure {
        let (status, header) = (response.status(), |name| response.headers().get(name)?.to_str().ok());
        let own = serde_json::from_slice::<Answer>(body).ok().and_then(|answer| answer.error);
        let plain =
            || str::from_utf8(body).ok().map(str::trim).filter(|text| !text.is_empty() && !text.starts_with('<'));
        let said = own.as_deref().or_else(plain).map_or(String::new(), |text| format!(": {}", self.redacted(text)));
        let error = |remedy: &str| self.error(format!("answered {status}{said}"), remedy);
        match status.as_u16() {
            300..=399 => {
                // The query of a login page's address may hold a session.
                let target = self.redacted(header(LOCATION).and_then(|it| it.split('?').next()).unwrap_or("nowhere"));
                let remedy =
                    format!("if that is Prometheus, give it as the URL. If it is a login page, {HOW_TO_LOG_IN}");
                Failure::Permanent(self.error(format!("redirects to {target}, which is not followed"), remedy))
            }
            401 | 403 => Failure::Permanent(error(HOW_TO_LOG_IN)),
            404 => Failure::Permanent(error("check the URL's path prefix; Mimir's is `/prometheus`")),
            _ if ["too many samples", "exceeded", "exceeds", "timed out"].iter().any(|words| said.contains(words))
                && status != 429 =>
            {
                Failure::TooLarge(error(&format!("give a longer `--step`; the query was {query}")))
            }
            429 | 500.. => {
                let wait = header(RETRY_AFTER).and_then(|seconds| seconds.trim().parse().ok()).map(Duration::from_secs);
                Failure::Transient(error("the server is busy or down, and retries did not help; try again later"), wait)
            }
            _ => Failure::Permanent(error(&format!("the query was {query}"))),
        }
    }

    fn transport_failure(&self, error: ureq::Error) -> Failure {
        use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        let said = self.redacted(&error.to_string());
        Failure::Permanent(match error {
            ureq::Error::Timeout(_) => self.error(
                format!("timed out: there was no complete answer within {}", self.timeout),
                "raise `--timeout`, or ask for a shorter range or a longer `--step`",
            ),
            ureq::Error::Io(io)
                if [UnexpectedEof, ConnectionReset, ConnectionAborted, BrokenPipe].contains(&io.kind()) =>
            {
                return self.cut_off();
            }
            ureq::Error::Decompress(..) => return self.cut_off(),
            _ if said.contains("certificate") => self.error(
                format!("has a certificate that is not trusted ({said})"),
                "if it uses a private CA, give the CA's certificate with `--ca-file`",
            ),
            _ => self
                .error(format!("cannot be reached ({said})"), "check the URL and its scheme, and any tunnel or proxy"),
        })
    }

    fn cut_off(&self) -> Failure {
        let remedy =
            "retries did not help; a proxy may limit the size or the time of an answer, so try a shorter range";
        Failure::Transient(self.error("sent an answer that was cut off", remedy), None)
    }

    fn address(&self) -> String {
        self.base.to_string().trim_end_matches('/').into()
    }

    fn error(&self, cause: impl AsRef<str>, remedy: impl Into<String>) -> Error {
        Error::new(format!("{} {}", self.address(), cause.as_ref())).remedy(remedy)
    }

    /// Text from the server, on one short line and without our secrets.
    fn redacted(&self, text: &str) -> String {
        let text = self.credentials.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        text.chars().take(300).map(|character| if character.is_control() { ' ' } else { character }).collect()
    }
}
