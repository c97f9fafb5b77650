//! `ringctl doctor`

use serde_json::json;

use super::Global;
use crate::error::{Error, Result};
use crate::report::doctor::{Finding, Level};
use crate::service::setup::doctor;
use crate::words::count;

pub fn run(global: &Global) -> Result<()> {
    let findings = doctor::examine(&global.session()?);
    global
        .print(&json!({ "findings": findings }), || findings.iter().map(Finding::text).collect())?;
    match findings.iter().filter(|finding| finding.level == Level::Problem).count() {
        0 => Ok(()),
        problems => Err(Error::refused(format!("found {}", count(problems, "problem")))),
    }
}
