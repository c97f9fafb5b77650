//! When freezes and windows let a step start in a ring.

use jiff::{SignedDuration, Timestamp};

use super::waiting::Waiting;
use crate::config::window::{Window, WindowKind};
use crate::config::{AppName, RingName};
use crate::rollout::expand::apps::Apps;
use crate::rollout::stops::freezes;
use crate::state::{Change, World};

/// Windows that hand over to one another this often are taken never to open. A deny window hands
/// over once an hour at most, so this is more than a year.
const MOST_HANDOVERS: usize = 10_000;

/// By how much the author's clock may be ahead of the forge's or the engine's.
const LONGEST_ASKING: SignedDuration = SignedDuration::from_mins(1);

/// What stops a new step of this change for these apps in this ring, if anything.
pub fn closed(
    world: &World,
    change: &Change,
    ring: usize,
    apps: &Apps,
    now: Timestamp,
) -> Option<Waiting> {
    let name = world.config.ring_name(ring);
    if let Some(freeze) = freeze(world, change, ring, apps, now) {
        return Some(Waiting::Frozen { ring: name.clone(), freeze: freeze.clone() });
    }
    let until = apps.iter().try_fold(now, |at, app| opens(&world.config.windows, name, app, at));
    (overrode(change, now).is_none() && until != Some(now))
        .then(|| Waiting::Window { ring: name.clone(), until })
}

/// The freeze that keeps this change out of the ring for longest, if one does.
pub fn freeze<'a>(
    world: &'a World,
    change: &Change,
    ring: usize,
    apps: &Apps,
    now: Timestamp,
) -> Option<&'a crate::state::Freeze> {
    let overrode = overrode(change, now);
    let freezes =
        freezes::in_force(world, Some(world.config.ring_name(ring)), now).map(|(_, freeze)| freeze);
    // An override answers the freezes that were in force then. A later freeze still stops it.
    let freezes = freezes.filter(|freeze| {
        overrode < Some(freeze.since) && apps.iter().any(|app| freeze.covers(app))
    });
    freezes.max_by_key(|freeze| freeze.until.unwrap_or(Timestamp::MAX))
}

/// When someone last overrode the freezes for it.
fn overrode(change: &Change, now: Timestamp) -> Option<Timestamp> {
    // An author whose clock is ahead must not override the freezes that are yet to come.
    let asked = change.age().min(now);
    let is_plausible = |created: &Timestamp| {
        created.duration_since(asked) < LONGEST_ASKING || *created <= change.age()
    };
    let created = change.intent.created.filter(is_plausible).unwrap_or(asked);
    change.intent.override_freeze.as_ref().map(|_| created).max(change.progress.overrode_freeze)
}

/// The first instant from `now` on at which the windows let a step start.
pub fn opens(
    windows: &[Window],
    ring: &RingName,
    app: &AppName,
    now: Timestamp,
) -> Option<Timestamp> {
    let applies = |window: &&Window| {
        window.apps.has(app) && window.rings.as_ref().is_none_or(|rings| rings.contains(ring))
    };
    let (allow, deny): (Vec<_>, Vec<_>) =
        windows.iter().filter(applies).partition(|w| w.kind == WindowKind::Allow);
    let mut at = now;
    for _ in 0..MOST_HANDOVERS {
        if let Some(end) = deny.iter().filter_map(|window| end_if_open(window, at)).max() {
            at = end;
        } else if allow.is_empty() || allow.iter().any(|window| end_if_open(window, at).is_some()) {
            return Some(at);
        } else {
            at = allow.iter().filter_map(|window| next_start(window, at)).min()?;
        }
    }
    None
}

fn next_start(window: &Window, after: Timestamp) -> Option<Timestamp> {
    // Cron counts whole seconds, and would carry a fraction over into its answer.
    let after =
        Timestamp::from_second(after.as_second()).ok()?.to_zoned_datetime(window.time_zone.clone());
    Some(window.start.find_next_occurrence(&after, false).ok()?.timestamp())
}

fn end_if_open(window: &Window, at: Timestamp) -> Option<Timestamp> {
    let start = next_start(window, at.checked_sub(window.duration.std()).ok()?)?;
    (start <= at).then(|| window.duration.after(last_in_a_row(window, start)))
}

