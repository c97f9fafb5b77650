//! What several pages show alike.

use jiff::Timestamp;
use maud::{Markup, html};

use super::query::{cell_url, change_url};
use super::site::{Site, Slow};
use crate::report::change::{ChangeReport, ChangeState, RingReport};
use crate::report::steps::Phase;
use crate::report::waiting::WaitReason;
use crate::report::words::{age, instant};
use crate::state::{ChangeId, EndState};

/// Each has a sign of its own, besides its colour.
#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Warning,
    Active,
    Held,
    Quiet,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Active => "active",
            Self::Held => "held",
            Self::Quiet => "quiet",
        }
    }

    pub fn of(phase: Phase) -> (Self, &'static str) {
        match phase {
            Phase::Failed => (Self::Bad, "failed"),
            Phase::Running => (Self::Active, "running"),
            Phase::Due => (Self::Quiet, "to come"),
            Phase::Passed => (Self::Good, "passed"),
        }
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span.badge.(tone.class()) { (text) } }
}

pub fn state(change: &ChangeReport) -> Markup {
    let (tone, word) = state_words(change);
    badge(tone, &word)
}

pub fn state_words(change: &ChangeReport) -> (Tone, String) {
    if change.waiting.as_ref().is_some_and(|waiting| waiting.reason == WaitReason::Error) {
        return (Tone::Bad, "blocked".into());
    }
    let tone = match change.state {
        ChangeState::Failed => Tone::Bad,
        ChangeState::Running => Tone::Active,
        ChangeState::Paused => Tone::Held,
        ChangeState::Ended(EndState::Done) => Tone::Good,
        ChangeState::Ended(EndState::Reverted) => Tone::Warning,
        _ if change.needs_a_person => Tone::Warning,
        _ => Tone::Quiet,
    };
    (tone, change.standing().replace('-', " "))
}

/// A sentence of the commands', with what it has in backticks set as code. It is masked first, since
/// a secret can have a backtick too.
pub fn prose(site: &Site, text: &str) -> Markup {
    let text = site.mask.text(text);
    html! {
        @if text.matches('`').count() % 2 == 1 { (text) } @else {
            @for (position, part) in text.split('`').enumerate() { @if position % 2 == 1 { code { (part) } } @else { (part) } }
        }
    }
}

/// `3m ago` or `in 2h`, with the exact time for whoever points at it.
pub fn moment(at: Timestamp, now: Timestamp) -> Markup {
    let length = age(at.min(now), at.max(now));
    let length = match length.split_once("m ") {
        Some((minutes, _)) if minutes.len() > 1 => format!("{minutes}m"),
        _ => length,
    };
    let text = if at > now {
        format!("in {length}")
    } else {
        format!("{} ago", length.split(' ').next().unwrap_or_default())
    };
    html! { time datetime=(at.strftime("%Y-%m-%dT%H:%M:%SZ")) title=(instant(at)) { (text) } }
}

pub fn command(line: &str) -> Markup {
    html! { span.command { code { (line) } button.copy.scripted type="button" { "Copy" } } }
}

pub fn hints(site: &Site, all: impl IntoIterator<Item = impl AsRef<str>>) -> Markup {
    html! { @for hint in all { p.hint { "hint: " (prose(site, hint.as_ref())) } } }
}

pub fn change_link(id: &str) -> Markup {
    html! { a.id href=(change_url(id)) { (ChangeId::short_of(id)) } }
}

pub fn cell_link(name: &str) -> Markup {
    html! { a.name href=(cell_url(name)) { (name) } }
}

/// An address that main holds. Anything but a web address stays text.
pub fn outside_link(url: &str, text: &str) -> Markup {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    html! { @if is_web { a href=(url) rel="noreferrer" { (text) } } @else { (url) } }
}

pub fn heading(title: &str, count: usize) -> Markup {
    html! { h2 { (title) @if count > 0 { " " span.count { (count) } } } }
}

pub fn ring_progress(ring: &RingReport) -> Markup {
    let RingReport { applied, total, .. } = *ring;
    html! {
        @if total == 0 { span.muted { "no cells" } } @else {
            progress.full[applied == total].closed[ring.max_tier.is_none()] value=(applied) max=(total) aria-hidden="true" title=[ring.max_tier.is_none().then_some("not open")] {}
            span.figure { (applied) "/" (total) @if ring.max_tier.is_none() { span.unseen { " not open" } } }
        }
    }
}

