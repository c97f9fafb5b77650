//! The Kubernetes kinds that need no conditions: when each has rolled out, and when it has given up.

use serde_json::Value;

use super::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Job,
    ArgoRollout,
    ArgoApplication,
    FluxKustomization,
}

/// Each with its `kind` and its API group.
const KINDS: [(KnownKind, &str, &str); 7] = [
    (KnownKind::Deployment, "Deployment", "apps"),
    (KnownKind::StatefulSet, "StatefulSet", "apps"),
    (KnownKind::DaemonSet, "DaemonSet", "apps"),
    (KnownKind::Job, "Job", "batch"),
    (KnownKind::ArgoRollout, "Rollout", "argoproj.io"),
    (KnownKind::ArgoApplication, "Application", "argoproj.io"),
    (KnownKind::FluxKustomization, "Kustomization", "kustomize.toolkit.fluxcd.io"),
];

/// Whether a commit contains the change. `None` if the repository has no such commit.
pub type HasTheChange<'a> = &'a dyn Fn(&str) -> Option<bool>;

/// The first rule that does not hold gives the verdict.
type Rules = Result<(), Verdict>;

impl KnownKind {
    pub fn of(object: &Value) -> Option<Self> {
        let (group, _) = object["apiVersion"].as_str()?.split_once('/')?;
        KINDS
            .iter()
            .find(|known| object["kind"] == known.1 && group == known.2)
            .map(|known| known.0)
    }

    /// By `plural.group`.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |kind: &str, group: &str| name == format!("{}s.{group}", kind.to_lowercase());
        KINDS.iter().find(|known| is_it(known.1, known.2)).map(|known| known.0)
    }

    pub fn has_an_observed_generation(self) -> bool {
        !matches!(self, Self::Job | Self::ArgoApplication)
    }

    /// Whether its controller has yet to come to the change, so that no condition is about that.
    pub fn is_behind(self, object: &Value, has_the_change: HasTheChange<'_>) -> bool {
        let status = &object["status"];
        let lacks = |revisions: &[&str]| at_the_change(revisions, has_the_change).is_err();
        match self {
            Self::ArgoApplication => lacks(&revisions(&status["sync"])),
            Self::FluxKustomization => {
                ["lastAttemptedRevision", "lastAppliedRevision", "lastAppliedOriginRevision"]
                    .iter()
                    .all(|key| lacks(&[text(&status[key])]))
            }
            _ => false,
        }
    }

    /// The object's status must be about its present spec.
    pub fn judge(self, object: &Value, has_the_change: HasTheChange<'_>) -> Verdict {
        let (spec, status) = (&object["spec"], &object["status"]);
        let rules = match self {
            Self::Deployment => deployment(spec, status),
            Self::StatefulSet => stateful_set(spec, status),
            Self::DaemonSet => daemon_set(status),
            Self::Job => job(status),
            Self::ArgoRollout => rollout(object),
            Self::ArgoApplication => application(object, has_the_change),
            Self::FluxKustomization => kustomization(spec, status, has_the_change),
        };
        rules.err().unwrap_or(Verdict::Healthy)
    }
}

fn deployment(spec: &Value, status: &Value) -> Rules {
    let progress = condition(status, "Progressing");
    fail_if(
        progress["reason"] == "ProgressDeadlineExceeded",
        "it has exceeded its progress deadline",
        progress,
    )?;
    let updated = number(&status["updatedReplicas"]);
    enough(updated, spec["replicas"].as_u64().unwrap_or(1), "replicas are updated")?;
    let old = number(&status["replicas"]).saturating_sub(updated);
    wait_if(old > 0, || format!("{old} of the old replicas are still there"))?;
    enough(number(&status["availableReplicas"]), updated, "updated replicas are available")
}

