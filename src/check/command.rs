//! A check that asks a program.

use std::time::Duration;

use super::sensor::{Look, Sensor};
use crate::config::check::Check;
use crate::config::template::Template;
use crate::error::Result;
use crate::health::conditions::Conditions;
use crate::health::fill::{Invocation, Scope};
use crate::process;
use crate::stage::{JobSite, Subject};

pub struct Program<'a> {
    name: &'a str,
    subject: &'a Subject,
    call: Invocation,
    conditions: Conditions,
}

impl<'a> Program<'a> {
    pub fn new(
        check: &'a Check,
        argv: &[Template],
        subject: &'a Subject,
        scope: &Scope,
    ) -> Result<Self> {
        let call = scope.invocation(argv)?;
        let conditions = Conditions::of(check, scope)?;
        Ok(Self { name: &check.name, subject, call, conditions })
    }
}

impl Sensor for Program<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let mut command = site.command(&self.call.argv, self.subject, self.name)?;
        command.envs(self.call.env.iter().cloned());
        let program = command.get_program().display().to_string();
        let answer = process::capture(command, limit, &site.cancel)?;
        let trouble = (!answer.success).then(|| format!("`{program}` {}", answer.ending));
        let verdict = self.conditions.judge_answer(&answer.stdout, trouble);
        Ok(Look::new(verdict, answer.stdout + &answer.stderr))
    }
}
