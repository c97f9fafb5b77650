//! `ringctl update`

use serde_json::json;

use super::author::Queueing;
use super::scoped_edits::ScopedEdits;
use super::{Global, ask};
use crate::config::{RingName, Tier};
use crate::document::{Path, Place};
use crate::error::{Error, Result};
use crate::fleet::FileRef;
use crate::report::apps::Selection;
use crate::report::field::FieldReport;
use crate::report::terminal;
use crate::report::words::clean;
use crate::rollout::cell::parts;
use crate::rollout::decide::copy::TypedEdit;
use crate::rollout::decide::{app_choice, copy, from_commit};
use crate::service::review::amend::Amending;
use crate::state::{Action, Field, Part, Update, World};

#[derive(clap::Args)]
pub struct Args {
    /// The app that it is for, where several fit; repeat it to release several as one
    #[arg(long = "app", value_name = "APP")]
    apps: Vec<String>,
    /// The ring where it starts; with --cell, --for or --from-commit it may be left out
    #[arg(long)]
    ring: Option<String>,
    /// Go on by itself up to this ring, or `all`
    #[arg(long, value_name = "RING")]
    through: Option<String>,
    /// End at its reach, instead of waiting to be promoted
    #[arg(long)]
    only: bool,
    /// Reach no cell of a higher tier until promoted [default: 100]
    #[arg(long, value_name = "0-100")]
    max_tier: Option<Tier>,
    /// Only this cell, even in quarantine; may be repeated
    #[arg(long = "cell", value_name = "CELL")]
    cells: Vec<String>,
    /// Only cells with this tag
    #[arg(long)]
    tag: Option<String>,
    /// Only cells whose model holds this; may be repeated
    #[arg(long = "where", value_name = "PATH=VALUE", value_parser = condition)]
    having: Vec<(Path, String)>,
    /// Only cells that are now at this value
    #[arg(long, value_name = "OLD", allow_negative_numbers = true)]
    from: Option<String>,
    /// Roll out what this commit did, all that this branch adds to main, or the range A..B
    #[arg(long, value_name = "REV", conflicts_with_all = ["apps", "from", "copy_from", "Words", "ScopeWords"])]
    from_commit: Option<String>,
    /// The source of --copy and --copy-file [default: the ring before --ring]
    #[arg(long, value_name = "RING|CELL")]
    copy_from: Option<String>,
    /// Write a shared file although this reader is in quarantine or left out; may be repeated
    #[arg(long, value_name = "CELL")]
    include: Vec<String>,
    /// Put this in place of what an open MR asks for, which voids its approvals
    #[arg(long, value_name = "ID", conflicts_with_all = ["key", "break_glass"])]
    amend: Option<String>,
    #[command(flatten)]
    queueing: Queueing,
    #[command(flatten)]
    scoped: ScopedEdits,
}

/// The path may have `=` in a selector, so it ends at the first one that leaves a whole path.
fn condition(typed: &str) -> Result<(Path, String), String> {
    let mut splits = typed.match_indices('=').map(|(at, _)| (&typed[..at], &typed[at + 1..]));
    let found = splits.find_map(|(path, value)| Some((path.parse().ok()?, value.to_owned())));
    found.ok_or_else(|| "write it like region=eu-west-1".into())
}

pub fn run(global: &Global, mut args: Args) -> Result<()> {
    let mut session = global.session()?;
    let amending = args.amend.as_ref().map(|id| Amending::of(&mut session, id)).transpose()?;
    let world = session.world();
    world.fleet.require_a_cell()?;
    let update = match args.from_commit.clone() {
        Some(revision) => {
            let is_parked =
                |path: &str| from_commit::path_on_main(world, path).is_ok_and(|item| item != path);
            let revision =
                session.main.revision(&session.repo, session.tip(), &revision, is_parked)?;
            let parts = from_commit::parts(world, &revision.files)?;
            if parts.is_empty() {
                terminal::note(&format!(
                    "nothing to do for {}: main holds it already",
                    clean(&revision.title)
                ));
                return global.print(&json!({ "id": null, "url": null }), String::new);
            }
            args.queueing.asking.message.get_or_insert(revision.title);
            let ring = start(global, world, &args, parts.iter())?;
            let mut apps: Vec<_> = parts.iter().flat_map(|part| part.app.clone()).collect();
            if !world.fleet.has_apps() && apps.iter().all(|app| app.is_default()) {
                apps.clear();
            }
            let mut update = Update { apps, ..with_filters(&args, Update::new(ring, parts))? };
            app_choice::settle(world, &mut update)?;
            update
        }
        None => typed(global, world, &mut args)?,
    };
    match amending {
        Some(amending) => {
            args.queueing.amend(global, &mut session, Action::Update(update), &amending)
        }
        None => args.queueing.author(global, &mut session, Action::Update(update)),
    }
}

