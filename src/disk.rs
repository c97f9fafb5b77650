//! Writing files, with an error that says which.

use std::path::Path;
use std::{fs, io};

use crate::error::{Error, Result};

/// Makes its folder too.
pub fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, bytes)).map_err(|cause| cannot_write(path, &cause))
}

pub fn cannot_write(path: &Path, cause: &io::Error) -> Error {
    Error::external(format!("cannot write {}: {cause}", path.display()))
        .caused_by(io::Error::from(cause.kind()))
        .hint("check the free space and the permissions there")
}
