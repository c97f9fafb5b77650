//! Validation of a change, wherever it is previewed or committed.

mod render;
mod work_tree;

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

pub use self::work_tree::{Validated, models, work_tree};
use super::Session;
use super::secrecy::Secrets;
use crate::disk;
use crate::error::{Error, Result};
use crate::fleet::files::{Bytes, Files};
use crate::fleet::secrets;
use crate::git::MergedFile;
use crate::git::checkout::Checkout;
use crate::mask::Mask;
use crate::process::Cancel;
use crate::rollout::offer::Offer;
use crate::rollout::perform::FileEdit;
use crate::rollout::preview::{self, Preview};
use crate::state::{ChangeId, FileChange, Merge, World};
use crate::validate::{Findings, Scripts, Validator};
use crate::words::names;

/// The preview of a change in `world`, with what main's validators and renders say about it.
pub fn preview(session: &Session, world: &World, id: &ChangeId) -> Result<Preview> {
    let mut preview = preview::preview(world, id, Timestamp::now())?;
    intent(session, &mut preview)?;
    Ok(preview)
}

/// Adds to the preview of an intent what main's validators and renders say about its edits.
pub fn intent(session: &Session, preview: &mut Preview) -> Result<()> {
    if !preview.errors.is_empty() || !has_commands(session) {
        return Ok(());
    }
    let files = preview.files();
    add(edits(session, &files, &Cancel::default())?, preview);
    render::add_to(preview, session, &files, &|side| checkout_of(session, &files, side))
}

fn has_commands(session: &Session) -> bool {
    let config = &session.world().config;
    !config.validate.commands.is_empty() || config.renders().next().is_some()
}

fn add(findings: Findings, preview: &mut Preview) {
    preview.errors.extend(findings.errors);
    preview.warnings.extend(findings.warnings);
}

/// Runs main's validators on edited files, in a private checkout that holds all the edits.
pub fn edits(session: &Session, files: &[FileEdit], cancel: &Cancel) -> Result<Findings> {
    let mut edited: Vec<_> =
        files.iter().filter(|file| file.edited && file.after.is_some()).collect();
    // Each reader of a shared file brings the same edit.
    edited.dedup_by_key(|file| &file.path);
    let checkout = |side| checkout_of(session, files, side);
    judge(session, &Subject { files, data: edited, others: Vec::new() }, &checkout, cancel)
}

fn checkout_of(session: &Session, files: &[FileEdit], side: Side) -> Result<Checkout> {
    // Git knows which files are executables, symlinks or submodules. Plain edits go around
    // it, so that a preview leaves no object in the repository for each model.
    let mut through_git = BTreeMap::new();
    let mut rewritten = BTreeMap::new();
    for file in files {
        let (path, bytes) = (file.path.clone(), side.of(file).clone());
        if let (Some(_), Some(_), Some(bytes)) = (&file.before, &file.after, bytes) {
            rewritten.insert(path, bytes);
        } else if side == Side::After {
            rewritten.remove(&path);
            through_git.insert(path, change(file));
        }
    }
    let checkout = checkout_with(session, &through_git)?;
    for (path, bytes) in rewritten {
        disk::write(&checkout.path().join(path), bytes)?;
    }
    Ok(checkout)
}

