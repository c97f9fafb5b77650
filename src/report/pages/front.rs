//! The front page: what waits for a person, what is moving, what runs where, and what is held.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{
    Tone, app_filter, badge, cell_link, change_rows, command, filters, heading, moment, nothing,
    paged, prose, state_words, text_filter,
};
use super::query::{change_url, link};
use super::site::Site;
use crate::config::AppName;
use crate::report::change::{ChangeReport, ChangeState};
use crate::report::version_map::VersionText;
use crate::request::quote;
use crate::words::count;

/// How many rows of a list are open. The rest are folded, so that all lists stay in sight.
const MOST_ROWS: usize = 4;
const FEW_APPS: usize = 10;
const MOST_VERSIONS: usize = 3;
const APPS_A_PAGE: usize = 100;

pub fn render(site: &Site) -> String {
    let fleet = &site.world.fleet;
    let mut changes =
        Vec::from_iter(site.status.changes.iter().filter(|it| site.query.has_change(fleet, it)));
    changes.sort_by_key(|change| {
        (change.state != ChangeState::Failed, change.state != ChangeState::Running)
    });
    let (stuck, moving): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.needs_a_person);
    let ended =
        Vec::from_iter(site.status.ended.iter().filter(|it| site.query.has_change(fleet, it)));
    let holds = holds(site);
    let rows =
        |some: &[Markup]| html! { ul.card.rows { @for hold in some { li.hold { (hold) } } } };
    let held = html! { @if !holds.is_empty() { section #holds { (heading("Held", holds.len())) (folded(&holds, rows)) } } };
    // Below a long table, nobody would see them.
    let is_short = fleet.apps().len() <= FEW_APPS;
    let content = html! {
        div.head {
            div {
                h1 { "Fleet" }
                p.meta {
                    @if fleet.has_apps() { (count(fleet.apps().len(), "app")) " on " }
                    (count(fleet.cells().count(), "cell")) " in " (count(site.world.config.rings.len(), "ring"))
                }
            }
            (filters(site, "/", html! { (app_filter(site)) (text_filter(site, "by", "Author")) }))
        }
        nav.tiles.long[changes.len() > MOST_ROWS] aria-label="Summary" {
            @if !stuck.is_empty() { (tile("#needs", Tone::Warning, stuck.len(), "waiting for a person")) }
            @if !moving.is_empty() { (tile("#moving", Tone::Active, moving.len(), "moving")) }
            a href="#list" { (badge(Tone::Quiet, "what runs where")) }
            @if !holds.is_empty() { (tile("#holds", Tone::Held, holds.len(), "held")) }
        }
        div.columns {
            div #queue {
                @if !stuck.is_empty() { section #needs { (heading("Waiting for a person", stuck.len())) (folded(&stuck, |some| change_rows(site, some))) } }
                @if !moving.is_empty() { section #moving { (heading("Moving", moving.len())) (folded(&moving, |some| change_rows(site, some))) } }
                @if changes.is_empty() { section #idle { h2 { "Changes" } (idle(site)) } }

            }
            div #state {
                section #list { h2 { "What runs where" } (versions(site)) }
                @if is_short { (held) }
            }
            div #rest {
                @if !is_short { (held) }
                @if !ended.is_empty() { section #ended { (heading("Ended in the last day", ended.len())) (folded(&ended, |some| change_rows(site, some))) } }
            }
        }
    };
    let title = if stuck.is_empty() { "Fleet".into() } else { format!("({}) Fleet", stuck.len()) };
    page(site, Section::Fleet, &title, content)
}

fn tile(url: &str, tone: Tone, number: usize, what: &str) -> Markup {
    html! { a href=(url) { (badge(tone, &format!("{number} {what}"))) } }
}

fn folded<T>(all: &[T], rows: impl Fn(&[T]) -> Markup) -> Markup {
    let (open, rest) = all.split_at(all.len().min(MOST_ROWS));
    html! { (rows(open)) @if !rest.is_empty() { details { summary { (rest.len()) " more" } (rows(rest)) } } }
}

fn idle(site: &Site) -> Markup {
    if !site.status.changes.is_empty() {
        return nothing("No change under way fits these filters.");
    }
    let (config, fleet) = (&site.world.config, &site.world.fleet);
    let app = fleet.apps().first().cloned().unwrap_or_default();
    let flag = fleet.shown(&app).map_or(String::new(), |app| format!(" --app {}", quote(&app)));
    let field = config
        .deployment_fields(&app)
        .first()
        .map_or("FIELD".into(), |it| quote(&it.to_string()).to_string());
    html! {
        div.card.empty {
            h3 { "No change is under way" }
            p { "Ask for one in a clone, and watch it cross the rings here." }
            (command(&format!("ringctl update{flag} --ring {} {field} VALUE", quote(config.ring_name(0)))))
            p { a href="/changes" { "Earlier changes" } }
        }
    }
}

/// The apps that a change is under way for come first, and then those whose rings differ.
fn versions(site: &Site) -> Markup {
    let (config, fleet, report) = (&site.world.config, &site.world.fleet, site.versions);
    let mut under_way = BTreeMap::<&AppName, Vec<&ChangeReport>>::new();
    for change in &site.status.changes {
        change.apps.iter().for_each(|app| under_way.entry(app).or_default().push(change));
    }
    let mut apps =
        Vec::from_iter(report.apps.iter().filter(|(app, _)| site.query.has_app(fleet, app)));
    if report.apps.is_empty() {
        return nothing(
            "The fleet has no cells. `models` in ringctl.toml says where their files are.",
        );
    } else if apps.is_empty() {
        return nothing("No app has such a name.");
    }
    apps.sort_by_key(|(app, _)| (!under_way.contains_key(app), report.leading(app).is_none()));
    let has_none =
        apps.iter().flat_map(|(_, rings)| rings.iter().flatten()).all(|(it, _)| it.is_none());
    let (shown, pager) = paged(site, &apps, APPS_A_PAGE);
    html! {
        div.card.scroll tabindex="0" role="group" aria-label="Versions by ring" { table.matrix {
            thead { tr {
                th scope="col" { @if fleet.has_apps() { "App" } @else { "Field" } }
                @for (position, ring) in config.rings.iter().enumerate() {
                    th scope="col" {
                        a href=(link("/cells", [("ring", &*ring.name)])) { (ring.name) }
                        small { (count(fleet.cells().filter(|cell| cell.ring == position).count(), "cell")) }
                    }
                }
            } }
            tbody { @for (app, rings) in shown {
                tr id={ "app-" (app) } {
                    th scope="row" {
                        @if fleet.has_apps() { a href=(link("/", [("app", &***app)])) { (app) } }
                        @else { @for field in config.deployment_fields(app) { div { (field) } } }
                        @for change in under_way.get(app).into_iter().flatten().take(MOST_VERSIONS) {
                            @let (tone, word) = state_words(change);
                            small { a.sign.(tone.class()) href=(change_url(&change.id)) { (word) " " span.id { (change.short()) } } }
                        }
                    }
                    @for (ring, held) in config.rings.iter().zip(*rings) { td { (in_ring(site, app, &ring.name, held)) } }
                }
            } }
        } }
        (pager)
        @if has_none {
            p.hint { "No file has a deployment field. Name the fields that hold versions in " code { "deployment_fields" } ", in ringctl.toml." }
        } @else if shown.iter().any(|(app, _)| report.leading(app).is_some()) {
            p.hint { span.version.lead { "Filled" } " is what the innermost ring runs, where other cells run something else." }
        }
    }
}

fn in_ring(
    site: &Site,
    app: &AppName,
    ring: &str,
    held: &[(Option<VersionText>, usize)],
) -> Markup {
    let leading = site.versions.leading(app);
    let app = site.world.fleet.shown(app);
    let cells = |version: &str| {
        link(
            "/cells",
            [("app", app.as_deref().unwrap_or_default()), ("ring", ring), ("version", version)],
        )
    };
    html! {
        @if held.is_empty() { span.muted { "–" } }
        @for (version, number) in held.iter().take(MOST_VERSIONS) {
            @let text = site.mask.text(version.as_deref().unwrap_or_default());
            a.version.lead[leading == Some(version)] href=(cells(&text)) title=(text) {
                span { (version.as_deref().unwrap_or("none")) }
                @if held.len() > 1 { small { "×" (number) } }
            }
        }
        @if held.len() > MOST_VERSIONS { a.more href=(cells("")) { (held.len() - MOST_VERSIONS) " more" } }
    }
}

fn holds(site: &Site) -> Vec<Markup> {
    const MOST_NAMED: usize = 12;
    let (status, now) = (site.status, site.now);
    let row = |tone, kind: &str, what: Markup| html! { div.state { (badge(tone, kind)) } div.what { (what) } };
    let freezes = status
        .freezes
        .iter()
        .map(|it| row(Tone::Held, "frozen", html! { (prose(site, &it.line(now))) }));
    let freezes = freezes.chain(
        status
            .scheduled_freezes
            .iter()
            .map(|it| row(Tone::Quiet, "freeze to come", html! { (prose(site, &it.line(now))) })),
    );
    let quarantines = status.quarantined.iter().map(|record| {
        let what = html! {
            (cell_link(&record.cell)) " “" (record.reason) "”"
            p.meta {
                (record.by) " · " (moment(record.since, now))
                @if let Some(behind) = record.behind { " · " (count(behind, "change")) " behind" }
            }
        };
        row(Tone::Warning, "quarantined", what)
    });
    let pins = status
        .pins
        .iter()
        .map(|it| row(Tone::Held, "pinned", html! { (prose(site, &it.line(now))) }));
    let bans = status
        .bans
        .iter()
        .map(|it| row(Tone::Held, "banned", html! { (prose(site, &it.line(now))) }));
    let by_hand = BTreeSet::from_iter(&status.unreconciled);
    let by_hand = (!by_hand.is_empty()).then(|| {
        let what = html! {
            @for cell in by_hand.iter().take(MOST_NAMED) { (cell_link(cell)) " " }
            p.meta { a href="/cells?state=unreconciled" { (count(by_hand.len(), "cell")) } " changed outside ringctl" }
        };
        row(Tone::Warning, "unreconciled", what)
    });
    freezes.chain(quarantines).chain(pins).chain(bans).chain(by_hand).collect()
}
