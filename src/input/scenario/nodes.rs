//! Reads `[nodes]`.

use super::cold_start;
use super::workload::cores;
use crate::input::error::Result;
use crate::input::table::Table;
use crate::scenario::cold_start::ColdStart;
use crate::scenario::nodes::{NodePool, Size};

const MOST_NODES: u32 = 10_000;

pub(super) fn read(table: &Table<'_>) -> Result<NodePool> {
    let size = Size::new(cores(&table.need("cpu", "4")?)?, table.need("memory", "\"16GiB\"")?.bytes()?);
    let overhead =
        table.section("overhead", |it| Ok(Size::new(it.or("cpu", 0, cores)?, it.or("memory", 0, |v| v.bytes())?)))?;
    if !(overhead + Size::new(1e-3, 1.0)).fits(size) {
        return Err(table.error("overhead", "leaves no room on a node").remedy("check `cpu` and `memory`"));
    }
    let max = table.or("max", MOST_NODES, |value| value.whole(1..=MOST_NODES))?;
    Ok(NodePool {
        size,
        overhead,
        boot: ColdStart { stages: cold_start::stages(&table.need("boot", r#"[{ time = "3m" }]"#)?)?, warmup: None },
        image_pull: table.or("image_pull", "0s", |value| value.span())?,
        count: table.optional("count", |value| value.whole(0..=max))?,
        max,
        packs: table.or("placement", "spread", |value| value.choice(&[("spread", false), ("pack", true)]))?,
    })
}
