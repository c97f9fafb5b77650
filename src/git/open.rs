//! Opens a repository on the terms on which git would.

use std::path::Path;

use git2::{ErrorCode, Repository};

use super::Git;
use crate::error::{Error, Result};

/// The repository that the current directory is in.
pub fn current() -> Result<Repository> {
    as_git_would(Repository::open_from_env(), Path::new("."))
}

/// The repository whose work tree, or whose git directory, is `folder`.
pub fn at(folder: &Path) -> Result<Repository> {
    as_git_would(Repository::open(folder), folder)
}

/// Another handle on the objects of one that is open already.
pub fn again(git_dir: &Path) -> Result<Repository> {
    Ok(Repository::open_bare(git_dir)?)
}

/// Git decides whether another user's repository is safe. It reads `safe.directory` from the
/// environment too, and takes `/builds/*`, where libgit2 does neither.
fn as_git_would(opened: Result<Repository, git2::Error>, folder: &Path) -> Result<Repository> {
    match opened {
        Err(cause) if cause.code() == ErrorCode::Owner => {}
        opened => return opened.map_err(unusable),
    }
    let ask = |flag| Git::at(folder).args(["rev-parse", flag]).run();
    let git_dir = ask("--absolute-git-dir").map_err(|error| {
        Error::usage(error.message).hint("ringctl trusts the same folders as git does")
    })?;
    let repository = again(Path::new(&git_dir))?;
    if ask("--is-inside-work-tree")? == "true" {
        repository.set_workdir(Path::new(&ask("--show-toplevel")?), false)?;
    }
    Ok(repository)
}

fn unusable(cause: git2::Error) -> Error {
    let message = cause.message().to_lowercase();
    if message.contains("refstorage") {
        Error::usage("this repository keeps its refs in reftable, which ringctl cannot read")
            .hint("git refs migrate --ref-format=files, or clone with --ref-format=files")
    } else if message.contains("sha256") || message.contains("objectformat") {
        Error::usage("this repository uses SHA-256, which ringctl cannot read").hint(
            "move it to a SHA-1 repository with `git fast-export --all` and `git fast-import`",
        )
    } else if message.contains("partialclone") {
        Error::usage("this partial clone was made by a git older than 2.29")
            .hint("clone it again with the same --filter")
    } else if cause.code() == ErrorCode::NotFound {
        Error::usage("this is not a git repository")
            .hint("go to the fleet's repository, or name it with -C DIR")
            .offer("to try ringctl on an example fleet", "demo", "")
    } else {
        Error::from(cause).hint("see whether `git status` works here")
    }
}
