//! What the engine's loop says of itself.

use super::main_loop::Engine;
use crate::error::Error;
use crate::mask::Mask;
use crate::rollout::plan::job::Work;
use crate::rollout::plan::observed::JobRun;
use crate::service::secrecy;
use crate::state::VisitState;
use crate::state::pulse::{LatestJob, Problem, Pulse, StepRefusal, TurnedAway};

/// The pulse is part of a commit message, which must stay small.
const MOST: usize = 100;
const LONGEST_TEXT: usize = 1000;

impl Engine<'_> {
    /// `trouble` is the error that its last turn ended with.
    pub(super) fn beat(&self, trouble: Option<&Error>) {
        let world = self.session.world();
        let mask = Mask::new(secrecy::tokens(&world.config));
        let safe =
            |text: &str| console::truncate_str(&mask.text(text), LONGEST_TEXT, "…").into_owned();
        let problem = |error: &Error| Problem {
            message: safe(&error.to_string()),
            hints: error.hint_texts().map(|hint| safe(&hint)).collect(),
        };
        let refusals = self.seen.rejected.iter().map(|(id, error)| {
            let steps = world.changes.get(id).map_or(0, |change| change.progress.steps);
            (id.clone(), StepRefusal { steps, problem: problem(error) })
        });
        let turned_away = self.merge_queue.iter().flat_map(|merge_queue| merge_queue.turned_away());
        let turned_away = turned_away.map(|(number, head, why)| {
            (number, TurnedAway { head: head.into(), why: safe(&why.to_string()) })
        });
        let runs = self.seen.runs.values().filter(|run| {
            let visit = world
                .changes
                .get(&run.job.turn.change)
                .and_then(|change| change.visit(&run.job.target));
            visit.is_some_and(|visit| {
                visit.state == VisitState::Started && visit.retries == run.job.turn.retries
            }) && run.ended.as_ref().is_none_or(|(_, result)| result.is_ok())
        });
        let mut jobs = Vec::from_iter(runs.map(|JobRun { job, ended }| LatestJob {
            has_passed: ended.is_some(),
            change: job.turn.change.clone(),
            target: job.target.clone(),
            stage: if let Work::Stage(name) = &job.work { Some(name.clone()) } else { None },
        }));
        jobs.sort_by_key(|job| job.has_passed);
        self.engine_lock.pulse.publish(Pulse {
            host: None,
            refusals: refusals.take(MOST).collect(),
            turned_away: turned_away.take(MOST).collect(),
            trouble: trouble.map(problem),
            jobs,
        });
    }
}