/// A partition keeps the pods below it at the old revision, on purpose.
fn stateful_set(spec: &Value, status: &Value) -> Rules {
    let (wanted, strategy) = (spec["replicas"].as_u64().unwrap_or(1), &spec["updateStrategy"]);
    enough(number(&status["readyReplicas"]), wanted, "pods are ready")?;
    let partition = strategy["rollingUpdate"]["partition"].as_u64();
    if partition.is_some() || strategy["type"] == "OnDelete" {
        let due = wanted.saturating_sub(partition.unwrap_or(0));
        return enough(number(&status["updatedReplicas"]), due, "pods are updated");
    }
    wait_if(status["currentRevision"] != status["updateRevision"], || {
        format!("not every pod is at revision {}", text(&status["updateRevision"]))
    })
}

fn daemon_set(status: &Value) -> Rules {
    let wanted = number(&status["desiredNumberScheduled"]);
    enough(number(&status["updatedNumberScheduled"]), wanted, "pods are updated")?;
    enough(number(&status["numberAvailable"]), wanted, "pods are available")
}

fn job(status: &Value) -> Rules {
    let failed = condition(status, "Failed");
    fail_if(failed["status"] == "True", "the job has failed", failed)?;
    wait_if(condition(status, "Complete")["status"] != "True", || "the job is not complete".into())
}

/// With `workloadRef`, the pods' template is another object's, and has a generation of its own.
fn rollout(object: &Value) -> Rules {
    let status = &object["status"];
    let workload = &object["metadata"]["annotations"]["rollout.argoproj.io/workload-generation"];
    let is_behind = !object["spec"]["workloadRef"].is_null()
        && *workload != status["workloadObservedGeneration"];
    wait_if(is_behind, || "the status is about an earlier version of its workload".into())?;
    fail_if(status["phase"] == "Degraded", "it is Degraded", status)?;
    wait_if(status["phase"] != "Healthy", || {
        with_message(&format!("it is {}", text(&status["phase"])), status)
    })
}

/// Health counts only once it is synced to the change. The revision that a fix replaces is degraded
/// too, and must not fail the fix.
fn application(object: &Value, has_the_change: HasTheChange<'_>) -> Rules {
    let status = &object["status"];
    let (sync, health, operation) = (&status["sync"], &status["health"], &status["operationState"]);
    at_the_change(&revisions(sync), has_the_change)?;
    let is_syncing = !object["operation"].is_null()
        || matches!(text(&operation["phase"]), "Running" | "Terminating");
    wait_if(is_syncing, || "a sync is running".into())?;
    let has_failed = matches!(text(&operation["phase"]), "Failed" | "Error")
        && at_the_change(&revisions(&operation["syncResult"]), has_the_change).is_ok();
    fail_if(has_failed, "its sync has failed", operation)?;
    wait_if(sync["status"] != "Synced", || format!("it is {}", text(&sync["status"])))?;
    fail_if(health["status"] == "Degraded", "it is Degraded", health)?;
    wait_if(health["status"] != "Healthy", || {
        with_message(&format!("it is {}", text(&health["status"])), health)
    })
}

/// An Application with several sources has a revision for each.
fn revisions(sync: &Value) -> Vec<&str> {
    let several = sync["revisions"].as_array().into_iter().flatten();
    several.chain([&sync["revision"]]).filter_map(Value::as_str).collect()
}

/// Flux tries again while `Ready` is false. Only `Stalled` means that it has given up.
fn kustomization(spec: &Value, status: &Value, has_the_change: HasTheChange<'_>) -> Rules {
    let (ready, stalled) = (condition(status, "Ready"), condition(status, "Stalled"));
    let has_tried =
        || at_the_change(&[text(&status["lastAttemptedRevision"])], has_the_change).is_ok();
    // An OCI artifact names the commit that it was built from as its origin.
    let applied =
        ["lastAppliedOriginRevision", "lastAppliedRevision"].map(|key| status[key].as_str());
    let is_applied = at_the_change(&Vec::from_iter(applied.into_iter().flatten()), has_the_change);
    fail_if(
        stalled["status"] == "True" && (is_applied.is_ok() || has_tried()),
        "it has stalled",
        stalled,
    )?;
    wait_if(is_applied.is_err() && spec["suspend"] == true, || "it is suspended".into())?;
    wait_if(ready["status"] != "True", || with_message("it is not Ready", ready))?;
    is_applied
}

