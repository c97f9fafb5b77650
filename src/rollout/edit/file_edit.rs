//! One file, before and after a step.

use crate::fleet::files::Bytes;
use crate::state::{FileChange, Transaction};

#[derive(Clone, Debug)]
pub struct FileEdit {
    pub path: String,
    pub before: Option<Bytes>,
    pub after: Option<Bytes>,
    /// The file that it is a copy of.
    pub origin: Option<String>,
    /// Set if its mode changes, or it is new.
    pub executable: Option<bool>,
    /// Its content is new, so validators must see it.
    pub edited: bool,
}

impl FileEdit {
    /// `None` is absent.
    pub fn new(path: &str, before: Option<Bytes>, after: Option<Bytes>) -> Self {
        Self { path: path.into(), before, after, origin: None, executable: None, edited: true }
    }

    pub fn edit(path: &str, before: Bytes, after: Bytes) -> Self {
        Self::new(path, Some(before), Some(after))
    }

    pub fn change(&self) -> FileChange {
        FileChange {
            bytes: self.after.clone(),
            origin: self.origin.clone(),
            executable: self.executable,
        }
    }

    /// Whether the file comes or goes, and with it perhaps an app on a cell.
    pub fn comes_or_goes(&self) -> bool {
        self.before.is_some() != self.after.is_some()
    }
}

pub fn write_files(tx: &mut Transaction, files: Vec<FileEdit>) {
    files.iter().for_each(|file| tx.write(&file.path, file.change()));
}
