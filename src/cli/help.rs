//! The top-level help, which lists the commands in the order in which a user needs them.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &[&str]); 4] = [
    ("1. Describe your service as a scenario", &["init", "pull", "calibrate", "backtest", "inspect"]),
    ("2. Compare and improve policies", &["run", "serve", "stress", "tune", "review", "sweep", "merge"]),
    ("3. Check each change in CI", &["check"]),
    ("Other commands", &["replay", "schema", "completions"]),
];

pub(super) fn grouped(command: Command) -> Command {
    let (heading, literal, mut list) =
        (command.get_styles().get_header(), command.get_styles().get_literal(), String::new());
    for (title, names) in GROUPS {
        _ = writeln!(list, "{heading}{title}:{heading:#}");
        for subcommand in names.iter().filter_map(|name| command.find_subcommand(name)) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
            _ = writeln!(list, "  {literal}{name:<11}{literal:#}  {about}");
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(template)
}
