//! Which config a `state_dir` belongs to. Two that shared one would apply each other's changes.
//!
//! A folder is ringctl.toml's, unless a file in it names another config. That claim counts only
//! while the config is there and still uses the folder, so a renamed config takes its state along.

use super::CONFIG;
use crate::config::{Config, GitConfig};
use crate::error::{Error, Result};
use crate::fleet::files::Files;
use crate::state::FileChange;

const DEFAULT_STATE_DIR: &str = ".ringctl";

fn claim_path(config: &Config) -> String {
    format!("{}/config-path", config.state_dir())
}

fn claimant(files: &impl Files, config: &Config) -> Result<Option<String>> {
    let claim = files.read(&claim_path(config))?;
    Ok(claim.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// Refuses a config whose `state_dir` is another's. One that works on another branch has a folder
/// of its own there, so `shares_main` is asked about a `[git]` that differs from this config's.
pub fn require_own_state(
    files: &impl Files,
    config: &Config,
    shares_main: impl Fn(&GitConfig) -> bool,
) -> Result<()> {
    let (claimant, folder) = (claimant(files, config)?, config.state_dir());
    let owners = claimant.as_deref().into_iter().chain([CONFIG]);
    for owner in owners.take_while(|owner| *owner != config.file) {
        let Ok(Some(bytes)) = files.read(owner) else { continue };
        let uses_it = match Config::parse(owner, &bytes) {
            Ok(other) => {
                other.state_dir() == folder && (other.git == config.git || shares_main(&other.git))
            }
            // A slip in a config does not give its state away.
            Err(_) => claimant.as_deref() == Some(owner) || folder == DEFAULT_STATE_DIR,
        };
        if uses_it {
            let file = &config.file;
            return Err(Error::usage(format!(
                "{file} and {owner} have the same `state_dir`, {folder}, and it belongs to {owner}"
            ))
            .hint(format!("give {file} a `state_dir` of its own under [fleet]"))
            .hint(format!("or, if {file} replaces {owner}: git rm {owner}")));
        }
    }
    Ok(())
}

/// What a commit on top of `files` must change, for the folder to be known as this config's.
pub(super) fn claim(files: &impl Files, config: &Config) -> Result<Option<(String, FileChange)>> {
    let wanted = (config.file != CONFIG).then(|| config.file.clone());
    if claimant(files, config)? == wanted {
        return Ok(None);
    }
    let bytes = wanted.map(|file| format!("{file}\n").into_bytes().into());
    Ok(Some((claim_path(config), FileChange::to(bytes))))
}
