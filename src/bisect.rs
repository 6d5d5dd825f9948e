//! Searches for the whole number at which the result of a test changes.

/// Bisects for the smallest count up to `max` at which `attempt` succeeds, and returns the count and the result.
/// `attempt` must also succeed at every larger count.
pub(crate) fn smallest<T>(guess: u32, max: u32, attempt: impl Fn(u32) -> Option<T>) -> Option<(u32, T)> {
    let (mut too_small, mut count) = (0, guess.clamp(1, max));
    let mut best = loop {
        match attempt(count) {
            Some(result) => break (count, result),
            None if count == max => return None,
            None => (too_small, count) = (count, count.saturating_mul(4).min(max)),
        }
    };
    while best.0 - too_small > 1 {
        let count = best.0.midpoint(too_small);
        match attempt(count) {
            Some(result) => best = (count, result),
            None => too_small = count,
        }
    }
    Some(best)
}

/// The lowest level from 1 to `top` that `fails`. The search starts at `guess` and doubles its stride, so a high level that
/// happens to pass does not hide a failure near the guess.
pub(crate) fn lowest_failing<E>(
    guess: usize,
    top: usize,
    fails: impl Fn(usize) -> Result<bool, E>,
) -> Result<Option<usize>, E> {
    let (mut passing, mut failing, mut stride) = (0, top + 1, 1);
    let mut level = guess.clamp(1, top);
    while passing + 1 < failing {
        if fails(level)? {
            failing = level;
        } else {
            passing = level;
        }
        level = match (passing, failing > top) {
            (_, true) => (passing + stride).min(top),
            (0, _) => failing.saturating_sub(stride).max(1),
            _ => passing.midpoint(failing),
        };
        stride *= 2;
    }
    Ok(Some(failing).filter(|&level| level <= top))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_edge_is_found_from_any_guess() {
        for (edge, guess) in (1..=21).flat_map(|edge| (0..=22).map(move |guess| (edge, guess))) {
            let found = lowest_failing(guess, 20, |level| Ok::<_, ()>(level >= edge)).unwrap();
            assert_eq!(found, Some(edge).filter(|&edge| edge <= 20), "from {guess}");
        }
    }
}
