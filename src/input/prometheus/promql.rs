//! Escapes names for PromQL, and fills in the placeholders of a query.

/// The inside of a string in double quotes.
pub(super) fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].into()
}

/// A regular expression that matches just this text.
pub(super) fn literal(text: &str) -> String {
    text.chars().flat_map(|it| r"\.+*?()|[]{}^$".contains(it).then_some('\\').into_iter().chain([it])).collect()
}

/// One of our own queries, before its placeholders are filled, with each selector narrowed to a cluster.
pub(super) fn in_cluster(query: &str, cluster: Option<&str>) -> String {
    cluster.map_or(query.into(), |name| query.replace('{', &format!("{{cluster=\"{}\",", escaped(name))))
}

/// The values of the placeholders in a query. Each stands inside double quotes, except `$window`.
pub(super) struct Placeholders<'a> {
    pub namespace: &'a str,
    pub hpa: &'a str,
    /// The name of the Deployment or other workload.
    pub name: &'a str,
    /// A regular expression for the names of its pods.
    pub pods: String,
    pub window_seconds: i64,
}

impl Placeholders<'_> {
    /// The query with its placeholders replaced. Those that end in `_regex` are for use after `=~`.
    pub fn fill(&self, query: &str) -> String {
        // The first match wins, so `namespace` must come before its prefix `name`.
        let values = [
            ("namespace_regex", literal(self.namespace)),
            ("namespace", self.namespace.into()),
            ("name_regex", literal(self.name)),
            ("name", self.name.into()),
            ("hpa", self.hpa.into()),
            ("pods", self.pods.clone()),
            ("window", format!("{}s", self.window_seconds)),
        ];
        let filled = |part: &str| {
            let known = values.iter().find_map(|(name, value)| Some(escaped(value) + part.strip_prefix(name)?));
            known.unwrap_or_else(|| format!("${part}"))
        };
        let mut parts = query.split('$');
        parts.next().unwrap_or_default().to_owned() + &String::from_iter(parts.map(filled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_quotes_or_act_as_a_pattern() {
        let names = Placeholders {
            namespace: r#"a"} or x{"#,
            hpa: "",
            name: "web.v2$hpa",
            pods: String::new(),
            window_seconds: 60,
        };
        assert_eq!(
            names.fill(r#"rate(m{namespace="$namespace",job=~"$name_regex$",n="$name"}[$window])"#),
            r#"rate(m{namespace="a\"} or x{",job=~"web\\.v2\\$hpa$",n="web.v2$hpa"}[60s])"#
        );
    }
}