/// Why it waits or what runs, and the command for it if a person is needed.
pub fn doing(site: &Site, change: &ChangeReport) -> Markup {
    let mut running = site.jobs().iter().filter(|job| !job.has_passed && *job.change == change.id);
    html! {
        @if let Some(waiting) = &change.waiting {
            p.why {
                (prose(site, &waiting.detail))
                @if let Some(until) = waiting.until.filter(|until| *until > site.now) { ", " (moment(until, site.now)) }
            }
        } @else if let Some(job) = running.next() {
            p.why {
                (job.stage.as_deref().unwrap_or("checks")) " on " (job.target)
                @let more = running.count();
                @if more > 0 { ", and " (more) " more" }
            }
        } @else if change.state == ChangeState::Queued { p.why { (change.now()) } }
        @else if change.state == ChangeState::Running { p.why { "a step is under way" } }
        @for caution in change.cautions() { p.why { (badge(Tone::Warning, "untested")) " " (caution) } }
    }
}

pub fn change_rows(site: &Site, changes: &[&ChangeReport]) -> Markup {
    html! {
        ul.card.rows { @for change in changes {
            li.change id={ "change-" (change.id) } {
                div.state { (state(change)) }
                div.what {
                    a.title href=(change_url(&change.id)) { (change.summary) }
                    p.meta {
                        span.id { (change.short()) } " · " (change.author)
                        @if let Some(event) = change.events.last() { " · " (moment(event.at, site.now)) }
                        @if let Some(url) = &change.url { " · " (outside_link(url, "review")) }
                    }
                    (doing(site, change))
                    @if let Some(line) = site.advice.get(&change.id) {
                        (command(line))
                    }
                }
                @if change.rings.iter().any(|ring| ring.total > 0) {
                    ul.rings { @for ring in &change.rings {
                        li { span.ring { (ring.ring) } (ring_progress(ring)) }
                    } }
                }
            }
        } }
    }
}

/// The part of a long list that `page` asks for, and the links to its neighbours.
pub fn paged<'a, T>(site: &Site, all: &'a [T], size: usize) -> (&'a [T], Markup) {
    let last = all.len().div_ceil(size).max(1);
    let page =
        site.query.get("page").and_then(|page| page.parse().ok()).unwrap_or(1).clamp(1, last);
    let (start, end) = ((page - 1) * size, all.len().min(page * size));
    let to = |page: usize| format!("{}#list", site.query.with("page", &page.to_string()));
    let links = html! {
        @if last > 1 {
            nav.pager aria-label="More" {
                @if page > 1 { a href=(to(page - 1)) rel="prev" { "← Previous" } }
                span.muted { (start + 1) "–" (end) " of " (all.len()) }
                @if page < last { a href=(to(page + 1)) rel="next" { "Next →" } }
            }
        }
    };
    (&all[start..end], links)
}

/// The form is the reader's own: a refresh leaves it alone.
pub fn filters(site: &Site, action: &str, fields: Markup) -> Markup {
    html! {
        form #filters role="search" action=(action) data-own {
            (fields)
            button { "Filter" }
            @if !site.query.is_empty() { a href=(action) { "Clear" } }
        }
    }
}

pub fn text_filter(site: &Site, key: &str, label: &str) -> Markup {
    html! { label { (label) input type="search" name=(key) value=[site.query.get(key)] autocapitalize="off"; } }
}

pub fn choice_filter<'a>(
    site: &Site,
    key: &str,
    label: &str,
    choices: impl IntoIterator<Item = &'a str>,
) -> Markup {
    html! {
        label { (label) select name=(key) {
            option value="" { "any" }
            @for choice in choices { option selected[site.query.get(key) == Some(choice)] { (choice) } }
        } }
    }
}

pub fn app_filter(site: &Site) -> Markup {
    html! {
        @if site.world.fleet.has_apps() {
            label { "App" input type="search" name="app" list="apps" value=[site.query.get("app")] autocapitalize="off"; }
            datalist #apps { @for app in site.world.fleet.apps() { option value=(app) {} } }
        }
    }
}

pub fn nothing(text: &str) -> Markup {
    html! { p.card.nothing { (text) } }
}

/// What `show` makes of it once it is there.
pub fn slow<T>(site: &Site, value: Slow<T>, show: impl FnOnce(&T) -> Markup) -> Markup {
    match value {
        None => nothing("This is being worked out, and appears here by itself."),
        Some(Err(error)) => {
            html! { div.alert.warning { (error.message) (hints(site, error.hint_texts())) } }
        }
        Some(Ok(value)) => show(value),
    }
}
