//! Asking for a revert, which reads alike on the command line and in a comment.

use clap::{Args, Parser};

use crate::state::{Action, ChangeId, Intent, Priority, Revert};

/// With nothing given, every cell.
#[derive(Clone, Debug, Default, PartialEq, Eq, Args)]
pub struct RevertScope {
    /// Only in this ring
    #[arg(long)]
    pub ring: Option<String>,
    /// Only on this cell, even in quarantine; may be repeated
    #[arg(long = "cell", value_name = "CELL")]
    pub cells: Vec<String>,
}

#[derive(Parser)]
#[command(name = "ringctl", disable_help_flag = true, disable_help_subcommand = true)]
enum InAComment {
    Revert(RevertScope),
}

impl RevertScope {
    /// The line is a comment's first, such as `ringctl revert --ring 2`.
    pub fn from_line(line: &str) -> Option<Self> {
        let words = shlex::split(line)
            .filter(|words| words.first().is_some_and(|first| first == "ringctl"))?;
        let InAComment::Revert(scope) = InAComment::try_parse_from(words).ok()?;
        Some(scope)
    }

    pub fn intent(&self, of: &ChangeId, message: Option<String>) -> Intent {
        let cells = self.cells.iter().map(|cell| cell.as_str().into()).collect();
        let revert = Revert { of: of.clone(), ring: self.ring.as_deref().map(Into::into), cells };
        Intent { priority: Priority::Critical, message, ..Intent::new(Action::Revert(revert)) }
    }
}
