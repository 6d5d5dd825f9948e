//! Work that is in progress at a random moment: how much of it is left, and how much has been done.

use statrs::function::gamma::gamma_ur;

/// Gamma service times, in seconds.
#[derive(Clone, Copy)]
pub(super) struct InProgress {
    pub mean: f64,
    pub scv: f64,
}

impl InProgress {
    /// The share that is unfinished after `grace`, and the seconds of work that cutting it off then
    /// throws away, per item in progress now.
    pub fn cut_after(self, grace: f64) -> (f64, f64) {
        let grace = grace.max(0.0);
        // A moment falls in a long service more often than in a short one, hence the higher moments.
        let [count, first, second] = [0.0, 1.0, 2.0].map(|power| self.weighted_beyond(power, grace));
        let unfinished = first - grace / self.mean * count;
        let lost = (self.mean * (1.0 + self.scv) * second - grace * grace / self.mean * count) / 2.0;
        (unfinished.clamp(0.0, 1.0), lost.max(0.0))
    }

    /// The mean time until all of so many items are finished. It is exact for fixed and exponential times.
    pub fn until_last(self, items: f64) -> f64 {
        let one = self.mean * (1.0 + self.scv) / 2.0;
        if items <= 1.0 {
            return one * items;
        }
        let harmonic = libm::log(items + 0.5) + 1.0 - libm::log(1.5);
        let fixed = 2.0 * items / (items + 1.0);
        one * (fixed + (harmonic - fixed) * self.scv.min(1.0))
    }

    /// The share of a power of the service time that comes from times beyond `time`.
    fn weighted_beyond(self, power: f64, time: f64) -> f64 {
        if time <= 0.0 || self.scv == 0.0 {
            return if time < self.mean { 1.0 } else { 0.0 };
        }
        gamma_ur(1.0 / self.scv + power, time / (self.mean * self.scv))
    }
}
