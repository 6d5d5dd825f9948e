//! Reads a scenario's `price`, `[prices]` and `currency`.

use crate::error::Result;
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;
use crate::scenario::prices::{Prices, ResourcePrices};

const CURRENCY: (&str, &str) = ("currency", "The currency of the prices. The default is USD.");

pub(super) fn read(file: &Table<'_>, has_nodes: bool) -> Result<Prices> {
    let machine = file.optional(("price", "The price of a machine-hour."), Value::positive)?;
    let mut currency = file.optional(CURRENCY, Value::text)?.map(String::from);
    let resources = file.optional(("prices", "The prices of the CPU and memory that replicas request."), |value| {
        value.table(|table| {
            currency = table.optional(CURRENCY, Value::text)?.map(String::from).or(currency.take());
            resources(table)
        })
    })?;
    if machine.is_some() && resources.is_some() {
        let (used, unused) = if has_nodes { ("`price`", "`[prices]`") } else { ("`[prices]`", "`price`") };
        let name = &file.place.source.name;
        file.notes.warn(format!("{name} has two kinds of price: costs come from {used}, and {unused} has no effect"));
    }
    Ok(Prices { machine, resources, currency })
}

fn resources(table: &Table<'_>) -> Result<ResourcePrices> {
    let prices = ResourcePrices {
        core_hour: table
            .with_default(("cpu", "The price of a requested core for an hour."), 0, |it| it.non_negative())?,
        gib_hour: table.with_default(("memory", "The price of a requested GiB of memory for an hour."), 0, |it| {
            it.non_negative()
        })?,
    };
    table.refuse_unknown_keys()?;
    if prices.core_hour + prices.gib_hour == 0.0 {
        return Err(table.error("cpu", "and `prices.memory` are both 0").remedy("write a price, such as `cpu = 0.04`"));
    }
    Ok(prices)
}
