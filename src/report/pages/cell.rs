//! One cell: what it lacks and when that arrives, what it holds, and its history.

use std::sync::Arc;

use maud::{Markup, html};

use super::cells::badges;
use super::change::visit_state;
use super::layout::{Section, page};
use super::parts::{
    Tone, app_filter, badge, change_link, command, filters, heading, moment, nothing, paged, prose,
    slow,
};
use super::query::{cell_url, change_url, link};
use super::site::{Site, Slow};
use crate::error::Result;
use crate::fleet::{CellName, Target, on_cell};
use crate::report::edits::{field_name, values};
use crate::report::forecast::ForecastReport;
use crate::report::log::{LogReport, concerns};
use crate::report::steps::{self, Phase};
use crate::request::quote;
use crate::rollout::cell::view::CellView;
use crate::rollout::query::lacks::Arrival;
use crate::rollout::summary;
use crate::state::Change;

const EVENTS_A_PAGE: usize = 20;

/// A change's forecast, once it has been worked out.
pub type Forecasts<'a> = &'a dyn Fn(&Arc<Change>) -> Option<Arc<Result<ForecastReport>>>;

pub fn render(
    site: &Site,
    cell: &Target,
    lacks: Slow<Vec<(Arc<Change>, Arrival)>>,
    forecasts: Forecasts,
    history: Slow<Vec<Arc<Change>>>,
) -> String {
    let (world, name) = (site.world, &cell.name.cell);
    let ring = world.config.ring_name(cell.ring);
    let mut targets = Vec::from_iter(
        world.fleet.on(name).filter(|it| site.query.has_app(&world.fleet, it.app())),
    );
    targets.sort_by_key(|it| {
        (site.versions.unlike_its_ring(it).is_none(), world.ledger.entries(&it.name).is_empty())
    });
    let content = html! {
        div.head {
            div {
                h1 { (name) }
                p.meta {
                    (badges(site, name)) "ring " a href=(link("/cells", [("ring", &**ring)])) { (ring) }
                    @if let Ok(model) = world.fleet.model(cell) {
                        " · tier " (model.tier.get()) @if !model.tag.is_empty() { " · tag " (model.tag) }
                    }
                }
            }
            @if world.fleet.has_apps() { (filters(site, &cell_url(name), app_filter(site))) }
        }
        (holds(site, name))
        section #lacks {
            h2 { "What it lacks" }
            (slow(site, lacks, |lacks| html! {
                @if lacks.is_empty() { (nothing("Nothing: it has every change that is meant for it.")) } @else {
                    ul.card.rows { @for (change, arrival) in lacks {
                        li.lack id={ "change-" (change.id) } {
                            div.what {
                                a.title href=(change_url(&change.id)) { (summary::in_full(world, change.action())) }
                                p.meta { span.id { (change.id.short()) } " · " (change.intent.author) }
                            }
                            div.arrival { (arrives(site, name, change, *arrival, forecasts)) }
                        }
                    } }
                }
            }))
        }
        div.columns.even {
            section #values {
                (heading("What it holds", if world.fleet.has_apps() { targets.len() } else { 0 }))
                @if targets.is_empty() { (nothing("It runs no app of such a name.")) } @else {
                    ul.card.rows { @for target in targets { li.app id={ "app-" (target.app()) } { (held(site, target)) } } }
                }
            }
            section #list { h2 { "History" } (slow(site, history, |ended| past(site, name, ended))) }
        }
    };
    page(site, Section::Cells, name, content)
}

fn holds(site: &Site, cell: &CellName) -> Markup {
    let (status, name) = (site.status, quote(cell));
    html! {
        @for record in status.quarantined.iter().filter(|record| record.cell == **cell) {
            div.alert.warning {
                p { strong { "Quarantined" } " " (moment(record.since, site.now)) " by " (record.by) ": “" (record.reason) "”" }
                (command(&format!("ringctl restore {name}")))
            }
        }
        @for pin in status.pins.iter().filter(|pin| pin.cell == *cell) {
            div.alert.held { p { strong { "Pinned:" } " " (prose(site, &pin.line(site.now))) } (command(&format!("ringctl unpin {name}"))) }
        }
        @if status.unreconciled.contains(cell) {
            div.alert.warning {
                p { strong { "Changed outside ringctl," } " and it has not passed every stage since." }
                (command(&format!("ringctl reconcile {name}")))
            }
        }
    }
}

fn arrives(
    site: &Site,
    cell: &CellName,
    change: &Arc<Change>,
    arrival: Arrival,
    forecasts: Forecasts,
) -> Markup {
    let in_its_turn = |forecast: &ForecastReport| {
        let mut steps = steps::timeline(change, Some(forecast));
        steps.retain(|step| step.phase == Phase::Due);
        let Some(own) = steps.iter().position(|step| step.cells.contains(cell)) else {
            return html! { (forecast.ending().unwrap_or("the forecast does not reach it".into())) };
        };
        let step = &steps[own];
        html! {
            "in step " (step.number) ", "
            @if step.at > site.now { (moment(step.at, site.now)) " at the earliest" } @else { "with no wait" }
            @if let Some(verb) = steps[..=own].iter().find_map(|step| step.assumes) { ", after " b { (verb) } }
        }
    };
    match arrival {
        Arrival::Begun => {
            let visits = on_cell(&change.progress.visits, cell).map(|(_, visit)| &**visit);
            html! { @if let Some(visit) = visits.min_by_key(|visit| Phase::of(visit)) { (visit_state(visit)) " in step " (visit.step) } }
        }
        Arrival::ByRestore => html! { "not before the cell is restored" },
        Arrival::ByUnpin => html! { "not before the cell is unpinned" },
        Arrival::InItsTurn => match forecasts(change).as_deref() {
            Some(Ok(forecast)) => in_its_turn(forecast),
            Some(Err(error)) => html! { (error.message) },
            None => html! { span.muted { "working out when…" } },
        },
    }
}

/// The target's version, and each field that a change has written.
fn held(site: &Site, target: &Target) -> Markup {
    let (world, view) = (site.world, CellView::new(site.world, target));
    let usual = site.versions.unlike_its_ring(target);
    html! {
        p {
            b { @if let Some(app) = world.fleet.shown(target.app()) { (app) } @else { "Version" } } " "
            span.version.odd[usual.is_some()] { span { (site.versions.of(&target.name).map_or("none", |it| it)) } }
            @if let Some(usual) = usual { span.muted { "its ring runs " (usual) } }
        }
        @for entry in view.entries().iter().rev() {
            @let [_, value] = values(&world.config, &entry.wrote);
            p.meta {
                code { (field_name(&entry.wrote.field())) " = " (value.as_deref().unwrap_or("(absent)")) }
                " by " (change_link(&entry.change))
                @if !view.stands(entry) { " " (badge(Tone::Warning, "changed since")) }
            }
        }
    }
}

fn past(site: &Site, cell: &CellName, ended: &[Arc<Change>]) -> Markup {
    let all = ended.iter().chain(site.world.queue());
    let changes = Vec::from_iter(all.filter(|change| concerns(change, cell)).cloned());
    let mut lines = LogReport::new(site.world, &changes, Some(cell), None).events;
    lines.reverse();
    let (shown, pager) = paged(site, &lines, EVENTS_A_PAGE);
    html! {
        @if shown.is_empty() { (nothing("No change has reached it yet.")) } @else {
            ol.card.events { @for line in shown {
                li { (moment(line.event.at, site.now)) span { (change_link(&line.change)) " " b { (line.event.actor) } " " (prose(site, &line.what())) } }
            } }
        }
        (pager)
    }
}
