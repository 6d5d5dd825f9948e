//! Sets the search of `stress` beside a random search with ten times its budget, and runs each saved case on other seeds.
//!
//! The random search shares no code with `stress`. It has the parts, the steps and the sizes that the manual gives.

use scalesim::{Engine, Measure, Policy, Scenario};

use crate::generate::Dice;
use crate::lab::{Lab, rows};
use crate::worlds::World;

const PAIRS: usize = 20;

/// A kind of fault, with the key, the step and the number of steps of each amount. A factor starts at 1.
type Part = (&'static str, &'static [(&'static str, f64, u32)]);

const PARTS: [Part; 7] = [
    ("load-surge", &[("factor", 0.05, 20), ("lasts", 30.0, 20)]),
    ("load-dip", &[("share", 0.05, 16), ("lasts", 30.0, 20), ("times", 1.0, 5)]),
    ("create-failure", &[("lasts", 60.0, 30)]),
    ("crash", &[("share", 0.05, 10)]),
    ("slow-dependency", &[("factor", 0.15, 20), ("lasts", 30.0, 20)]),
    ("metrics-gap", &[("share", 0.05, 20), ("lasts", 60.0, 20)]),
    ("rollout", &[]),
];

struct Day {
    /// In seconds.
    start: u32,
    faults: String,
    size: f64,
}

fn random_day(dice: &mut Dice, has_rollouts: bool) -> Day {
    let mut day = Day { start: 600 + 60 * dice.upto(20), faults: String::new(), size: 0.0 };
    let mut parts = Vec::from_iter(PARTS.into_iter().filter(|part| has_rollouts || part.0 != "rollout"));
    for nth in 0..=dice.upto(2) {
        let (kind, amounts) = parts.swap_remove(dice.upto(parts.len() as u32 - 1) as usize);
        let from = day.start + if nth == 0 { 0 } else { 30 * dice.upto(20) };
        day.faults += &format!("[[fault]]\nkind = '{kind}'\nfrom = '{from}s'\n");
        day.size += if amounts.is_empty() { 0.25 } else { 0.0 };
        let mut lasts = 0.0;
        for &(key, step, steps) in amounts {
            let level = f64::from(1 + dice.upto(steps - 1));
            day.size += level / f64::from(steps) / amounts.len() as f64;
            day.faults += &match key {
                "lasts" => format!("lasts = '{}s'\n", level * step),
                "times" => format!("repeat = {{ times = {level}, every = '{}s' }}\n", 2.0 * lasts),
                "factor" => format!("factor = {:.2}\n", 1.0 + level * step),
                _ => format!("{key} = {:.2}\n", level * step),
            };
            lasts = if key == "lasts" { level * step } else { lasts };
        }
    }
    day
}

/// Whether a day fails by the standard of `stress`: on three seeds and on nine of ten more, where it would otherwise pass.
fn fails(lab: &Lab, policy: &Policy, day: &Day) -> bool {
    let misses = |faults: &str, seeds: std::ops::Range<u64>| {
        let (from, until) = (day.start, day.start + 1800);
        lab.write("day.toml", format!("base = 'slo.toml'\nmeasure_from = '{from}s'\nduration = '{until}s'\n{faults}"));
        let scenario = Scenario::load(lab.path("day.toml")).unwrap();
        let run = |seed| scalesim::run(&scenario, policy, Engine::Flow, seed).unwrap();
        seeds.filter(|&seed| run(seed)[Measure::SloMet] == Some(0.0)).count()
    };
    misses(&day.faults, 1..2) == 1
        && misses(&day.faults, 2..4) == 2
        && misses(&day.faults, 100..110) >= 9
        && misses("", 1..11) <= 1
}

struct Compared {
    /// The size of the smallest day that misses the SLO, by `stress` and by the random search if that is smaller.
    sizes: [Option<f64>; 2],
    /// The cases that were saved, and those that fail their check on other seeds.
    cases: [usize; 2],
}

/// `None` if the world misses its SLO with no stress.
fn compare(seed: u64) -> Option<Compared> {
    let lab = World::any(seed).lab();
    let (is_service, is_stream) = (!lab.read("s.toml").contains("\nkind ="), lab.read("s.toml").contains("'stream'"));
    let slo = if is_service { "availability = '99.5%'" } else { "lag = '5m'" };
    lab.write("slo.toml", format!("{}\n[slo]\n{slo}\n", lab.read("s.toml")));
    let printed =
        lab.run(&["stress", "slo.toml", "-p", "p.toml", "--no-report", "--no-cross-check", "--out", "out"]).stdout;
    let tried =
        printed.split(" bad days were tried").next()?.rsplit('\n').next()?.replace(',', "").parse::<u32>().ok()?;
    let finds = rows(&lab.read("out/finds.csv"));
    let own = finds.iter().find(|find| find.text("symptom") != "flapping").map(|find| find["size"]);

    let (policy, mut dice) = (Policy::load(lab.path("p.toml")).unwrap(), Dice::new(seed));
    let mut days = Vec::from_iter((0..10 * tried).map(|_| random_day(&mut dice, !is_stream)));
    days.retain(|day| own.is_none_or(|own| day.size < own - 1e-6));
    days.sort_by(|a, b| a.size.total_cmp(&b.size));
    let random = days.into_iter().find(|day| fails(&lab, &policy, day));
    eprintln!("world {seed}: {own:?} against {:?}", random.as_ref().map(|day| (day.size, &day.faults)));

    let checks = rows(&lab.try_run(&["check", "out/stress-checks.toml", "--seed", "7000", "--format", "csv"]).stdout);
    let names = |is_counted: &dyn Fn(&str) -> bool| {
        let rows = checks.iter().filter(|row| is_counted(row.text("result")));
        std::collections::BTreeSet::from_iter(rows.map(|row| row.text("check"))).len()
    };
    Some(Compared { sizes: [own, random.map(|day| day.size)], cases: [names(&|_| true), names(&|it| it == "fail")] })
}

pub fn against_random_search() -> String {
    let pairs = Vec::from_iter((0..).filter_map(compare).take(PAIRS));
    let [saved, failing] = [0, 1].map(|nth| pairs.iter().map(|pair| pair.cases[nth]).sum::<usize>());
    format!(
        "In {} of {PAIRS} pairs, the random search finds no smaller bad day. `stress` finds none in {} of the pairs. \
         Of the {saved} cases that were saved, {failing} fail again on ten other seeds.\n",
        pairs.iter().filter(|pair| pair.sizes[1].is_none()).count(),
        pairs.iter().filter(|pair| pair.sizes[0].is_none()).count(),
    )
}
