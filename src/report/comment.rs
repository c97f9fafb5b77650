//! The one comment on an MR: what the change is, where it stands, and the details, folded.

use jiff::Timestamp;

use super::change::{ChangeReport, ChangeState, EventReport, RingReport};
use super::markdown;
use super::preview::{PreviewReport, rendered};
use super::words::instant;
use crate::config::Config;
use crate::digest::digest;
use crate::forge::markdown::{code, fence, plain};
use crate::rollout::query::advice::Advice;
use crate::rollout::review::{Answer, Effect, TAKEN_AS_A_PAUSE};
use crate::state::{ChangeId, EventKind, World};

const STATUS: &str = "\n<!-- ringctl:status -->\n";
const DETAILS: &str = "\n<!-- ringctl:details -->\n";
const FORECAST: &str = "\n<!-- ringctl:forecast -->\n";
const BEFORE_THE_MERGE: &str = "Approval covers every ring: promotion needs no second review. \
    The engine merges this at its turn; do not merge it by hand.";
/// In bytes. Together they stay under GitHub's 65,536 characters, the lowest limit of any forge.
const SUMMARY_ROOM: usize = 8_000;
const STATUS_ROOM: usize = 14_000;
const RINGS_ROOM: usize = 16_000;
/// For the diff of the files and that of the renders together.
const DIFF_ROOM: usize = 18_000;
const RENDERED_ROOM: usize = 12_000;
const FORECAST_ROOM: usize = 5_000;
const ANSWERS_ROOM: usize = 10_000;
const EVENTS_SHOWN: usize = 12;
const ANSWERS_SHOWN: usize = 12;

/// Its parts are rewritten one by one, so a preview job and the engine can share it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub summary: String,
    pub status: String,
    pub details: String,
}

/// The first line of the comment. Each environment has its own.
pub fn marker(config: &Config) -> String {
    format!("<!-- ringctl:{} -->", &digest(config.state_dir())[..8])
}

impl Body {
    /// Users' text in the first two parts never starts a line, so it cannot pose as a divider.
    pub fn parse(text: &str) -> Self {
        let text = format!("{}\n", text.replace('\r', ""));
        let after_marker = text.find('\n').map_or("", |end| &text[end..]);
        let (summary, rest) = after_marker.split_once(STATUS).unwrap_or_default();
        let (status, details) = rest.split_once(DETAILS).unwrap_or_default();
        Self {
            summary: summary.trim().into(),
            status: status.trim().into(),
            details: details.trim().into(),
        }
    }

    pub fn text(&self, marker: &str) -> String {
        let Self { summary, status, details } = self;
        format!("{marker}\n{summary}\n{STATUS}\n{status}\n{DETAILS}\n{details}")
            .trim_end()
            .to_owned()
    }

    /// Without what was true only before the merge.
    pub fn merged(self) -> Self {
        let details = self.details.rsplit_once(FORECAST).map_or(&*self.details, |(kept, _)| kept);
        let summary = self.summary.trim_end_matches(BEFORE_THE_MERGE);
        Self { summary: summary.trim().into(), details: details.trim().into(), status: self.status }
    }

    /// Leaves the status empty.
    pub fn preview(report: &PreviewReport, diff: &str, is_stop: bool, now: Timestamp) -> Self {
        let mut summary = cut(&markdown::summary(report), SUMMARY_ROOM);
        if report.valid && !is_stop {
            summary += &format!("\n{BEFORE_THE_MERGE}\n");
        }
        let rings = markdown::rings(report);
        let mut details = match rings.len() {
            ..=RINGS_ROOM => fold("Edits by ring", &rings),
            _ => {
                "The edits differ too much to list here: run `ringctl preview` for them.\n\n".into()
            }
        };
        let rendered = rendered::markdown(&report.rendered, RENDERED_ROOM);
        details += &fold("What would be deployed", &rendered);
        // A file that does not parse cannot have its secrets masked.
        if report.valid && !diff.is_empty() {
            details += &fold("Diff", &fenced_diff(diff, DIFF_ROOM - rendered.len()));
        }
        if let Some(forecast) =
            report.forecast.as_ref().filter(|forecast| !forecast.steps.is_empty())
        {
            details += FORECAST;
            details += &cut(&markdown::forecast(forecast, now), FORECAST_ROOM);
        }
        Self {
            summary: summary.trim().into(),
            status: String::new(),
            details: details.trim().into(),
        }
    }
}

