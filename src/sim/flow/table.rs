//! A lookup table of a queue's steady state by load. Cells are computed on first use.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::queue_model::{NEAREST_TO_CAPACITY, QueueModel, SteadyState};

/// The table's resolution. Loads are spaced evenly in the log of their distance from capacity, where a queue changes
/// fastest, so a load's cell can be read from the bits of that distance.
const CELLS_PER_OCTAVE_LOG2: u32 = 7;
const SHIFT: u32 = f64::MANTISSA_DIGITS - 1 - CELLS_PER_OCTAVE_LOG2;
const OCTAVES_BELOW: usize = ((1.0 / NEAREST_TO_CAPACITY) as u32).ilog2() as usize;
const OCTAVES_ABOVE: usize = OCTAVES_BELOW + 5;

/// The last cell below capacity.
const LAST_BELOW_CAPACITY: usize = OCTAVES_BELOW << CELLS_PER_OCTAVE_LOG2;
pub(super) const LAST_CELL: usize = LAST_BELOW_CAPACITY + 1 + (OCTAVES_ABOVE << CELLS_PER_OCTAVE_LOG2);

/// A run visits few of the cells, so they get their memory an octave at a time.
const PAGE_CELLS: usize = 1 << CELLS_PER_OCTAVE_LOG2;
type Page = Box<[OnceLock<SteadyState>; PAGE_CELLS]>;

pub(super) struct SteadyStateTable {
    pub model: QueueModel,
    pages: [OnceLock<Page>; LAST_CELL / PAGE_CELLS + 1],
}

/// A load's position in the table, between two adjacent cells.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    pub cell: usize,
    /// How far the load is from `cell` to the next cell, from 0 to 1.
    pub toward_next: f64,
}

impl Position {
    /// The position of `load`, which is arrivals over capacity. Loads beyond the table, which ends at a little over
    /// thirty times capacity, take its last cell.
    #[inline]
    pub fn of(load: f64) -> Self {
        let distance = (load - 1.0).abs();
        if distance <= NEAREST_TO_CAPACITY {
            // Up to a load of exactly 1, allowing for rounding error, use the cell below capacity: the queue has no
            // reason to fill.
            let past = (load - 1.0 - 1e-9) / NEAREST_TO_CAPACITY;
            return Self { cell: LAST_BELOW_CAPACITY, toward_next: past.max(0.0) };
        }
        let bits = distance.to_bits() - NEAREST_TO_CAPACITY.to_bits();
        let steps = (bits >> SHIFT) as usize;
        let outward = (bits & ((1 << SHIFT) - 1)) as i64 as f64 / (1u64 << SHIFT) as f64;
        match load < 1.0 {
            true if steps < LAST_BELOW_CAPACITY => {
                Self { cell: LAST_BELOW_CAPACITY - 1 - steps, toward_next: 1.0 - outward }
            }
            true => Self::default(),
            false if LAST_BELOW_CAPACITY + 1 + steps < LAST_CELL => {
                Self { cell: LAST_BELOW_CAPACITY + 1 + steps, toward_next: outward }
            }
            false => Self { cell: LAST_CELL - 1, toward_next: 1.0 },
        }
    }
}

#[inline]
fn load_at(cell: usize) -> f64 {
    let distance = |steps: usize| f64::from_bits(NEAREST_TO_CAPACITY.to_bits() + ((steps as u64) << SHIFT));
    if cell <= LAST_BELOW_CAPACITY {
        1.0 - distance(LAST_BELOW_CAPACITY - cell)
    } else {
        1.0 + distance(cell - LAST_BELOW_CAPACITY - 1)
    }
}

impl SteadyStateTable {
    /// The table for `model`, from a per-thread cache. A cell depends only on its model and load, so sharing tables
    /// between runs changes no result.
    pub fn of(model: QueueModel) -> Arc<Self> {
        const MAX_CACHED: usize = 2048;
        type Cache = BTreeMap<(u32, u32, u32, u64, u64), Arc<SteadyStateTable>>;
        thread_local!(static CACHE: RefCell<Cache> = const { RefCell::new(Cache::new()) });
        let QueueModel { slots, queue_capacity, pooled, arrival_scv, service_scv } = model;
        CACHE.with_borrow_mut(|cache| {
            if cache.len() == MAX_CACHED {
                cache.clear();
            }
            let table = cache.entry((slots, queue_capacity, pooled, arrival_scv.to_bits(), service_scv.to_bits()));
            Arc::clone(table.or_insert_with(|| Arc::new(Self { model, pages: [const { OnceLock::new() }; _] })))
        })
    }

