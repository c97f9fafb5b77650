//! The engine's lease: a ref on the remote that only its holder keeps moving.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use git2::Oid;
use jiff::Timestamp;

use super::locks::{patiently, updating};
use super::program::{FETCH, GitFailure};
use super::{Git, Repo};
use crate::digest::digest;
use crate::error::{Error, Result};

const RELEASED: &str = "released";
/// At this share of its length without a renewal, the lease no longer counts as held.
const HELD_FOR: f32 = 0.7;
/// What a renewal needs for its retries, where the lease is long enough.
const RETRYING: Duration = Duration::from_secs(18);

/// Where the lease of one environment is.
#[derive(Clone)]
pub struct LeaseRef {
    repo: Arc<Repo>,
    remote: String,
    name: String,
    /// One line that rides on each commit of the lease. Clones share it.
    note: Arc<Mutex<String>>,
}

/// The lease as it stands on the remote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseStatus {
    pub commit: Oid,
    /// `None` once it has been released.
    pub holder: Option<String>,
    /// As whom its holder commits, which anyone can choose.
    pub committer: String,
    /// By its holder's clock, so only for people to read.
    pub at: Timestamp,
    pub note: String,
}

impl LeaseRef {
    pub fn new(repo: &Arc<Repo>, remote: &str, branch: &str, state_dir: &str) -> Self {
        let name =
            format!("refs/ringctl/lease-{}", &digest(&format!("{branch}\0{state_dir}"))[..8]);
        Self { repo: repo.clone(), remote: remote.to_owned(), name, note: Arc::default() }
    }

    /// It goes out with the next push that is made anyway.
    pub fn set_note(&self, note: String) {
        *self.note.lock().unwrap_or_else(PoisonError::into_inner) = note;
    }

    /// `None` when no engine has ever run.
    pub fn look(&self) -> Result<Option<LeaseStatus>> {
        let flags = ["--no-auto-gc", "--", &self.remote, &format!("+{0}:{0}", self.name)];
        let git = || self.repo.git().args(FETCH).args(flags);
        match updating(&self.repo, &self.name, || git().may_prompt().run()) {
            Err(error) if error.source_as() == Some(&GitFailure::NoSuchRef) => return Ok(None),
            other => other.map_err(|error| error.context("cannot read the engine's lease"))?,
        };
        let repository = self.repo.libgit2();
        let commit = repository.find_commit(repository.refname_to_id(&self.name)?)?;
        let message = String::from_utf8_lossy(commit.message_bytes());
        let holder = message.lines().next().filter(|holder| *holder != RELEASED).map(str::to_owned);
        let at = Timestamp::from_second(commit.time().seconds()).unwrap_or_default();
        let committer = super::name_of(commit.committer().name_bytes());
        let note = message.lines().nth(3).unwrap_or_default().to_owned();
        Ok(Some(LeaseStatus { commit: commit.id(), holder, committer, at, note }))
    }

    /// Takes the lease if it still stands at `seen`. `None` when another engine was quicker.
    pub fn take(&self, seen: Option<Oid>, holder: &str, length: Duration) -> Result<Option<Lease>> {
        let state = Mutex::new(LeaseState { commit: seen, lost: false });
        let renewed = Mutex::new(Some(Instant::now()));
        let lease =
            Lease { place: self.clone(), holder: holder.to_owned(), length, state, renewed };
        match patiently(|| lease.renew()) {
            Ok(()) => Ok(Some(lease)),
            Err(_) if lease.state().lost => Ok(None),
            // The last push of a killed engine of this clone has landed meanwhile.
            Err(_) if lease.state().commit != seen => Ok(None),
            Err(error) => Err(error
                .context("cannot take the engine's lease")
                .hint(format!("the engine must be able to push {}", self.name))),
        }
    }

