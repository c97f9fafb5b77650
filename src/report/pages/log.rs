//! The log of one stage on one cell.

use maud::html;

use super::layout::{Section, page};
use super::parts::{Tone, badge, cell_link, change_link, nothing};
use super::site::Site;
use crate::error::{Error, Result};
use crate::fleet::TargetId;
use crate::report::steps::{self, Phase};
use crate::rollout::plan::job::{Job, Work};
use crate::state::{Change, Turn};

const SHOWN_BYTES: u64 = 128 << 10;

/// The stage that `cell`, `app`, `stage` and `attempt` name. It is found among the change's own, so
/// nothing that a reader types is ever part of a path.
pub fn meant(site: &Site, change: &Change) -> Result<(Job, Phase)> {
    let get = |key| site.query.get(key).unwrap_or_default();
    let app = site.query.get("app").map(Into::into).unwrap_or_default();
    let target = TargetId::new(&app, &get("cell").into());
    let short = change.id.short();
    let visit = change
        .visit(&target)
        .ok_or_else(|| Error::usage(format!("{short} has not reached `{target}`")))?;
    let mut stages = steps::stages(site.world, site.jobs(), change, (&target, visit)).into_iter();
    let (job, phase) = (stages.find(|(job, _)| job.work == Work::Stage(get("stage").into())))
        .ok_or_else(|| {
            Error::usage(format!("{short} runs no stage `{}` on {target}", get("stage")))
        })?;
    Ok(match get("attempt").parse::<u32>() {
        Ok(attempt) if (1..=visit.retries).contains(&attempt) => {
            (Job { turn: Turn { retries: attempt - 1, ..job.turn }, ..job }, Phase::Failed)
        }
        _ => (job, phase),
    })
}

pub fn render(site: &Site, change: &Change, job: &Job, phase: Phase) -> String {
    let title = format!("{} on {}", site.query.get("stage").unwrap_or_default(), job.target);
    let attempts = change.visit(&job.target).map_or(0, |visit| visit.retries) + 1;
    let (tone, word) = if job.turn.retries + 1 < attempts {
        (Tone::Quiet, "tried again since")
    } else {
        Tone::of(phase)
    };
    let content = html! {
        div.head { div {
            h1 { (title) }
            p.meta {
                (badge(tone, word)) " change " (change_link(&change.id)) " · cell " (cell_link(&job.target.cell))
                @if attempts > 1 {
                    " · attempt "
                    @for attempt in 1..=attempts {
                        @if attempt == job.turn.retries + 1 { b { (attempt) } } @else { a href=(site.query.with("attempt", &attempt.to_string())) { (attempt) } } " "
                    }
                }
            }
        } }
        @match (site.log)(job, SHOWN_BYTES) {
            None => (nothing("This log is not here: the stage has not started, or its engine ran in another clone.")),
            Some(end) => {
                pre #log.log.tall data-follow tabindex="0" { (plain(&end.text)) }
                p.hint { @if !end.is_whole { "This is the end of it. " } a href=(site.query.with("raw", "1")) { "The whole log, as text" } }
            }
        }
    };
    page(site, Section::Changes, &title, content)
}

/// Without colours, or anything else that steers a terminal.
pub fn plain(output: &str) -> String {
    let text = console::strip_ansi_codes(output).replace("\r\n", "\n").replace('\r', "\n");
    text.replace(|sign: char| sign.is_control() && !matches!(sign, '\n' | '\t'), "")
}