    #[inline]
    pub fn cell(&self, cell: usize) -> &SteadyState {
        let page = self.pages[cell / PAGE_CELLS].get_or_init(|| Box::new([const { OnceLock::new() }; _]));
        page[cell % PAGE_CELLS].get_or_init(|| self.model.steady(load_at(cell)))
    }

    /// The steady state at `position`.
    #[inline]
    pub fn at(&self, position: Position) -> SteadyState {
        self.around(position).steady()
    }

    #[inline(always)]
    pub fn around(&self, position: Position) -> Neighbours<'_> {
        Neighbours { position, low: self.cell(position.cell), high: self.cell(position.cell + 1) }
    }

    /// The position at which `quantity`, which must never fall with load, reaches `target`. Searches outward from
    /// `near`.
    pub fn solve(&self, near: Position, target: f64, quantity: impl Fn(&SteadyState) -> f64) -> Position {
        let at = |cell| quantity(self.cell(cell));
        let (mut low, mut high, mut stride) = (near.cell, near.cell + 1, 1);
        while low > 0 && at(low) > target {
            (low, high, stride) = (low.saturating_sub(stride), low, stride * 4);
        }
        while high < LAST_CELL && at(high) < target {
            (low, high, stride) = (high, (high + stride).min(LAST_CELL), stride * 4);
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            if at(middle) > target { high = middle } else { low = middle }
        }
        let rise = at(high) - at(low);
        Position { cell: low, toward_next: if rise > 0.0 { ((target - at(low)) / rise).clamp(0.0, 1.0) } else { 0.0 } }
    }
}

/// The cells on either side of a position.
pub(super) struct Neighbours<'a> {
    position: Position,
    low: &'a SteadyState,
    high: &'a SteadyState,
}

impl Neighbours<'_> {
    /// The steady state at the position, interpolated linearly.
    #[inline(always)]
    pub fn steady(&self) -> SteadyState {
        let Self { position, low, high } = self;
        let between = |low: f64, high: f64| low + (high - low) * position.toward_next;
        SteadyState {
            loss: between(low.loss, high.loss),
            busy: between(low.busy, high.busy),
            waiting: between(low.waiting, high.waiting),
            delayed: between(low.delayed, high.delayed),
            log_ratio: between(low.log_ratio, high.log_ratio),
        }
    }

    /// How much a quantity grows with the log of the load.
    #[inline(always)]
    pub fn response(&self, quantity: impl Fn(&SteadyState) -> f64) -> f64 {
        let (low, high) = (load_at(self.position.cell), load_at(self.position.cell + 1));
        (quantity(self.high) - quantity(self.low)) * (low / (high - low) + self.position.toward_next)
    }
}

/// Rounds a count to three significant bits, so that fleets of nearly one size share a table.
pub(super) fn quantise_count(count: u32) -> u32 {
    let unit = 1 << (u32::BITS - count.leading_zeros()).saturating_sub(3);
    count.saturating_add(unit / 2) / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_lies_at_its_load() {
        for load in [0.0, 0.003, 0.5, 0.7, 0.999_99, 1.000_01, 1.5, 30.0] {
            let Position { cell, toward_next } = Position::of(load);
            let found = load_at(cell) + (load_at(cell + 1) - load_at(cell)) * toward_next;
            assert!((found - load).abs() < 1e-12, "{load} came back as {found}");
        }
    }

    /// `solve` needs cells that are finite and monotonic in load, and so does every result.
    #[test]
    fn every_cell_is_finite_and_loss_never_falls_with_load() {
        for (slots, queue_capacity, pooled) in [(1, 0, 1), (1, 64, 1024), (8, 32, 1), (500, 100_000, 1)] {
            for (arrival_scv, service_scv) in [(1.0, 1.0), (0.0, 0.0), (0.0, 1.0), (1e-4, 0.0), (0.1, 9.0), (1.0, 0.25)]
            {
                let table =
                    SteadyStateTable::of(QueueModel { slots, queue_capacity, pooled, arrival_scv, service_scv });
                let mut last = *table.cell(0);
                for cell in (1..=LAST_CELL).step_by(7) {
                    let steady = *table.cell(cell);
                    let sum = steady.loss + steady.busy + steady.waiting + steady.delayed + steady.log_ratio;
                    let context = || format!("{:?} at {}: {last:?} then {steady:?}", table.model, load_at(cell));
                    assert!(sum.is_finite() && steady.busy <= 1.0 + 1e-9, "{}", context());
                    assert!(
                        steady.loss >= last.loss * (1.0 - 1e-3) - 1e-15 && steady.busy >= last.busy - 1e-3,
                        "{}",
                        context()
                    );
                    last = steady;
                }
            }
        }
    }
}
