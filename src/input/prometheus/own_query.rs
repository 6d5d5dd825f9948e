//! A query that the user gives in the place of ours.

use std::str::FromStr;

use crate::history::role::Role;

/// One `--query ROLE=PROMQL`.
#[derive(Clone)]
pub(crate) struct OwnQuery {
    pub role: Role,
    pub text: String,
}

impl FromStr for OwnQuery {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, query) =
            text.split_once('=').filter(|(_, query)| !query.trim().is_empty()).ok_or("write ROLE=PROMQL")?;
        Ok(Self { role: Role::named(name)?, text: query.trim().into() })
    }
}

impl OwnQuery {
    /// Whether the query differs between services.
    pub fn has_placeholder(&self) -> bool {
        self.text.replace("$namespace", "").contains("$name")
            || ["$hpa", "$pods"].iter().any(|it| self.text.contains(it))
    }

    /// Whether the query replaces a built-in column: that of its own role, or of another role that measures the same thing.
    pub(super) fn replaces(&self, column: &str) -> bool {
        const ALIKE: [&[Role]; 3] = [
            &[Role::Cpu, Role::CpuPerReplica, Role::CpuCores],
            &[Role::Errors, Role::ErrorRate],
            &[Role::LatencyMean, Role::LatencyP50, Role::LatencyP99],
        ];
        let alike = ALIKE.into_iter().find(|roles| roles.contains(&self.role)).unwrap_or_default();
        alike.iter().chain([&self.role]).any(|role| role.name() == column)
    }
}