/// Of several revisions, those of charts and of other repositories say nothing. Flux writes one as
/// `main@sha1:COMMIT`, and once wrote `main/COMMIT`.
fn at_the_change(revisions: &[&str], has_the_change: HasTheChange<'_>) -> Rules {
    let revisions = Vec::from_iter(revisions.iter().filter(|revision| !revision.is_empty()));
    let commits = revisions.iter().filter_map(|revision| revision.rsplit([':', '/']).next());
    let known =
        Vec::from_iter(commits.filter_map(|commit| Some((commit, has_the_change(commit)?))));
    wait_if(revisions.is_empty(), || "it has applied no revision".into())?;
    wait_if(known.is_empty(), || {
        format!(
            "its revision {} is no commit of this repository that has been fetched",
            revisions[0]
        )
    })?;
    match known.iter().find(|(_, has_it)| !has_it) {
        Some((commit, _)) => {
            wait_if(true, || format!("its revision {commit:.10} is from before the change"))
        }
        None => Ok(()),
    }
}

fn wait_if(is_due: bool, why: impl FnOnce() -> String) -> Rules {
    if is_due { Err(Verdict::Undecided(why())) } else { Ok(()) }
}

fn fail_if(has_failed: bool, why: &str, source: &Value) -> Rules {
    if has_failed { Err(Verdict::Failed(with_message(why, source))) } else { Ok(()) }
}

fn enough(found: u64, wanted: u64, what: &str) -> Rules {
    wait_if(found < wanted, || format!("{found} of {wanted} {what}"))
}

fn with_message(why: &str, source: &Value) -> String {
    source["message"].as_str().map_or(why.to_owned(), |message| format!("{why}: {message}"))
}

/// Null if there is none of that type.
fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut all = status["conditions"].as_array().into_iter().flatten();
    all.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// Kubernetes leaves out a count that is zero.
