//! Which of a cell's files a name for `--file` can mean.

use super::view::CellView;
use crate::error::Result;
use crate::fleet::files::{Files, folder_of, symlink};
use crate::fleet::owners::Owner;
use crate::fleet::{FileRef, Target};
use crate::state::World;

/// Whether the `file` that the target means is one that it owns or reads, as far as patterns tell.
pub fn may_have(world: &World, target: &Target, file: &FileRef) -> bool {
    match world.fleet.path_of(target, file).and_then(|path| world.fleet.owner(&path)) {
        Ok(Owner::Model(owner) | Owner::File(owner, _)) => owner.app == *target.app(),
        Ok(Owner::Shared(readers)) => readers.has(target),
        Ok(Owner::Nobody) | Err(_) => true,
    }
}

/// The names, for `--file`, of the files in the folder that `name` means for the cell.
pub fn in_folder(view: &CellView<'_>, name: &FileRef) -> Result<Vec<String>> {
    let name = name.name().unwrap_or_default().trim_end_matches('/');
    // Patterns own files, so it is a file in the folder that tells where the folder is.
    let inside = view.path(&FileRef::Named(format!("{name}/_")))?;
    let folder = folder_of(&inside);
    let mut paths = view.world.fleet.files_under(view.target, folder)?;
    paths.sort();
    Ok(paths.iter().map(|path| format!("{name}{}", &path[folder.len()..])).collect())
}

pub fn require_no_symlink(view: &CellView<'_>, name: &str) -> Result<()> {
    let path = view.path(&FileRef::Named(name.into()))?;
    match view.world.fleet.files.read(&path) {
        Err(error) if error == symlink(&path) => Err(error
            .without_hints()
            .hint("name the other files one by one, and change the link in an ordinary MR")),
        _ => Ok(()),
    }
}
