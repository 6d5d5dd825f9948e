//! Tests of `scalesim stress`, and of the keys of a scenario that its cases use.

mod cases;
mod events;
mod keys;
mod lessons;
mod limits;

use crate::lab::{Finished, Lab, Row, clockwork, rows};

/// Two hours of 400 requests a second, with nothing random.
fn flat() -> String {
    clockwork("2h", "['0s', 400]", "")
}

fn on_cpu(max: u32) -> String {
    format!("max = {max}\ndown.window = '5m'\nrule = [{{ kind = 'proportional', signal = 'cpu', target = 0.6 }}]\n")
}

fn lab(scenario: &str, policy: &str) -> Lab {
    let lab = Lab::new();
    lab.write("s.toml", scenario).write("p.toml", policy);
    lab
}

/// Stresses `s.toml` under `p.toml` into `out`, in `flow` alone.
#[track_caller]
fn stress(lab: &Lab, flags: &[&str]) -> Finished {
    lab.run(&[&["stress", "s.toml", "-p", "p.toml", "--out", "out", "--no-report", "--no-cross-check"], flags].concat())
}

/// The row of `stress.csv` for one axis.
#[track_caller]
fn limit(lab: &Lab, axis: &str, flags: &[&str]) -> Row {
    rows(&stress(lab, &[&["--axis", axis, "--format", "csv"], flags].concat()).stdout).remove(0)
}