/// The update that the edits on the command line ask for.
fn typed(global: &Global, world: &World, args: &mut Args) -> Result<Update> {
    if args.copy_from.is_some() && !args.scoped.copies() {
        return Err(Error::usage("--copy-from names a source, and nothing is copied")
            .hint("say what with --copy PATH or --copy-file NAME"));
    }
    let scoped = args.scoped.typed(world).unwrap_or_default();
    let ring = start(global, world, args, scoped.iter().map(|edit| &edit.part));
    if ring.is_err() && !global.asks() && !args.scoped.is_plain() {
        args.scoped.typed(world)?;
    }
    let ring = ring?;
    if global.asks() && !args.scoped.copies() {
        ask_for_the_edit(world, args)?;
    }
    let typed = args.scoped.typed(world)?;
    let mut update = with_filters(args, Update::new(ring, typed.iter().map(TypedEdit::outline)))?;
    if let Err(error) = app_choice::settle(world, &mut update) {
        let may_ask = global.asks() && update.apps.is_empty();
        let fitting = if may_ask { app_choice::fitting(world, &update) } else { Vec::new() };
        if fitting.len() < 2 {
            return Err(error);
        }
        update.apps.push(ask::app(&fitting)?);
    }
    update.parts =
        copy::resolve(world, &update, &typed, args.copy_from.as_deref())?.into_iter().collect();
    app_choice::settle(world, &mut update)?;
    Ok(update)
}

fn with_filters(args: &Args, update: Update) -> Result<Update> {
    let having: std::collections::BTreeMap<_, _> = args.having.iter().cloned().collect();
    if args.having.iter().any(|(path, value)| having[path] != *value) {
        return Err(Error::usage("--where gives one path two values")
            .hint("a cell must match every --where; ask for two changes"));
    }
    Ok(Update {
        apps: args.apps.iter().map(|app| app.as_str().into()).collect(),
        include: args.include.iter().map(|cell| cell.as_str().into()).collect(),
        through: args.through.as_deref().map(Into::into),
        only: args.only,
        max_tier: args.max_tier,
        cells: args.cells.iter().map(|cell| cell.as_str().into()).collect(),
        tag: args.tag.clone(),
        having,
        from: args.from.clone(),
        ..update
    })
}

/// Without `--ring`, the innermost ring of the cells that are named, or of those that every edit is for.
fn start<'a>(
    global: &Global,
    world: &World,
    args: &Args,
    parts: impl Iterator<Item = &'a Part>,
) -> Result<RingName> {
    let named = args.cells.iter().map(|cell| Ok(world.fleet.cell(cell)?.ring));
    let mut named = named.collect::<Result<Vec<_>>>()?;
    named.extend(
        parts
            .map(|part| parts::ring_of(world, part))
            .collect::<Option<Vec<_>>>()
            .unwrap_or_default(),
    );
    let position = match (args.ring.as_deref(), named.into_iter().min()) {
        (None, Some(innermost)) => innermost,
        (typed, _) => ask::ring(global, world, typed, "Start in which ring")?,
    };
    Ok(world.config.ring_name(position).clone())
}

/// Asks for the path, the app and the value that are missing, and shows what the cells hold.
fn ask_for_the_edit(world: &World, args: &mut Args) -> Result<()> {
    let lenient = args.scoped.edits.allows_missing() || !args.scoped.is_plain();
    let named = Selection(ask::apps(world, &args.apps)?);
    let read = |typed: &str, apps: &Selection| {
        let field = Field::new(&FileRef::Model, Place::at(typed.parse()?));
        (!lenient).then(|| FieldReport::new(world, &field, None, apps)).transpose()
    };
    let (path, mut held) = match args.scoped.edits.unfinished() {
        Some(path) => (path.to_owned(), read(path, &named)?),
        None if args.scoped.edits.is_empty() => loop {
            let path = ask::text("Path")?;
            match read(&path, &named) {
                Ok(held) => {
                    args.scoped.edits.push(path.clone());
                    break (path, held);
                }
                Err(error) => terminal::error(&error),
            }
        },
        None => return Ok(()),
    };
    let fitting = held.as_ref().map(FieldReport::apps).unwrap_or_default();
    if args.apps.is_empty() && fitting.len() > 1 {
        let app = ask::app(&fitting)?;
        args.apps.push(app.to_string());
        held = read(&path, &Selection(vec![app]))?;
    }
    held.iter().for_each(|held| terminal::note(&held.text()));
    args.scoped.edits.push(ask::text("New value")?);
    Ok(())
}
