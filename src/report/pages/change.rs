//! One change: its timeline, each cell's stages, its edits and its events.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{
    Tone, badge, cell_link, change_link, command, doing, filters, heading, hints, moment, nothing,
    outside_link, paged, prose, slow, state, text_filter,
};
use super::query::{change_url, log_url};
use super::site::{Site, Slow};
use super::{log, timeline};
use crate::fleet::TargetId;
use crate::report::change::{ChangeReport, FailureReport};
use crate::report::edits::EditsReport;
use crate::report::forecast::ForecastReport;
use crate::report::steps::{self, Phase};
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Change, Visit, VisitState};
use crate::words::{count, names};

const CELLS_A_PAGE: usize = 25;
const MOST_OUTPUTS: usize = 3;
const MOST_EDITS: usize = 30;
const LIVE_BYTES: u64 = 2000;

pub fn render(
    site: &Site,
    (change, report): (&Change, &ChangeReport),
    forecast: Slow<ForecastReport>,
    edits: Slow<EditsReport>,
) -> String {
    let is_under_way = change.end_state().is_none();
    let steps = steps::timeline(change, forecast.and_then(|it| it.as_ref().ok()));
    let mut visits =
        Vec::from_iter(change.progress.visits.iter().map(|(target, visit)| (target, &**visit)));
    visits.retain(|(target, _)| site.world.fleet.get(target).is_none_or(|it| !it.is_stand_in));
    let busy = BTreeSet::from_iter(
        site.jobs().iter().filter(|job| !job.has_passed).map(|job| &job.target),
    );
    visits.sort_by_key(|(target, visit)| {
        (Phase::of(visit), Reverse(visit.step), !busy.contains(target))
    });
    let content = html! {
        div.head { div {
            h1 { (report.summary) }
            p.meta {
                (state(report)) " " span.id { (report.id) } " · " (report.kind) " · " (report.priority) " priority · by " (report.author)
                @if let Some(url) = &report.url { " · " (outside_link(url, "review")) }
            }
        } }
        @if let Some(message) = &report.message { p.why { "“" (message) "”" } }
        @if let Some(id) = &report.reverts { p.why { "It takes back " (change_link(id)) "." } }
        @for id in &report.reverted_by { p.why { "Its revert is " (change_link(id)) "." } }
        @if is_under_way { section #now.card.padded aria-label="Now" { (now(site, change, report)) } }
        @if !steps.is_empty() || is_under_way {
            section #timeline {
                h2 { "Timeline" }
                (timeline::render(site, &report.rings, &steps))
                @if is_under_way { (slow(site, forecast, |forecast| html! {
                    p.hint {
                        @if !forecast.steps.is_empty() { "Dashed steps are a forecast: the earliest times, if every stage and check passes at once. " }
                        @if let Some(ending) = forecast.ending() { "Forecast: " (ending) "." }
                    }
                })) }
                @if let Some(passed_by) = &report.passed_by { p.hint { "It passes some cells by (" (passed_by) ")." } }
            }
        }
        (live(site, change, &visits))
        @if !visits.is_empty() { section #list { (cells(site, change, &visits)) } }
        div.columns.even {
            section #diff { h2 { "Diff" } (slow(site, edits, |edits| diff(report, edits))) }
            section #events {
                h2 { "Events" }
                ol.card.events { @for event in report.events.iter().rev() {
                    li { (moment(event.at, site.now)) span { b { (event.actor) } " " (prose(site, &event.what())) } }
                } }
            }
        }
    };
    page(site, Section::Changes, &format!("{} {}", report.short(), report.summary), content)
}

fn now(site: &Site, change: &Change, report: &ChangeReport) -> Markup {
    let wait = report.waiting.as_ref().filter(|waiting| waiting.is_shown);
    let advice = site.advice.get(&report.id);
    let other = wait
        .and_then(|it| it.command.as_ref())
        .map(ToString::to_string)
        .filter(|it| Some(it) != advice);
    html! {
        @if report.failures.is_empty() { (doing(site, report)) }
        @for failed in report.failures.iter().take(MOST_OUTPUTS) { (failure(site, change, failed)) }
        @if report.failures.len() > MOST_OUTPUTS { p { "and " (report.failures.len() - MOST_OUTPUTS) " more, below" } }
        (hints(site, report.waiting.iter().flat_map(|waiting| &waiting.hints)))
        @if let Some(advice) = advice { (command(advice)) }
        @if let Some(other) = other.filter(|line| !line.starts_with("ringctl show")) {
            p.hint { "If it must not wait:" } (command(&other))
        }
    }
}

fn failure(site: &Site, change: &Change, failure: &FailureReport) -> Markup {
    let target = failure.target.id();
    let stages =
        change.visit(&target).map(|visit| steps::stages(site.world, &[], change, (&target, visit)));
    let failed = stages
        .into_iter()
        .flatten()
        .find(|(job, phase)| *phase == Phase::Failed && (site.log)(job, 0).is_some());
    html! {
        p.why {
            strong { (failure.target.id()) " failed " (failure.what) } ": " (prose(site, &failure.message))
            @if let Some((job, _)) = failed { " · " a href=(log_url(&job)) { "log" } }
            @if let Some(url) = failure.log.as_ref().filter(|log| log.starts_with("http")) { " " (outside_link(url, "pipeline")) }
        }
        @if !failure.output.is_empty() { pre.log tabindex="0" { (failure.output) } }
    }
}