/// Runs main's validators and renders on what an ordinary MR does to cells. Their checkout gets the
/// cells' own files and the shared ones from the MR, but for scripts. The rest of it stays main's.
pub fn ordinary(
    session: &Session,
    offer: &Offer,
    merge: &Merge,
    preview: &mut Preview,
) -> Result<()> {
    let (fleet, config) = (&session.world().fleet, &session.world().config);
    if !preview.errors.is_empty() || !has_commands(session) || merge.cells.keys().next().is_none() {
        return Ok(());
    }
    let mut data: BTreeMap<_, _> =
        offer.found.files.iter().map(|(_, file)| (file.path.as_str(), file.clone())).collect();
    let touched: Vec<_> = merge.cells.keys().filter_map(|name| fleet.get(name)).collect();
    let is_read_by_cells = |path: &str| offer.found.owned.contains(path);
    let wanted = |path: &str| !data.contains_key(path) && is_read_by_cells(path);
    let scripts = Scripts::of(config, &fleet.files);
    let (mut others, mut held_back) = (Vec::new(), Vec::new());
    for file in session.repo.merged_files(session.tip(), offer.review.head.parse()?, wanted)? {
        match file {
            MergedFile::Plain(file) if !scripts.include(config, &file) => others.push(file),
            MergedFile::Plain(FileEdit { path, .. }) | MergedFile::Special(path) => {
                held_back.push(path)
            }
        }
    }
    let files: Vec<_> = data.values().chain(&others).cloned().collect();
    if !others.is_empty() {
        let removed: BTreeSet<_> =
            others.iter().filter(|file| file.after.is_none()).map(|file| &file.path).collect();
        let models = touched.iter().filter_map(|cell| Some(&cell.file.as_ref()?.path));
        for own in models.filter(|path| !removed.contains(path)) {
            let (path, model) = (own.clone(), fleet.files.read(own)?);
            let unedited = FileEdit { edited: false, ..FileEdit::new(&path, model.clone(), model) };
            data.entry(own).or_insert(unedited);
        }
    }
    let checkout = |side: Side| {
        let changed = files.iter().filter(|_| side == Side::After);
        checkout_with(session, &changed.map(|file| (file.path.clone(), change(file))).collect())
    };
    let others = others.iter().filter(|file| file.after.is_some()).collect();
    let subject = Subject { files: &files, data: data.values().collect(), others };
    let mut findings = judge(session, &subject, &checkout, &Cancel::default())?;
    if !held_back.is_empty() {
        let unseen = Error::refused(format!("not validated: {}", names(&held_back)));
        findings.warnings.push(unseen.hint(
            "validators and renders get main's version of whatever may be a script or a link",
        ));
    }
    add(findings, preview);
    render::add_to(preview, session, &files, &checkout)
}

/// What validators are asked about.
struct Subject<'a> {
    /// All that changes.
    files: &'a [FileEdit],
    /// Cells' models and data files.
    data: Vec<&'a FileEdit>,
    others: Vec<&'a FileEdit>,
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Before,
    After,
}

impl Side {
    fn of(self, file: &FileEdit) -> &Option<Bytes> {
        if self == Self::Before { &file.before } else { &file.after }
    }
}

fn change(file: &FileEdit) -> FileChange {
    file.change()
}

fn checkout_with(session: &Session, files: &BTreeMap<String, FileChange>) -> Result<Checkout> {
    let state_dir = session.world().config.state_dir();
    Checkout::after(&session.repo, session.tip(), files, state_dir, "validate")
}

/// The fleet's secrets, and those that `files` would bring.
fn mask(session: &Session, files: &[FileEdit]) -> Result<Mask> {
    let config = &session.world().config;
    let tree = Checkout::tree_of(&session.repo, session.tip(), config.state_dir())?;
    let mut mask = Arc::unwrap_or_clone(Secrets::default().mask(session, tree)?);
    for file in files {
        let bytes = file.after.as_deref().unwrap_or_default();
        mask.extend(secrets::in_file(config, &file.path, bytes));
    }
    Ok(mask)
}

fn judge(
    session: &Session,
    subject: &Subject<'_>,
    checkout: &dyn Fn(Side) -> Result<Checkout>,
    cancel: &Cancel,
) -> Result<Findings> {
    let config = &session.world().config;
    let mut findings = Findings::default();
    if config.validate.commands.is_empty() || subject.data.is_empty() {
        return Ok(findings);
    }
    let mask = mask(session, subject.files)?;
    let (after, before) = (checkout(Side::After)?, LazyCell::new(|| checkout(Side::Before)));
    let earlier = || Ok(before.as_ref().map_err(Error::clone)?.path().to_owned());
    for argv in &config.validate.commands {
        let validator = Validator { config, argv, folder: after.path(), mask: &mask, cancel };
        validator.judge(&session.world().fleet, &subject.data, &earlier, &mut findings)?;
        if findings.errors.is_empty() {
            validator.judge_others(&subject.others, &earlier, &mut findings)?;
        }
    }
    Ok(findings)
}