/// For an MR that has no preview.
pub fn heading(title: &str) -> String {
    format!("### {}", code(&short(title)))
}

/// What has come of the latest commands on an open MR.
pub fn answers(answers: &[Answer]) -> String {
    let line = |Answer { by, command, effect }: &Answer| {
        let effect = match effect {
            Effect::Obeyed => "**Obeyed.**".to_owned(),
            Effect::TakenAsAPause => format!("**Paused:** {TAKEN_AS_A_PAUSE}."),
            Effect::AtTheMerge(does) => {
                format!("**Takes effect when this is merged:** {}.", plain(&short(does)))
            }
            Effect::AtTheApproval => "**Takes effect when this is approved.**".to_owned(),
            Effect::Declined(why) => format!("**Declined:** {}.", plain(&short(why))),
        };
        format!("- {} wrote {}. {effect}\n", plain(&short(by)), code(&short(command)))
    };
    let latest = &answers[answers.len().saturating_sub(ANSWERS_SHOWN)..];
    cut(&latest.iter().map(line).collect::<String>(), ANSWERS_ROOM)
}

/// Why an open MR is not merged yet. `why` goes on from "it".
pub fn hold(why: &str) -> String {
    format!("**Not merged yet:** it {}.", plain(&short(why)))
}

/// Why an MR that may merge has not had its turn.
pub fn queued(detail: &str) -> String {
    format!("**Ready, and waiting for its turn:** {}.", plain(&short(detail)))
}

/// A merged change. It has no relative times, so it reads the same until something happens.
pub fn progress(world: &World, change: &ChangeReport, advice: Option<&Advice>) -> String {
    let why = change.waiting.as_ref().map(|waiting| &waiting.detail).or(change.passed_by.as_ref());
    let why = why.map_or(String::new(), |why| format!(": {}", plain(&short(why))));
    let mut text = format!("**{}** is **{}**{why}.\n", code(change.short()), change.state);
    text.extend(
        change.cautions().map(|words| format!("\n**Untested:** {}.\n", plain(&short(words)))),
    );
    text.extend(change.reverts.iter().map(|id| format!("\nIt takes back {}.\n", link(world, id))));
    let reverts = change.reverted_by.iter().take(ANSWERS_SHOWN);
    text.extend(reverts.filter_map(|id| world.change(id).ok()).map(|revert| {
        let what = crate::rollout::summary::of(&world.config, revert.action());
        format!("\nIts revert is {}: {}.\n", link(world, &revert.id), code(&short(&what)))
    }));
    text += &diagram(change);
    if let Some(Advice::Steer(id, steer)) = advice
        && **id == change.id
        && !steer.stops()
    {
        text += &format!("\nTo go on, comment `ringctl {}`.\n", steer.word());
    }
    text += "\n| When | Who | What |\n|---|---|---|\n";
    for event in latest(&change.events) {
        let reason = event.reason.as_ref().filter(|_| event.action != EventKind::Opened);
        let reason = reason.map_or(String::new(), |reason| format!(": {}", plain(&short(reason))));
        text += &format!(
            "| {} | {} | {}{reason} |\n",
            instant(event.at),
            plain(&short(&event.actor)),
            event.action
        );
    }
    cut(&text, STATUS_ROOM).trim().to_owned()
}

/// A change's id, as a link to its MR if it has one.
pub fn link(world: &World, id: &ChangeId) -> String {
    let review = world.change(id).ok().and_then(|change| change.progress.review.clone());
    let url = review.and_then(|review| url::Url::parse(&review.url).ok());
    match url.filter(|url| matches!(url.scheme(), "http" | "https")) {
        Some(url) => format!("[{}](<{url}>)", code(id.short())),
        None => code(id.short()),
    }
}

