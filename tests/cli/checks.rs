//! Checks by command and by URL: their conditions, their templates, and when they run.

use serde_json::{Value, json};

use crate::kit::{CHECK, Fleet, Ran, eventually};
use crate::mock::Mock;

const NEW_VERSION: &str =
    r#"success_conditions = [{ path = "$.version", value = "{{ model.prerelease_version }}" }]"#;
const DEPLOY: &str = "update --ring 0 --through all prerelease_version 17.4.1";

fn fleet(check: &str) -> Fleet {
    Fleet::with_config(
        &[1, 1],
        "",
        &format!("[[check]]\nname = 'ready'\ninterval = '50ms'\n{check}\n"),
    )
}

/// A fleet whose check always gets this answer.
fn answering(answer: &str, conditions: &str) -> Fleet {
    let fleet = fleet(&format!("command = ['cat', 'answer']\ntimeout = '200ms'\n{conditions}"));
    fleet.write("answer", answer);
    fleet.commit();
    fleet.author(DEPLOY);
    fleet
}

#[test]
fn a_healthy_answer_from_the_old_version_is_polled_until_the_new_one_answers() {
    let mut answers =
        [(503, "down"), (200, "<html>"), (200, r#"{"version": "17.4.0"}"#)].into_iter();
    let cell = Mock::new(move |_| {
        let (status, body) = answers.next().unwrap_or((200, r#"{"version": "17.4.1"}"#));
        (status, body.into())
    });
    let fleet = fleet(&format!("url = '{}/{{{{ cell }}}}'\n{NEW_VERSION}", cell.url));
    let id = fleet.author(DEPLOY);
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
    assert!(cell.asked()[..4].iter().all(|asked| asked.url == "/cell-01"));
}

#[test]
fn a_timeout_says_which_condition_never_held_and_what_was_seen() {
    let fleet = answering(r#"{"version": "17.4.0"}"#, NEW_VERSION);
    fleet
        .ringctl("run")
        .exits(1)
        .says(r#"timed out after 200ms: $.version should be "17.4.1", and is "17.4.0""#);
    assert_eq!(fleet.cells_at("prerelease_version", "17.4.1"), ["cell-01"]);
}

#[test]
fn every_success_condition_must_hold() {
    let both = "success_conditions = [{ path = '$.a', value = 1 }, { path = '$.b', value = 1 }]";
    answering(r#"{"a": 1}"#, both)
        .ringctl("run")
        .exits(1)
        .says("$.b should be 1, and matches nothing");
    answering(r#"{"a": 1, "b": 1}"#, both).ringctl("run").success();
}

#[test]
fn failure_wins_and_reports_the_custom_message_before_the_cells_own() {
    let answer = r#"{"version": "17.4.1", "phase": "Crashed", "message": "out of memory"}"#;
    for (keys, said) in [
        (
            ", error_msg_path = '$.message', custom_error_msg = '{{ cell }} crashed'",
            "cell-01 crashed",
        ),
        (", error_msg_path = '$.message'", ": out of memory"),
        (", error_msg_path = '$.absent'", r#"$.phase is "Crashed""#),
    ] {
        let failure = format!(
            "failure_conditions = [{{ path = '$.x', value = 1 }}, {{ path = '$.phase', value = 'Crashed'{keys} }}]"
        );
        answering(answer, &format!("{NEW_VERSION}\n{failure}"))
            .ringctl("run")
            .exits(1)
            .says(said)
            .omits("timed out");
    }
}

#[test]
fn no_data_is_no_pass_even_with_only_failure_conditions() {
    let failure = "failure_conditions = [{ path = '$.phase', value = 'Crashed' }]";
    answering("", failure).ringctl("run").exits(1).says("the answer is empty");
    answering("ok", failure).ringctl("run").exits(1).says("not JSON");
}

#[test]
fn the_right_answer_with_a_bad_exit_or_status_is_no_pass() {
    let cell = Mock::new(|_| (500, r#"{"version": "17.4.1"}"#.into()));
    for (source, said) in [
        (format!("url = '{}'", cell.url), "it answers 500"),
        (
            r#"command = ['sh', '-c', 'echo {\"version\": \"17.4.1\"}; exit 4']"#.into(),
            "exited with status 4",
        ),
    ] {
        let fleet = fleet(&format!("{source}\ntimeout = '200ms'\n{NEW_VERSION}"));
        fleet.author(DEPLOY);
        fleet.ringctl("run").exits(1).says(said);
    }
}

#[test]
fn a_check_that_hangs_times_out() {
    let fleet = fleet("command = ['sleep', '600']\ntimeout = '200ms'");
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(1).says("timed out after 200ms");
}

#[test]
fn a_models_text_stays_text_in_a_url_a_header_and_a_script() {
    let cell = Mock::new(|_| (200, String::new()));
    let mut fleet = fleet(&format!(
        r#"url = "{}/{{{{ model.note }}}}"
token_env = "CELL_TOKEN"
headers = {{ x-note = "{{{{ model.note }}}}" }}
[[check]]
name = "script"
command = ["sh", "-c", '''printf '%s\n' {{{{ model.note }}}} "{{{{ model.note }}}}" '{{{{ model.note }}}}' > "$SCRATCH/seen"''']"#,
        cell.url
    ));
    fleet.env.push(("CELL_TOKEN".into(), "cell-secret\n".into()));
    let note = r#"a/b?'"; $(exit 1)"#;
    fleet.author(&format!("update --ring 0 --create note {}", shlex::try_quote(note).unwrap()));
    fleet.ringctl("run").success();
    assert_eq!(fleet.lines("seen"), [note; 3]);
    let asked = &cell.asked()[0];
    assert_eq!(asked.url, "/a%2Fb%3F%27%22%3B%20%24%28exit%201%29");
    assert!(asked.headers.contains(&format!("x-note: {note}")));
    assert!(asked.headers.contains(&"authorization: Bearer cell-secret".into()));
}

#[test]
fn an_invalid_check_is_refused_with_its_line_and_a_way_out() {
    for (check, said) in [
        (
            "command = ['true']\nsuccess_conditions = [{ path = '{.status.phase}', value = 1 }]",
            "write `$.status.phase`",
        ),
        ("url = 'http://{{ cel }}.invalid/'", "did you mean `cell`?"),
        ("url = 'cell.invalid/up'", "starts with http://"),
        ("prometheus = { url = 'http://a.invalid', query = 'up' }", "needs a bound"),
        (
            "prometheus = { url = 'http://a.invalid', query = 'up', min = 2, max = 1 }",
            "no value is within",
        ),
        ("timeout = '1m'", "exactly one of"),
    ] {
        fleet(check).ringctl("validate").exits(2).says(said).says("ringctl.toml:");
    }
}

#[test]
fn a_field_that_a_model_lacks_stops_the_step_before_any_edit() {
    let fleet = fleet("command = ['true', '{{ model.region }}']");
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(1).says("cell-01").says("no value for `{{ model.region }}`");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
}

#[test]
fn a_cell_that_falls_sick_in_a_wait_or_a_soak_stops_the_rollout() {
    for (sizes, timer) in [(&[2][..], "steps = [50, 100]\nwait = '1h'"), (&[1, 1], "soak = '1h'")] {
        let fleet = Fleet::with_config(sizes, timer, CHECK);
        let id = fleet.author(DEPLOY);
        let engine = fleet.spawn("run --wait");
        eventually("the timer runs", || {
            fleet.json(&format!("show {id}"))["waiting"]["until"].is_string()
        });
        fleet.flag("sick-cell-01", true);
        engine.finish().exits(1).says("$.ok is false");
        assert_eq!(fleet.state(&id), "failed");
        assert_eq!(fleet.cells_at("prerelease_version", "17.4.1"), ["cell-01"]);
    }
}

#[test]
fn a_cell_that_fell_sick_between_two_runs_stops_the_next_step() {
    let fleet = Fleet::with_config(&[2], "steps = [50, 100]\nwait = '1h'", CHECK);
    let id = fleet.author(DEPLOY);
    fleet.ringctl("run").success();
    fleet.flag("sick-cell-01", true);
    fleet.ringctl(&format!("promote {id} --now")).success();
    fleet.ringctl("run").exits(1);
    assert_eq!(fleet.cells_at("prerelease_version", "17.4.1"), ["cell-01"]);
}

#[test]
fn status_names_the_sick_cell_that_holds_a_change_until_it_has_recovered() {
    let fleet = Fleet::with_config(&[1, 1], "", CHECK);
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    fleet.flag("sick-cell-01", true);
    fleet.ringctl(&format!("promote {id}")).success();
    fleet.ringctl("run").success();
    fleet
        .ringctl("status")
        .prints("cell-01, which it has passed, fails check ready")
        .prints("→ ringctl quarantine cell-01")
        .prints("next: ringctl check --cell cell-01");
    let tip = fleet.tip();
    fleet.ringctl("run").success();
    assert_eq!(fleet.tip(), tip);

    fleet.flag("sick-cell-01", false);
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn kubectl_is_told_the_cells_own_kubeconfig_and_context() {
    let check = "[[check]]\nname = 'up'\ntimeout = '1m'\nsuccess_queries = [{ path = '$.up', value = true }]\n\
failure_queries = [{ path = '$.up', value = false }]\n\
kubernetes = { resource = 'pods', kubeconfig = 'kube/{{ cell }}', context = 'r{{ ring }}' }";
    let mut fleet = Fleet::with_config(&[1], "", check);
    fleet.script("bin/kubectl", r#"echo "$1 $2" >> "$SCRATCH/flags"; echo '{"up": true}'"#);
    fleet.commit();
    let path = format!("{}/bin:{}", fleet.root.display(), std::env::var("PATH").unwrap());
    fleet.env.push(("PATH".into(), path));
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    assert_eq!(fleet.lines("flags"), ["--context=r0 --kubeconfig=kube/cell-01"]);
}

#[test]
fn success_needs_every_match_and_failure_needs_any() {
    let conditions = "success_conditions = [{ path = '$.pods[*]', value = 'up' }]\n\
failure_conditions = [{ path = '$.pods[*]', value = 'crashed' }]";
    let run = |pods: &str| answering(&format!(r#"{{"pods": {pods}}}"#), conditions).ringctl("run");
    run(r#"["up", "up"]"#).success();
    run(r#"["up", "starting"]"#).exits(1).says(r#"and is "starting""#);
    run(r#"["up", "crashed"]"#).exits(1).says(r#"is "crashed""#).omits("timed out");
    run("[]").exits(1).says("matches nothing");
}

#[test]
fn a_redirect_passes_only_on_what_conditions_find_there() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let url = format!("url = 'http://{}/status'\ntimeout = '200ms'", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let status = if request.url() == "/status" { 302 } else { 200 };
            let onward: tiny_http::Header = "location: /elsewhere".parse().unwrap();
            let answer = tiny_http::Response::from_string(r#"{"version": "17.4.1"}"#);
            request.respond(answer.with_status_code(status).with_header(onward)).ok();
        }
    });
    let run = |conditions: &str| {
        let fleet = fleet(&format!("{url}\n{conditions}"));
        fleet.author(DEPLOY);
        fleet.ringctl("run")
    };
    run("").exits(1).says("it redirects");
    run(NEW_VERSION).success();
}

#[test]
fn a_partial_answer_is_polled_until_a_whole_one_comes() {
    let mut looks = 0;
    let metrics = Mock::new(move |_| {
        looks += 1;
        let partial = looks < 4;
        let data = json!({"resultType": "scalar", "result": [1, if partial { "0" } else { "7" }]});
        (200, json!({"status": "success", "isPartial": partial, "data": data}).to_string())
    });
    let fleet = fleet(&format!("prometheus = {{ url = '{}', query = 'q', max = 0 }}", metrics.url));
    fleet.author(DEPLOY);
    fleet.ringctl("run").exits(1).says("is 7");
    assert_eq!(fleet.cells_at("prerelease_version", "17.4.1"), ["cell-01"]);
}

/// Deploys to a cluster whose CRD has this annotation, and whose object is at generation 8.
fn deploy_to_cluster(annotation: Option<&str>, rest: &str, mut status: Value) -> (Fleet, Ran) {
    let mut fleet =
        fleet(&format!("timeout = '200ms'\nkubernetes.resource = 'tenants.example.com'\n{rest}"));
    status["observedGeneration"] = 8.into();
    let annotations = json!({"krane.shopify.io/instance-rollout-conditions": annotation});
    fleet.write("crd", &json!({"metadata": {"annotations": annotations}}).to_string());
    fleet.write("object", &json!({"metadata": {"generation": 8}, "status": status}).to_string());
    let kubectl = r#"case "$*" in
*api-resources*) echo tenants example.com/v1 true Tenant;;
*customresourcedefinitions*) cat crd;;
*) cat object;;
esac"#;
    fleet.script("bin/kubectl", kubectl);
    fleet.commit();
    let path = format!("{}/bin:{}", fleet.root.display(), std::env::var("PATH").unwrap());
    fleet.env.push(("PATH".into(), path));
    fleet.author("update --cell cell-01 prerelease_version 17.4.1");
    let ran = fleet.ringctl("run");
    (fleet, ran)
}

fn condition(kind: &str, generation: u32) -> Value {
    json!({"type": kind, "status": "True", "observedGeneration": generation})
}

#[test]
fn a_kubernetes_check_with_no_conditions_edits_nothing() {
    let (fleet, ran) = deploy_to_cluster(None, "", json!({}));
    ran.exits(2).says("conditions = true").says("success_conditions = [");
    assert!(fleet.cells_at("prerelease_version", "17.4.1").is_empty());
}

#[test]
fn a_checks_failure_conditions_add_to_those_of_the_crd() {
    let own = "failure_conditions = [{ path = '$.status.phase', value = 'Lost' }]";
    let run = |status| deploy_to_cluster(Some("true"), own, status).1;
    run(json!({"conditions": [condition("Ready", 8)]})).success();
    run(json!({})).exits(1).says("timed out").says("Ready");
    run(json!({"conditions": [condition("Failed", 8)]})).exits(1).omits("timed out");
    run(json!({"conditions": [condition("Ready", 8)], "phase": "Lost"})).exits(1).says("Lost");
}

#[test]
fn a_condition_of_an_earlier_generation_neither_passes_nor_fails() {
    let usual =
        |conditions| deploy_to_cluster(Some("true"), "", json!({"conditions": conditions})).1;
    usual([condition("Ready", 7), condition("Failed", 7)])
        .exits(1)
        .says("timed out")
        .says("is stale");
    usual([condition("Ready", 8), condition("Failed", 7)]).success();

    let nested = json!({"parents": [{"conditions": [condition("A", 8), condition("B", 7)]}]});
    for own in [
        "success_conditions = [{ path = '$.status.parents[*].conditions[*].status', value = 'True' }]",
        "failure_conditions = [{ path = '$.status.parents[*].conditions[*].status', value = 'False' }]",
    ] {
        let rest = format!("kubernetes.observed_generation = false\n{own}");
        deploy_to_cluster(None, &rest, nested.clone()).1.exits(1).says("is stale");
    }
}

#[test]
fn an_annotation_is_read_as_krane_reads_it() {
    let status = json!({"db-state": ["Up", "Down"], "conditions": [condition("Ready", 8)]});
    let run = |annotation: &str| deploy_to_cluster(Some(annotation), "", status.clone()).1;
    run(" TRUE ").success();
    let test = |path: &str, value: Value| json!({"path": path, "value": value, "note": 1});
    let success = [test("status.db-state[*]", json!("Up")), test("$.status.error", Value::Null)];
    let with_failure = |failure: Value| {
        run(&json!({"v": 1, "success_conditions": success, "failure_conditions": failure})
            .to_string())
    };
    with_failure(Value::Null).success();
    with_failure(json!([test("$.status.db-state[*]", json!("Down"))])).success();
    with_failure(json!([test("$.status.address", Value::Null)])).exits(1).says("address is null");
}