fn number(count: &Value) -> u64 {
    count.as_u64().unwrap_or(0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::KnownKind::*;
    use super::*;

    /// Each case is a JSON pointer into a healthy object, another value for it, and what is said then.
    fn assert_cases(kind: KnownKind, healthy: &Value, cases: &[(&str, Value, &str)]) {
        let has_the_change =
            |commit: &str| ["old", "new"].contains(&commit).then_some(commit == "new");
        assert_eq!(kind.judge(healthy, &has_the_change), Verdict::Healthy);
        for (pointer, value, said) in cases {
            let mut object = healthy.clone();
            *object.pointer_mut(pointer).unwrap() = value.clone();
            let verdict = format!("{:?}", kind.judge(&object, &has_the_change));
            assert!(verdict.replace("(\"", ": ").starts_with(said), "{pointer}: {verdict}");
        }
    }

    #[test]
    fn a_workload_has_rolled_out_once_its_pods_are_new_and_available() {
        let status =
            json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "conditions": []});
        let deadline = json!([{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]);
        assert_cases(
            Deployment,
            &json!({"spec": {"replicas": 2}, "status": status}),
            &[
                ("/status/updatedReplicas", json!(null), "Undecided: 0 of 2 replicas are updated"),
                ("/status/replicas", json!(3), "Undecided: 1 of the old"),
                ("/status/availableReplicas", json!(1), "Undecided: 1 of 2 updated"),
                ("/status/conditions", deadline, "Failed"),
            ],
        );
        let spec = json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": 2}}});
        let status = json!({"readyReplicas": 3, "updatedReplicas": 1, "currentRevision": "a", "updateRevision": "b"});
        assert_cases(
            StatefulSet,
            &json!({"spec": spec, "status": status}),
            &[
                ("/status/readyReplicas", json!(2), "Undecided: 2 of 3 pods are ready"),
                ("/spec/updateStrategy/rollingUpdate/partition", json!(0), "Undecided: 1 of 3"),
                ("/spec/updateStrategy", json!({"type": "OnDelete"}), "Undecided: 1 of 3"),
                (
                    "/spec/updateStrategy",
                    json!({"type": "RollingUpdate"}),
                    "Undecided: not every pod",
                ),
            ],
        );
        let status =
            json!({"desiredNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2});
        assert_cases(
            DaemonSet,
            &json!({"status": status}),
            &[
                ("/status/updatedNumberScheduled", json!(1), "Undecided: 1 of 2 pods are updated"),
                ("/status/numberAvailable", json!(1), "Undecided: 1 of 2 pods are available"),
            ],
        );
        assert_cases(
            Job,
            &json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}}),
            &[
                ("/status", json!({"active": 1}), "Undecided"),
                ("/status/conditions/0/type", json!("Failed"), "Failed"),
            ],
        );
        assert_cases(
            ArgoRollout,
            &json!({"spec": {}, "status": {"phase": "Healthy", "workloadObservedGeneration": "1"}}),
            &[
                ("/status/phase", json!("Paused"), "Undecided: it is Paused"),
                ("/status/phase", json!("Degraded"), "Failed"),
                (
                    "/spec",
                    json!({"workloadRef": {"name": "web"}}),
                    "Undecided: the status is about an earlier",
                ),
            ],
        );
    }

    #[test]
    fn an_application_neither_passes_nor_fails_on_the_old_revision() {
        let status = |sync: Value, health: &str| {
            let operation = json!({"phase": "Failed", "syncResult": {"revision": "old"}});
            json!({"sync": sync, "health": {"status": health}, "operationState": operation})
        };
        let synced = |revision: &str| json!({"status": "Synced", "revision": revision});
        let several = |own: &str| json!({"status": "Synced", "revisions": ["1.2.3", own]});
        assert_cases(
            ArgoApplication,
            &json!({"status": status(synced("new"), "Healthy")}),
            &[
                ("/status/sync", synced("old"), "Undecided: its revision old is from before"),
                ("/status", status(synced("old"), "Degraded"), "Undecided"),
                ("/status/sync", synced("other"), "Undecided: its revision other is no commit"),
                ("/status/sync", several("old"), "Undecided"),
                ("/status/sync", several("new"), "Healthy"),
                ("/status/sync/status", json!("OutOfSync"), "Undecided: it is OutOfSync"),
                ("/status/operationState/phase", json!("Running"), "Undecided"),
                ("/status/operationState/syncResult/revision", json!("new"), "Failed: its sync"),
                ("/status/health/status", json!("Progressing"), "Undecided"),
                ("/status/health/status", json!("Degraded"), "Failed"),
            ],
        );
    }

    #[test]
    fn a_kustomization_neither_passes_nor_fails_on_the_old_revision() {
        let status = |applied: &str, tried: &str, kind: &str| {
            json!({
                "lastAppliedRevision": applied, "lastAttemptedRevision": tried,
                "lastAppliedOriginRevision": null, "conditions": [{"type": kind, "status": "True"}],
            })
        };
        let (old, new) = ("main@sha1:old", "main@sha1:new");
        assert_cases(
            FluxKustomization,
            &json!({"status": status(new, new, "Ready")}),
            &[
                (
                    "/status/lastAppliedRevision",
                    json!(old),
                    "Undecided: its revision old is from before",
                ),
                ("/status/lastAppliedRevision", json!("main/new"), "Healthy"),
                ("/status/lastAppliedOriginRevision", json!(old), "Undecided"),
                ("/status/conditions/0/status", json!("False"), "Undecided: it is not Ready"),
                ("/status", status(old, old, "Stalled"), "Undecided"),
                ("/status", status(old, new, "Stalled"), "Failed: it has stalled"),
            ],
        );
    }
}
