//! Checks against public data that is not ours to ship. SCALESIM_REFERENCE names its folder.

use crate::lab::{Lab, assert_near, project, rows};

pub fn reference(path: &str) -> String {
    format!("{}/{path}", std::env::var("SCALESIM_REFERENCE").unwrap_or_else(|_| project("../shared")))
}

#[test]
#[ignore = "needs the reference data"]
fn the_world_cup_offers_what_its_logs_hold() {
    let (scenario, policy) = (reference("yardsticks/fortnight.toml"), reference("yardsticks/damped.toml"));
    let run = rows(&Lab::new().run(&["run", &scenario, "-p", &policy, "--format", "csv"]).stdout).remove(0);
    assert_near(run["offered"], 477_028_312.0, 1e-9);
    assert_near(run["served"] + run["failed"] + run["pending"], 477_028_312.0, 1e-9);
}
