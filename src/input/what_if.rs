//! The changes that the page of `serve` asks for, as overrides. None of them can make a reader open another file.

use serde::Deserialize;

use super::doc::node::ConfigNode;
use super::doc::overrides::{self, Override, Target};
use super::doc::value::parse_span;
use super::sources::InputPair;
use crate::error::{Error, Result};

const MAX_CHANGES: usize = 100;

/// The keys that name a file or hold a script, at any depth.
const FILE_KEYS: [&str; 5] = ["file", "manifest", "base", "source", "formula"];

/// The keys that can name a file only at the top level of a scenario. An HPA's `policies` are not files.
const SCENARIO_FILE_KEYS: [&str; 2] = ["policies", "set"];

#[derive(Deserialize)]
pub(crate) struct Changes {
    /// Each is `KEY=VALUE`.
    settings: Vec<String>,
    /// Tables to add to the scenario's `[[fault]]`.
    faults: Vec<toml::Table>,
}

impl Changes {
    /// The overrides that make the changes. They are to follow those that were `given` on the command line.
    pub fn overrides(&self, pair: &InputPair, given: &[Override]) -> Result<Vec<Override>> {
        if self.settings.len() + self.faults.len() > MAX_CHANGES {
            return Err(Error::new(format!("there are over {MAX_CHANGES} changes")).remedy("put some in the files"));
        }
        let mut own = self.settings.iter().map(|text| parse(text)).collect::<Result<Vec<_>>>()?;
        for fault in &self.faults {
            let (so_far, mut table) = ([given, &own].concat(), toml::Value::from(fault.clone()));
            let tree = pair.scenario.tree(&so_far)?;
            // The page counts time from the start of the run, and a file from before its `skip`.
            if let Some(from) = table.get_mut("from").filter(|_| tree.get("skip").is_some())
                && let Some(since_start) = from.as_str().and_then(parse_span)
            {
                *from = (since_start + pair.scenario.read(&so_far)?.value.skipped).to_string().into();
            }
            own.push(overrides::appending("scenario.fault", tree.get("fault"), &table.to_string())?);
        }
        Ok(own)
    }
}

/// Reads a `KEY=VALUE` from the page.
pub(super) fn parse(text: &str) -> Result<Override> {
    let root = ConfigNode::empty("the page");
    let place = root.place.setting(text.into());
    let setting: Override = text.parse().map_err(|remedy| place.error("this is not a setting").remedy(remedy))?;
    let value = setting.value_beside(&root);
    let scalars = value.scalars();
    // `[uncertainty]` names other keys by their dotted paths.
    let keys = setting.path.iter().chain(scalars.iter().flat_map(|(path, _)| path)).flat_map(|key| key.split('.'));
    let keys = Vec::from_iter(keys.map(str::to_lowercase));
    let names_a_file = keys.iter().any(|key| FILE_KEYS.contains(&key.as_str()))
        || (setting.target == Target::Scenario && SCENARIO_FILE_KEYS.contains(&keys[0].as_str()));
    // A chart may run one of its values as a template.
    let is_template = scalars.iter().any(|(_, node)| node.spelled().contains("{{"));
    if names_a_file || is_template {
        let remedy = "change it in your files, or with `--set` when you start `scalesim serve`";
        return Err(place.error("the page cannot set a file or a script").remedy(remedy));
    }
    Ok(setting)
}