/// The ends of the logs of the stages that are running.
fn live(site: &Site, change: &Change, visits: &[(&TargetId, &Visit)]) -> Markup {
    let started = visits.iter().filter(|(_, visit)| visit.state == VisitState::Started);
    let jobs = started.flat_map(|visit| steps::stages(site.world, site.jobs(), change, *visit));
    let running = jobs.filter(|(_, phase)| *phase == Phase::Running);
    let logs = running.filter_map(|(job, _)| Some(((site.log)(&job, LIVE_BYTES)?, job)));
    let logs = Vec::from_iter(logs.take(MOST_OUTPUTS));
    html! {
        @if !logs.is_empty() {
            section #live { h2 { "Live" } div.outputs { @for (end, job) in &logs {
                div {
                    a href=(log_url(job)) { (work_name(job)) " on " (job.target) }
                    pre.log.short data-follow tabindex="0" { (log::plain(&end.text)) }
                }
            } } }
        }
    }
}

fn work_name(job: &Job) -> &str {
    if let Work::Stage(name) = &job.work { name } else { "checks" }
}

fn cells(site: &Site, change: &Change, visits: &[(&TargetId, &Visit)]) -> Markup {
    let fitting =
        Vec::from_iter(visits.iter().filter(|(target, _)| site.query.is_in("cell", target)));
    let (shown, pager) = paged(site, &fitting, CELLS_A_PAGE);
    html! {
        div.head {
            (heading("Cells reached", visits.len()))
            @if visits.len() > CELLS_A_PAGE || !site.query.is_empty() {
                (filters(site, &format!("{}#list", change_url(&change.id)), text_filter(site, "cell", "Cell")))
            }
        }
        @if shown.is_empty() { (nothing("It has reached no cell of such a name.")) } @else {
            div.card { table.list {
                thead { tr { th { "Cell" } th { "Ring" } th { "Step" } th { "State" } th.grow { "Stages" } } }
                tbody { @for (target, visit) in shown {
                    tr id={ "cell-" (target) } {
                        th scope="row" { (cell_link(&target.cell)) @if let Some(app) = site.world.fleet.shown(&target.app) { " " span.muted { (app) } } }
                        td { (visit.ring) }
                        td data-label="step" { (visit.step) }
                        td { (visit_state(visit)) }
                        td.grow { ol.stages { @for (job, phase) in steps::stages(site.world, site.jobs(), change, (target, visit)) {
                            @let (tone, word) = Tone::of(phase);
                            li.badge.(tone.class()) {
                                @if (site.log)(&job, 0).is_some() { a href=(log_url(&job)) { (work_name(&job)) } } @else { (work_name(&job)) }
                                span.unseen { " " (word) }
                            }
                        } } }
                    }
                } }
            } }
        }
        (pager)
    }
}

pub fn visit_state(visit: &Visit) -> Markup {
    let (tone, word) = match visit.state {
        VisitState::Had => (Tone::Good, "has it"),
        VisitState::Superseded => (Tone::Quiet, "superseded"),
        VisitState::Reverted => (Tone::Warning, "reverted"),
        VisitState::Started => (Tone::Active, "under way"),
        _ => Tone::of(Phase::of(visit)),
    };
    badge(tone, word)
}

fn diff(change: &ChangeReport, report: &EditsReport) -> Markup {
    let sign = |line: &str| match line.as_bytes() {
        [b'd', ..] => "file",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        _ => "same",
    };
    let is_header = |line: &str| {
        ["--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null"].iter().any(|it| line.starts_with(it))
    };
    html! {
        @if report.edits.is_empty() && report.files == 0 { (nothing("It edits no field.")) }
        @for edit in report.edits.iter().take(MOST_EDITS) {
            div.card.edit {
                p { code { (edit.field) } span.muted {
                    @if edit.cells.len() > 3 { (count(edit.cells.len(), "cell")) } @else { (names(&Vec::from_iter(&edit.cells))) }
                } }
                pre.diff {
                    @if let Some(before) = &edit.before { span.removed { "- " (before) } }
                    @if let Some(after) = &edit.after { span.added { "+ " (after) } }
                }
            }
        }
        @if report.edits.len() > MOST_EDITS { p.hint { "and " (count(report.edits.len() - MOST_EDITS, "more edit")) } }
        @if report.files > 0 {
            details #files {
                summary { (count(report.files, "file")) " yet to be written" }
                pre.card.diff { @for line in report.diff.lines().filter(|line| !is_header(line)) { span.(sign(line)) { (line) } } }
                p.hint { "Every file, as a patch:" }
                (command(&format!("ringctl preview {} --diff", change.short())))
            }
        }
    }
}
