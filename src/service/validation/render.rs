//! Runs main's `render` for each target that a change concerns, before it and after.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::{Side, mask};
use crate::error::{Error, Result};
use crate::fleet::{TargetId, secrets};
use crate::git::checkout::Checkout;
use crate::parallel::on_every_core;
use crate::rollout::edit::file_edit::FileEdit;
use crate::rollout::query::previewed::Preview;
use crate::rollout::query::rendered;
use crate::rollout::query::rendered::{Difference, Output, Rendered};
use crate::service::Session;
use crate::state::World;
use crate::validate;
use crate::validate::quoted;
use crate::words::names;

/// `files` is all that the change writes. Stops are never held up by a render.
pub fn add_to(
    preview: &mut Preview,
    session: &Session,
    files: &[FileEdit],
    checkout: &dyn Fn(Side) -> Result<Checkout>,
) -> Result<()> {
    let config = &session.world().config;
    let is_wanted = config.renders().next().is_some() && !preview.change.action().is_stop();
    if !is_wanted || files.is_empty() || !preview.errors.is_empty() {
        return Ok(());
    }
    let worlds = [world(session, files, Side::Before)?, world(session, files, Side::After)?];
    let paths: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
    let mut targets = rendered::concerned(&worlds[0].fleet, &paths);
    targets.extend(rendered::concerned(&worlds[1].fleet, &paths));
    // A `--file` that no pattern owns is known only by whom it was edited for.
    let edited =
        preview.work.iter().filter(|edit| edit.changes_files() && !edit.task.target.is_stand_in);
    targets.extend(edited.map(|edit| edit.task.target.name.clone()));
    let ring = |target: &TargetId| {
        Some(worlds.iter().rev().find_map(|world| world.fleet.get(target))?.ring)
    };
    let mut targets: Vec<_> = (targets.into_iter())
        .filter(|target| !config.render(&target.app).is_empty())
        .filter_map(|target| Some((ring(&target)?, target)))
        .collect();
    targets.sort();
    if targets.is_empty() {
        return Ok(());
    }

    let mut mask = mask(session, files)?;
    // Charts encode what they put into Secrets, and sometimes into other objects.
    for file in files {
        let versions = file.before.iter().chain(&file.after);
        let own = versions.flat_map(|bytes| secrets::in_file(config, &file.path, bytes));
        mask.extend(own.flat_map(|secret| [STANDARD.encode(&secret), secret]));
    }
    let checkouts = [checkout(Side::Before)?, checkout(Side::After)?];
    let folders = checkouts.each_ref().map(Checkout::path);
    preview.rendered = on_every_core(&targets, |(ring, target)| {
        let [before, after] =
            [0, 1].map(|side| match rendered::invocation(&worlds[side], target) {
                Some(Ok(call)) => validate::render(config, &call, folders[side]),
                Some(Err(error)) => Output::NotRun(error),
                None => Output::Absent,
            });
        let difference = rendered::compare(&before, &after, &mask);
        Rendered { target: target.clone(), ring: *ring, difference }
    });
    report_failures(preview);
    Ok(())
}

/// Main with one side of the files, and still with main's config.
fn world(session: &Session, files: &[FileEdit], side: Side) -> Result<World> {
    let main = session.world();
    let mut overlay = main.fleet.files.clone();
    files.iter().for_each(|file| overlay.write(&file.path, side.of(file).clone()));
    World::load(main.config.clone(), Arc::new(overlay))
}

/// One error for all that break, and one warning for all that are unknown, each with the words of
/// its first. A broken base would otherwise say the same thing for every cell.
fn report_failures(preview: &mut Preview) {
    let mut groups = BTreeMap::<bool, (Vec<&TargetId>, &str)>::new();
    for rendered in &preview.rendered {
        if let Difference::Broken(said) | Difference::Unknown(said) = &rendered.difference {
            let is_broken = matches!(rendered.difference, Difference::Broken(_));
            groups.entry(is_broken).or_insert((Vec::new(), said)).0.push(&rendered.target);
        }
    }
    for (is_broken, (targets, said)) in groups {
        let (ending, output) = said.split_once('\n').unwrap_or((said, ""));
        let (targets, why) = (names(&targets), format!("{ending}{}", quoted(output)));
        if is_broken {
            let error =
                Error::refused(format!("with this change, {targets} cannot be rendered: {why}"));
            preview.errors.push(error.hint("mend what the render complains of"));
        } else {
            let warning = Error::refused(format!("not rendered: {targets}: {why}"));
            preview.warnings.push(
                warning.hint("`render` runs in a checkout of main; [app.NAME] can have its own"),
            );
        }
    }
}
