//! `ringctl init`

use std::sync::Arc;

use serde_json::json;

use super::{Global, ask};
use crate::app::adopt::{Proposal, propose};
use crate::config::{Config, GitConfig};
use crate::disk;
use crate::error::{Error, Result};
use crate::forge::ci::{self, CiKind, Setup};
use crate::git::{Main, Repo, WorkTree};
use crate::report::terminal;
use crate::report::words::cells;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// Where the models are, such as 'rings/{ring}/{cell}.json'; left out, it is looked for
    #[arg(long, value_name = "PATTERN")]
    models: Option<String>,
    /// Also write this forge's pipelines: the preview job and the engine job
    #[arg(long, value_name = "FORGE")]
    ci: Option<CiKind>,
    /// Print the config, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let repo = Repo::open()?;
    let file = global.options().config_file(&repo)?;
    let path = repo.root.join(&file);
    if let (Some(kind), Ok(bytes)) = (args.ci, std::fs::read(&path)) {
        let files = pipelines(&repo, kind, &Config::parse(&file, &bytes)?, args.dry_run)?;
        return global.print(&json!({ "pipelines": files }), String::new);
    }
    if path.exists() {
        return Err(Error::refused(format!("there is a {file} already"))
            .hint("edit it, and check it with `ringctl validate`"));
    }
    let main = Main::find(&repo, &GitConfig::default(), true);
    let branch = main
        .as_ref()
        .err()
        .and_then(|_| repo.git().args(["symbolic-ref", "--short", "HEAD"]).run().ok());
    let branch = branch.filter(|branch| !matches!(branch.as_str(), "main" | "master"));
    let Proposal { mut text, world } =
        propose(Arc::new(WorkTree::of(&repo)?), &file, args.models.as_deref(), branch.as_deref())?;
    text.extend(args.ci.map(CiKind::config));
    let write_pipelines = || {
        let write =
            |kind| pipelines(&repo, kind, &Config::parse(&file, text.as_bytes())?, args.dry_run);
        args.ci.map(write).transpose().map(Option::unwrap_or_default)
    };
    let mut found = format!(
        "{} in {}\n",
        count(world.fleet.cells().count(), "cell"),
        world.config.fleet.models_text()
    );
    for (position, ring) in world.config.rings.iter().enumerate() {
        let names: Vec<_> = world
            .fleet
            .cells()
            .filter(|cell| cell.ring == position)
            .map(|cell| &cell.name.cell)
            .collect();
        found.push_str(&format!("  ring {}: {}\n", ring.name, cells(&names)));
    }
    world.fleet.read_ahead(world.fleet.targets());
    world
        .fleet
        .targets()
        .filter_map(|cell| world.fleet.model(cell).err())
        .for_each(|error| terminal::warn(&error));
    for idle in world.fleet.idle_settings() {
        terminal::warn(&idle.hint("name the field that holds what a cell runs, such as image.tag"));
    }
    let report = json!({ "file": file, "config": text, "cells": world.fleet.cells().count() });
    if args.dry_run {
        write_pipelines()?;
        terminal::note(&format!("found {found}nothing was written"));
        return global.print_verbatim(&report, || text.clone());
    }
    if global.asks() {
        terminal::note(&format!("{text}\nfound {found}"));
        ask::confirm(&format!("Write {file}?"))?;
    }
    let added: String = write_pipelines()?.iter().map(|path| format!(" {path}")).collect();
    disk::write(&path, &text)?;
    global.print(&report, || format!("wrote {file} for {found}"))?;
    let push = if main.is_ok_and(|main| main.remote.is_some()) { " && git push" } else { "" };
    terminal::note(&format!(
        "check the order of the rings, as ringctl will read it from main\nnext: git add {file}{added} && git commit -m 'Adopt ringctl'{push}"
    ));
    Ok(())
}

/// Writes the CI files, and returns their paths.
fn pipelines(repo: &Repo, kind: CiKind, config: &Config, dry_run: bool) -> Result<Vec<String>> {
    let forge =
        config.forge.as_ref().filter(|forge| forge.kind == kind.forge()).ok_or_else(|| {
            Error::usage(format!("{} does not name {} as its forge", config.file, kind.forge()))
                .hint(format!("add: {}", kind.config().trim().replace('\n', " ")))
        })?;
    let branch =
        Main::find(repo, &config.git, true).map_or_else(|_| "main".into(), |main| main.branch);
    let setup = Setup {
        branch: config.git.branch.as_ref().unwrap_or(&branch),
        token_env: forge.token_sources()[0],
        config: Some(config.file.as_str()).filter(|file| *file != "ringctl.toml"),
    };
    let found = ci::pipelines(kind, &repo.root, &setup)?;
    for (path, text) in &found.files {
        if !dry_run {
            disk::write(&repo.root.join(path), text)?;
        }
        terminal::note(&format!("{} {path}", if dry_run { "would write" } else { "wrote" }));
    }
    found.warnings.iter().for_each(terminal::warn);
    terminal::note(
        "the comments at the top of the pipelines say what to set on the forge; `ringctl doctor` checks it",
    );
    Ok(found.files.into_iter().map(|(path, _)| path).collect())
}