    /// Pushes a commit like the lease's to a ref beside it, and removes that again.
    pub fn try_pushing(&self) -> Result<()> {
        let name = format!("{}-trial", self.name);
        let push = |from: String| {
            self.repo
                .push()
                .args(["--no-verify", "--", &self.remote, &format!("{from}:{name}")])
                .run()
        };
        push(format!("+{}", self.mint(RELEASED)?))?;
        // One that stays is replaced by the next trial.
        push(String::new()).ok();
        Ok(())
    }

    fn mint(&self, first_line: &str) -> Result<Oid> {
        let note = self.note.lock().unwrap_or_else(PoisonError::into_inner).clone();
        self.repo.commit_text(&format!("{first_line}\n\n{:016x}\n{note}", fastrand::u64(..)))
    }
}

pub struct Lease {
    place: LeaseRef,
    holder: String,
    length: Duration,
    /// Locked for as long as a push takes.
    state: Mutex<LeaseState>,
    /// When the last push that landed was sent. `None` once another engine has the lease.
    renewed: Mutex<Option<Instant>>,
}

struct LeaseState {
    commit: Option<Oid>,
    lost: bool,
}

impl Lease {
    fn state(&self) -> MutexGuard<'_, LeaseState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn renewed(&self) -> MutexGuard<'_, Option<Instant>> {
        self.renewed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// False well before a successor may take over, which leaves time for stages to stop.
    pub fn is_held(&self) -> bool {
        self.renewed().is_some_and(|at| at.elapsed() < self.length.mul_f32(HELD_FOR))
    }

    /// How long ago it was renewed. `None` once it is lost or given up.
    pub fn age(&self) -> Option<Duration> {
        self.renewed().map(|at| at.elapsed())
    }

    /// From now on it is not held, even if a renewal that was under way still lands.
    pub fn give_up(&self) {
        *self.renewed() = None;
    }

    pub fn is_due(&self) -> bool {
        let late = self.length.mul_f32(HELD_FOR).saturating_sub(RETRYING);
        let every = late.clamp(self.length / 5, self.length * 2 / 5);
        self.renewed().is_some_and(|at| at.elapsed() >= every)
    }

    pub fn renew(&self) -> Result<()> {
        self.push(self.alone(), &self.holder, None)
    }

    pub fn release(&self) -> Result<()> {
        self.push(self.alone(), RELEASED, None)
    }

    /// Pushes `refspec` and a renewal as one, so that a deposed engine cannot write.
    pub(super) fn push_with(&self, git: Git, refspec: &str) -> Result<()> {
        self.push(git.args(["--atomic"]), &self.holder, Some(refspec))
    }

    fn alone(&self) -> Git {
        self.place
            .repo
            .push()
            .args(["--no-verify"])
            .timeout(self.length.max(Duration::from_secs(30)))
    }

    fn push(&self, git: Git, first_line: &str, also: Option<&str>) -> Result<()> {
        let (mut state, LeaseRef { remote, name, .. }) = (self.state(), &self.place);
        let deposed = || Error::external("another engine has taken over");
        if state.lost {
            return Err(deposed());
        }
        let next = self.place.mint(first_line)?;
        let sent = Instant::now();
        let expected = state.commit.map(|commit| commit.to_string()).unwrap_or_default();
        let git = git.args([
            &format!("--force-with-lease={name}:{expected}"),
            "--",
            remote,
            &format!("{next}:{name}"),
        ]);
        if let Err(error) = git.args(also).run() {
            match self.place.look().map_err(|_| error.clone())? {
                Some(standing) if standing.commit == next => {}
                standing if standing.as_ref().map(|status| status.commit) == state.commit => {
                    return Err(error);
                }
                // An earlier push of ours, whose answer was lost, has landed after all.
                Some(standing) if standing.holder.as_ref() == Some(&self.holder) => {
                    state.commit = Some(standing.commit);
                    return Err(error);
                }
                _ => {
                    (state.lost, *self.renewed()) = (true, None);
                    return Err(deposed());
                }
            }
        }
        state.commit = Some(next);
        if let Some(renewed) = self.renewed().as_mut() {
            *renewed = sent;
        }
        Ok(())
    }
}