/// The last start in the hour of `start` that follows it without a gap: 10:59 for `* * * * *`.
fn last_in_a_row(window: &Window, start: Timestamp) -> Timestamp {
    let starts = |minute: &u32| window.start.pattern.minute_match(*minute).unwrap_or(false);
    let first =
        u32::from(start.to_zoned_datetime(window.time_zone.clone()).minute().unsigned_abs());
    if !starts(&first) {
        // The clock skipped the proper minute.
        return start;
    }
    let reach = window.duration.std().as_secs() / 60;
    let follow = |last: u32, next: u32| if u64::from(next - last) <= reach { next } else { last };
    let last = (first..60).filter(starts).fold(first, follow);
    start.checked_add(SignedDuration::from_mins((last - first).into())).unwrap_or(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    fn opens_at(windows: &[(&str, &str, &str)], now: &str) -> Option<String> {
        let mut text = "format = 1\nfleet.models = '{cell}.json'\n[[ring]]\nname = 0\n".to_owned();
        for (kind, start, duration) in windows {
            text += &format!(
                "[[window]]\nkind = '{kind}'\nstart = '{start}'\nduration = '{duration}'\ntime_zone = 'Europe/Berlin'\n"
            );
        }
        let config = Config::parse("ringctl.toml", text.as_bytes()).unwrap();
        opens(&config.windows, &"0".into(), &AppName::default(), now.parse().unwrap())
            .map(|at| at.to_string())
    }

    #[test]
    fn a_window_starts_by_the_wall_clock_in_winter_and_in_summer() {
        let weekend = [("deny", "0 15 * * FRI", "65h")];
        assert_eq!(opens_at(&weekend, "2027-01-08T13:59:59Z").unwrap(), "2027-01-08T13:59:59Z");
        assert_eq!(opens_at(&weekend, "2027-01-08T14:00:00Z").unwrap(), "2027-01-11T07:00:00Z");
        assert_eq!(opens_at(&weekend, "2027-07-09T13:00:00.5Z").unwrap(), "2027-07-12T06:00:00Z");
    }

    #[test]
    fn a_window_lasts_its_duration_across_a_clock_change() {
        let weekend = [("deny", "0 15 * * FRI", "65h")];
        assert_eq!(opens_at(&weekend, "2027-03-28T12:00:00Z").unwrap(), "2027-03-29T07:00:00Z");
        assert_eq!(opens_at(&weekend, "2027-10-31T12:00:00Z").unwrap(), "2027-11-01T06:00:00Z");
    }

    #[test]
    fn a_start_that_the_clock_skips_or_repeats_happens_once() {
        let nightly = [("deny", "30 2 * * *", "1h")];
        assert_eq!(opens_at(&nightly, "2027-03-28T01:45:00Z").unwrap(), "2027-03-28T02:00:00Z");
        assert_eq!(opens_at(&nightly, "2027-10-31T00:45:00Z").unwrap(), "2027-10-31T01:30:00Z");
        assert_eq!(opens_at(&nightly, "2027-10-31T02:15:00Z").unwrap(), "2027-10-31T02:15:00Z");
    }

    #[test]
    fn a_window_that_starts_every_minute_ends_with_its_last_minute() {
        for (start, duration, now, end) in [
            ("* * * * SAT,SUN", "1m", "2027-01-09T10:00:30Z", "2027-01-10T23:00:00Z"),
            ("* * * * SAT,SUN", "2h", "2027-01-09T10:00:30Z", "2027-01-11T00:59:00Z"),
            ("*/5 * * 10-12 *", "5m", "2027-10-01T10:00:00Z", "2027-12-31T23:00:00Z"),
            ("0-9,20-59 * * * *", "1m", "2027-01-09T10:00:00Z", "2027-01-09T10:10:00Z"),
            ("@daily", "1h", "2027-01-09T23:30:00Z", "2027-01-10T00:00:00Z"),
        ] {
            assert_eq!(opens_at(&[("deny", start, duration)], now).unwrap(), end, "{start}");
        }
        assert_eq!(opens_at(&[("deny", "* * * * *", "1m")], "2027-01-10T20:00:00Z"), None);
    }

    #[test]
    fn deny_beats_allow() {
        let windows = [("allow", "0 9 * * *", "8h"), ("deny", "0 8 * * MON", "3h")];
        assert_eq!(opens_at(&windows, "2027-01-10T20:00:00Z").unwrap(), "2027-01-11T10:00:00Z");
        assert_eq!(opens_at(&[("deny", "0 0 * * *", "2d")], "2027-01-10T20:00:00Z"), None);
    }
}