/// The last events, and the last answers to commands, which a run of steps must not push out.
fn latest(events: &[EventReport]) -> Vec<&EventReport> {
    use EventKind::{Declined, Pause, Promote, Resume, Retry};
    let (mut shown, mut answers) = (Vec::new(), 0);
    for (age, event) in events.iter().rev().enumerate() {
        let is_answer = matches!(event.action, Promote | Pause | Resume | Retry | Declined);
        answers += usize::from(is_answer);
        if age < EVENTS_SHOWN || is_answer && answers <= ANSWERS_SHOWN {
            shown.push(event);
        }
    }
    shown.reverse();
    shown
}

/// The rings in a row, as Mermaid, which all three forges draw.
fn diagram(change: &ChangeReport) -> String {
    const MOST_RINGS: usize = 20;
    let rings: Vec<_> =
        change.rings.iter().filter(|ring| ring.total > 0).take(MOST_RINGS).collect();
    let current =
        rings.iter().position(|ring| ring.applied < ring.total && ring.max_tier.is_some());
    let node = |(position, ring): (usize, &&RingReport)| {
        let class = match change.state {
            _ if ring.applied == ring.total => "passed",
            ChangeState::Failed if current == Some(position) => "failed",
            ChangeState::Running | ChangeState::Waiting | ChangeState::Paused
                if current == Some(position) =>
            {
                "current"
            }
            _ => "ahead",
        };
        let letter = |c: char| {
            if c.is_alphanumeric() || " -.".contains(c) {
                c.to_string()
            } else {
                format!("#{};", u32::from(c))
            }
        };
        let name: String = ring.ring.chars().take(24).map(letter).collect();
        format!("r{position}[\"ring {name}: {}/{}\"]:::{class}", ring.applied, ring.total)
    };
    if rings.is_empty() {
        return String::new();
    }
    let row = rings.iter().enumerate().map(node).collect::<Vec<_>>().join(" --> ");
    let colours =
        [("passed", "1a7f37"), ("current", "0969da"), ("failed", "cf222e"), ("ahead", "6e7781")];
    let classes =
        colours.map(|(class, fill)| format!("  classDef {class} fill:#{fill},color:#fff\n"));
    format!("\n{}", fence("mermaid", &format!("flowchart LR\n  {row}\n{}", classes.concat())))
}

fn fenced_diff(diff: &str, most: usize) -> String {
    // The fence grows with the longest run of backticks, and that counts too.
    let mut room = most;
    loop {
        let shown = whole_lines(diff, room);
        let block = fence("diff", shown);
        if block.len() <= most + 16 {
            let rest = if shown.len() < diff.len() {
                "\n`ringctl preview --diff` prints the rest.\n"
            } else {
                ""
            };
            return block + rest;
        }
        room /= 2;
    }
}

fn fold(title: &str, text: &str) -> String {
    if text.is_empty() {
        return String::new();
    }
    format!("<details><summary>{title}</summary>\n\n{}\n\n</details>\n\n", text.trim())
}

fn short(text: &str) -> String {
    text.chars().take(300).collect()
}

fn whole_lines(text: &str, room: usize) -> &str {
    if text.len() <= room {
        return text;
    }
    let text = &text[..text.floor_char_boundary(room)];
    text.rfind('\n').map_or("", |end| &text[..=end])
}

/// For text that has no code block after its first lines.
fn cut(text: &str, room: usize) -> String {
    let shown = whole_lines(text, room);
    format!("{shown}{}", if shown.len() < text.len() { "\n…\n" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_reads_back_as_its_parts_whatever_the_details_hold() {
        for (status, details) in
            [("", ""), ("b", ""), ("", "c"), ("b\n\nb", &*format!("c{STATUS}c{DETAILS}c"))]
        {
            let body = Body { summary: "a".into(), status: status.into(), details: details.into() };
            assert_eq!(Body::parse(&body.text("<!-- m -->").replace('\n', "\r\n")), body);
        }
    }

    #[test]
    fn a_diff_of_any_shape_fits_and_is_closed() {
        for line in ["+é\n".to_owned(), format!("+{}\n", "`".repeat(9000)), "x".repeat(50_000)] {
            let block = fenced_diff(&line.repeat(200_000 / line.len()), DIFF_ROOM);
            assert!(block.len() < DIFF_ROOM + 100);
            assert!(block.ends_with("```\n\n`ringctl preview --diff` prints the rest.\n"));
        }
    }
}
