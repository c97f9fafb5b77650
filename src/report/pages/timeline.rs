//! A change's steps as a staircase: a row for each ring, and time from left to right.

use maud::{Markup, html};

use super::parts::{Tone, moment, ring_progress};
use super::site::Site;
use crate::report::change::RingReport;
use crate::report::steps::{Phase, TimelineStep};
use crate::words::count;

/// With more steps than this, neighbours that are alike share a box.
const MOST_BOXES: usize = 8;

pub fn render(site: &Site, rings: &[RingReport], steps: &[TimelineStep]) -> Markup {
    let boxes = Vec::from_iter(steps.chunk_by(|a, b| {
        steps.len() > MOST_BOXES && a.ring == b.ring && a.phase == b.phase && b.assumes.is_none()
    }));
    let first_to_come = boxes.iter().position(|alike| alike[0].phase == Phase::Due);
    html! {
        div.card.scroll tabindex="0" role="group" aria-label="Steps by ring" { table.timeline { tbody {
            @for ring in rings {
                tr {
                    th scope="row" { span.ring { (ring.ring) } (ring_progress(ring)) }
                    @for (position, alike) in boxes.iter().enumerate() {
                        td.now[Some(position) == first_to_come] { @if alike[0].ring == ring.ring { (step(site, alike)) } }
                    }
                }
            }
        } } }
    }
}

fn step(site: &Site, alike: &[TimelineStep]) -> Markup {
    let (first, last) = (&alike[0], &alike[alike.len() - 1]);
    let (tone, word) = Tone::of(first.phase);
    let cells = alike.iter().map(|step| step.cells.len()).sum();
    html! {
        div.step.(tone.class()) {
            strong.sign {
                @if alike.len() > 1 { "Steps " (first.number) "–" (last.number) } @else { "Step " (first.number) }
            }
            span {
                @match (cells, first.cells.first()) { (1, Some(cell)) => (cell), (0, _) => "", _ => (count(cells, "cell")) }
            }
            small {
                @if first.phase != Phase::Due { (word) " · " (moment(first.at, site.now)) }
                @else if let Some(verb) = first.assumes { "after " b { (verb) } }
                @else if first.at > site.now { (moment(first.at, site.now)) }
                @else { "next" }
                @if alike.len() > 1 && last.at > site.now { ", last " (moment(last.at, site.now)) }
            }
        }
    }
}
