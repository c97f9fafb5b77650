//! What a command that asks for a change says that it has asked for.

use jiff::Timestamp;

use super::apps::{Selection, cells_of};
use super::holds::{BanReport, FreezeReport, PinReport};
use super::words::clean;
use crate::rollout::expand::counts;
use crate::rollout::query::previewed::Preview;
use crate::rollout::review;
use crate::rollout::stops::freezes;
use crate::state::{Action, Update, World};
use crate::words::{count, names};

/// What its summary leaves out: where a queued change will go, and on what terms.
pub fn terms(world: &World, preview: &Preview) -> Vec<String> {
    let intent = &preview.change.intent;
    let targets = preview.work.iter().map(|edit| &edit.task.target);
    let cells = cells_of(targets.filter(|target| !target.is_stand_in).map(|target| &target.name));
    let mut lines = Vec::new();
    match &intent.action {
        Action::Update(update) => {
            lines.extend(reach(world, preview, update, cells.len()));
            lines.extend(counts::passed_by(&preview.skipped));
        }
        Action::Revert(_) if !cells.is_empty() => {
            lines.push(format!("it takes that back on {}", names(&cells)));
        }
        Action::AddCell { from, .. } => lines.push(format!("it copies {from} when its turn comes")),
        Action::RemoveCell { .. } => lines.push("no stage runs, so nothing is torn down".into()),
        _ => {}
    }
    lines.extend(review::privileges(intent));
    lines.extend(intent.after.iter().map(|other| format!("it comes after {}", other.short())));
    lines.iter().map(|line| clean(line)).collect()
}

fn reach(world: &World, preview: &Preview, update: &Update, cells: usize) -> Option<String> {
    let reach = preview.change.reach(&world.config).ok()?;
    let ring = |position: &usize| world.config.ring_name(*position);
    let (first, last) = (ring(reach.keys().next()?), ring(reach.keys().last()?));
    let mut line = format!("it is for {}, and starts in ring {first}", count(cells, "cell"));
    if first != last {
        line += &format!("; it goes on by itself through ring {last}");
    }
    line.extend(update.max_tier.map(|tier| format!(", up to tier {tier}")));
    if update.only {
        line += "; it ends there";
    } else if preview.work.iter().any(|edit| !edit.task.wave.within(&reach)) {
        line += "; then it waits for promotion";
    }
    Some(line)
}

/// The pins and bans that a request lifts, and what of the same sort it leaves in force.
pub fn lifts(before: &World, after: &World, action: &Action, now: Timestamp) -> Vec<String> {
    let every_app = Selection(Vec::new());
    let compare = |noun: &str, still: &str, lines: &dyn Fn(&World) -> Vec<String>| {
        let left = lines(after);
        let lifted = lines(before).into_iter().filter(|line| !left.contains(line));
        let lifted = lifted.map(|line| format!("this lifts the {noun} {line}"));
        lifted.chain(left.iter().map(|line| format!("still {still}: {line}"))).collect()
    };
    match action {
        Action::Unpin(unpin) => compare("pin of", "pinned", &|world| {
            let all = PinReport::all(world, &every_app).into_iter();
            all.filter(|pin| pin.cell == unpin.cell).map(|pin| pin.line(now)).collect()
        }),
        Action::Unban { path, .. } => compare("ban on", "banned", &|world| {
            let all = BanReport::all(world, &every_app).into_iter();
            all.filter(|ban| ban.path == *path).map(|ban| ban.line(now)).collect()
        }),
        Action::Unfreeze { .. } => freezes::in_force(after, None, now)
            .map(|(_, freeze)| FreezeReport::new(&after.fleet, freeze).line(now))
            .map(|line| format!("still frozen: {line}"))
            .collect(),
        _ => Vec::new(),
    }
}
