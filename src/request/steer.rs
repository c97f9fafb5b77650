//! The requests that steer one change. They read alike on the command line and in a comment.

use clap::{Args, Parser};

use super::command::flag;
use crate::config::Tier;
use crate::error::{Error, Result};
use crate::state::EventKind;

const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Parser)]
#[command(name = "ringctl", disable_help_flag = true, disable_help_subcommand = true)]
pub enum Steer {
    Promote(Promotion),
    Pause,
    Resume,
    Cancel,
    Retry,
}

/// With nothing given, the next step, tier or ring.
#[derive(Clone, Debug, Default, PartialEq, Eq, Args)]
pub struct Promotion {
    /// Open every ring up to this one, or `all`
    #[arg(long, value_name = "RING")]
    pub ring: Option<String>,
    /// Raise every open ring to this tier
    #[arg(long, value_name = "0-100")]
    pub tier: Option<Tier>,
    /// Let a paused change run up to this step
    #[arg(long, value_name = "N")]
    pub step: Option<u32>,
    /// Write a shared file although this reader is in quarantine or left out; may be repeated
    #[arg(long, value_name = "CELL")]
    pub include: Vec<String>,
    /// Let it past this gate or `compare` check, in every ring; say why with -m
    #[arg(long, value_name = "GATE")]
    pub pass: Vec<String>,
    /// End the wait or soak that is running, and accept what is untested; checks still apply
    #[arg(long)]
    pub now: bool,
    /// Go on despite windows, and the freezes that are in force now
    #[arg(long, value_name = "REASON")]
    pub override_freeze: Option<String>,
}

impl Promotion {
    /// Whether it lets the change past a reader or a gate, and so opens nothing further.
    pub fn makes_an_exception(&self) -> bool {
        !(self.include.is_empty() && self.pass.is_empty())
    }

    pub fn names_a_reach(&self) -> bool {
        self.ring.is_some() || self.tier.is_some() || self.step.is_some()
    }
}

impl Steer {
    /// The command in a comment's first line. `None` when the comment holds none.
    pub fn from_comment(comment: &str) -> Option<Result<Self>> {
        let line = comment.trim().lines().next()?.trim();
        let line = line.strip_prefix('`').and_then(|l| l.strip_suffix('`')).unwrap_or(line);
        let mut words = line.split_whitespace();
        let verbs = ["promote", "pause", "resume", "cancel", "retry"];
        if words.next()? != "ringctl" || !verbs.contains(&words.next()?) {
            return None;
        }
        let wrong = |why: &str| {
            Error::usage(why.trim_start_matches("error: ")).offer(
                "a comment names no change, as in",
                "promote",
                "--ring 2",
            )
        };
        Some(shlex::split(line).ok_or_else(|| wrong("a quote is not closed")).and_then(|words| {
            Self::try_parse_from(words)
                .map_err(|cause| wrong(cause.to_string().lines().next().unwrap_or_default()))
        }))
    }

    /// What a comment says below its command, on one line.
    pub fn message_in(comment: &str) -> Option<String> {
        let lines = comment.trim().lines().skip(1).filter(|line| !line.starts_with("```"));
        let words: Vec<_> = lines.flat_map(str::split_whitespace).collect();
        (!words.is_empty()).then(|| words.join(" ").chars().take(LONGEST_MESSAGE).collect())
    }

    pub fn stops(&self) -> bool {
        matches!(self, Self::Pause | Self::Cancel)
    }

    /// The name of its command.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Promote(_) => "promote",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Cancel => "cancel",
            Self::Retry => "retry",
        }
    }

    pub fn verb(&self) -> EventKind {
        match self {
            Self::Promote(_) => EventKind::Promote,
            Self::Pause => EventKind::Pause,
            Self::Resume => EventKind::Resume,
            Self::Cancel => EventKind::Cancel,
            Self::Retry => EventKind::Retry,
        }
    }

    /// The comment that asks for this.
    pub fn comment(&self) -> String {
        let mut line = format!("ringctl {}", self.verb());
        if let Self::Promote(promotion) = self {
            let flags = [
                ("--ring", promotion.ring.clone()),
                ("--tier", promotion.tier.map(|tier| tier.to_string())),
                ("--step", promotion.step.map(|step| step.to_string())),
                ("--override-freeze", promotion.override_freeze.clone()),
            ];
            let included = promotion.include.iter().map(|cell| ("--include", Some(cell.clone())));
            let passed = promotion.pass.iter().map(|gate| ("--pass", Some(gate.clone())));
            for (name, value) in flags.into_iter().chain(included).chain(passed) {
                line.extend(value.map(|value| format!(" {}", flag(name, &value))));
            }
            if promotion.now {
                line.push_str(" --now");
            }
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_survives_the_trip_through_a_comment() {
        let steer = Steer::Promote(Promotion {
            ring: Some("eu west".into()),
            tier: "20".parse().ok(),
            now: true,
            override_freeze: Some("--it's \"urgent\"".into()),
            ..Promotion::default()
        });
        assert_eq!(Steer::from_comment(&steer.comment()), Some(Ok(steer)));
    }

    #[test]
    fn talk_about_a_command_is_no_command() {
        for comment in
            ["> ringctl cancel", "try ringctl cancel", "ringctl is slow", "ok\nringctl pause"]
        {
            assert_eq!(Steer::from_comment(comment), None, "{comment}");
        }
        assert!(matches!(Steer::from_comment("ringctl cancel k7f2"), Some(Err(_))));
    }

    #[test]
    fn a_random_comment_is_no_command_is_refused_or_survives_being_posted_again() {
        let pieces = " --ring | --ring=| --tier | --step | --now| --override-freeze | -h| --|all|0|101|-1|'|\"|`|\\|#|$x| |\n|\u{a0}|é";
        let pieces: Vec<_> = pieces.split('|').collect();
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..10_000 {
            let mut comment = ["ringctl promote", "`ringctl promote", "ringctl pause", "ringctl"]
                [random.usize(..4)]
            .to_owned();
            comment.extend((0..random.usize(..6)).filter_map(|_| random.choice(&pieces).copied()));
            let Some(Ok(steer)) = Steer::from_comment(&comment) else { continue };
            accepted += usize::from(steer.comment().contains("--"));
            assert_eq!(Steer::from_comment(&steer.comment()), Some(Ok(steer)), "{comment:?}");
        }
        assert!(accepted > 100, "{accepted}");
    }
}
