//! `ringctl validate`

use std::path::PathBuf;

use serde_json::json;

use super::Global;
use crate::error::{Error, Result};
use crate::report::terminal;
use crate::service::validation;
use crate::service::validation::Validated;
use crate::words::count;

#[derive(clap::Args)]
pub struct Args {
    /// Models or intents; left out, all of them
    #[arg(value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    files: Vec<PathBuf>,
}

pub fn run(global: &Global, args: &Args) -> Result<()> {
    let Validated { models, intents, findings } =
        validation::work_tree(&global.options(), &args.files)?;
    findings.warnings.iter().for_each(terminal::warn);
    findings.errors.iter().for_each(terminal::error);
    let lines = |errors: &[Error]| errors.iter().map(ToString::to_string).collect::<Vec<_>>();
    let valid = findings.errors.is_empty();
    let report = json!({
        "valid": valid, "models": models, "intents": intents,
        "errors": lines(&findings.errors), "warnings": lines(&findings.warnings),
    });
    let checked =
        format!("the config, {} and {}", count(models, "model"), count(intents, "intent"));
    global.print(&report, || if valid { format!("valid: {checked}\n") } else { String::new() })?;
    if valid {
        Ok(())
    } else {
        Err(Error::refused(format!("{} in {checked}", count(findings.errors.len(), "problem"))))
    }
}
