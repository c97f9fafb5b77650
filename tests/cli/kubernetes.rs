//! Rollouts gated by custom resources on a real API server. The tests play the controller.

use serde_json::{Value, json};

use crate::kit::{Fleet, Ran, Running, eventually};

const CONDITIONS: &str = "krane.shopify.io/instance-rollout-conditions";
const DEPLOY: &str = "update --ring 0 --through all prerelease_version 17.4.1";

/// A fleet of two rings, and a kind of resource that no other test uses.
struct Cluster {
    fleet: Fleet,
    kind: String,
    group: String,
}

impl Cluster {
    fn new(annotations: &Value, source: &str, rest: &str) -> Self {
        let group = format!("test{}.example.com", fastrand::u32(..));
        let check = format!(
            "[[check]]\nname = 'tenant'\nkubernetes = {{ resource = 'Tenant.{group}'{source} }}\n{rest}"
        );
        Self::of("Tenant", &group, annotations, &check)
    }

    fn of(kind: &str, group: &str, annotations: &Value, check: &str) -> Self {
        let check = check.replace("[[check]]\n", "[[check]]\ninterval = '100ms'\n");
        let mut fleet = Fleet::with_config(&[1, 1], "", &check);
        fleet.env.push(("KUBECONFIG".into(), std::env::var("KUBECONFIG").expect("run .ci/health")));
        // The real kubectl, counting the times that an object is read.
        let path = std::env::var("PATH").unwrap();
        let wrapper = format!(
            "PATH='{path}' kubectl \"$@\" || exit\ncase $* in *' cell-01') echo >> \"$SCRATCH/looks\"; esac"
        );
        fleet.script("bin/kubectl", &wrapper);
        fleet.commit();
        fleet.env.push(("PATH".into(), format!("{}/bin:{path}", fleet.root.display())));

        let cluster = Self { fleet, kind: kind.into(), group: group.into() };
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
        cluster.apply(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": annotations},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }));
        eventually("the kind is served", || {
            cluster.kubectl(&format!("get {plural}.{group}")).code == Some(0)
        });
        cluster
    }

    fn kubectl(&self, line: &str) -> Ran {
        Ran::of(self.fleet.program("kubectl").args(line.split(' ')))
    }

    fn apply(&self, object: &Value) {
        let file = self.fleet.scratch("object.json");
        std::fs::write(&file, object.to_string()).unwrap();
        self.kubectl(&format!("apply --server-side --validate=false -f {}", file.display()))
            .success();
    }

    fn put(&self, metadata: &Value, spec: &Value) {
        let version = format!("{}/v1", self.group);
        self.apply(
            &json!({"apiVersion": version, "kind": self.kind, "metadata": metadata, "spec": spec}),
        );
    }

    /// `object` is its name, and any flags that find it.
    fn report(&self, object: &str, status: &Value) {
        let patch = json!({ "status": status }).to_string();
        let line = format!(
            "patch {}.{} {object} --subresource=status --type=merge -p",
            self.kind, self.group
        );
        Ran::of(self.fleet.program("kubectl").args(line.split(' ')).arg(patch)).success();
    }

    fn tenant(&self, cell: &str, status: &Value) {
        self.put(&json!({ "name": cell }), &json!({}));
        self.report(cell, status);
    }

    /// The engine sees the cluster as it is now, and neither passes nor fails the first cell.
    fn assert_held(&self, engine: &mut Running) {
        let looks = self.fleet.lines("looks").len();
        eventually("the engine looks again", || {
            assert!(engine.child.try_wait().unwrap().is_none(), "{}", engine.stderr());
            self.fleet.lines("looks").len() >= looks + 3
        });
        assert!(!engine.stderr().contains("checks passed"), "{}", engine.stderr());
    }

    fn deploy(&self) -> Ran {
        self.fleet.author(DEPLOY);
        self.fleet.ringctl("run -v")
    }

    fn deployed(&self) -> Vec<String> {
        self.fleet.cells_at("prerelease_version", "17.4.1")
    }
}

fn condition(kind: &str, generation: u32) -> Value {
    let conditions = json!([{"type": kind, "status": "True", "message": "the quota is spent"}]);
    json!({ "observedGeneration": generation, "conditions": conditions })
}

/// The check of that name in the manual.
fn recipe(name: &str) -> String {
    let blocks = include_str!("../../docs/checks.md").split("```");
    let mut blocks = blocks.filter_map(|block| block.strip_prefix("toml\n"));
    blocks.find(|block| block.contains(&format!("name = \"{name}\""))).unwrap().to_owned()
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn a_stale_status_holds_the_rollout_a_ready_one_frees_it_and_a_failed_one_stops_it() {
    let cluster = Cluster::new(&json!({ CONDITIONS: "true" }), "", "");
    cluster.tenant("cell-02", &condition("Failed", 1));
    cluster.fleet.author(DEPLOY);
    let mut engine = cluster.fleet.spawn("run -v");
    cluster.assert_held(&mut engine);

    cluster.put(&json!({"name": "cell-01"}), &json!({"version": "17.4.0"}));
    cluster.put(&json!({"name": "cell-01"}), &json!({"version": "17.4.1"}));
    for stale in ["Ready", "Failed"] {
        cluster.report("cell-01", &condition(stale, 1));
        cluster.assert_held(&mut engine);
    }
    assert_eq!(cluster.deployed(), ["cell-01"]);

    cluster.report("cell-01", &condition("Ready", 2));
    engine.finish().exits(1).says("cell-02").says("the quota is spent");
    assert_eq!(cluster.deployed(), ["cell-01", "cell-02"]);
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn the_kind_sets_the_timeout_unless_the_instance_does() {
    let cluster = Cluster::new(
        &json!({CONDITIONS: "true", "krane.shopify.io/instance-timeout": "PT1S"}),
        "",
        "",
    );
    cluster.tenant("cell-01", &condition("Progressing", 1));
    cluster
        .deploy()
        .exits(1)
        .says("timed out after 1s")
        .says(r#""Ready")].status should be "True""#);

    let annotations = json!({"krane.shopify.io/timeout-override": "2S"});
    cluster.put(&json!({"name": "cell-01", "annotations": annotations}), &json!({"version": 2}));
    cluster.fleet.ringctl("retry").success();
    cluster
        .fleet
        .ringctl("run")
        .exits(1)
        .says("timed out after 2s")
        .says("observedGeneration is 1, and generation is 2");
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn an_annotations_own_conditions_count_in_both_spellings() {
    for word in ["conditions", "queries"] {
        let annotation = json!({
            format!("success_{word}"): [{"path": "$.status.replicas", "value": 3}],
            format!("failure_{word}"): [{"path": "$.status.phase", "value": "Lost", "custom_error_msg": "it is lost"}],
        });
        let cluster = Cluster::new(&json!({ CONDITIONS: annotation.to_string() }), "", "");
        cluster.tenant("cell-01", &json!({"observedGeneration": 1, "replicas": 3}));
        cluster
            .tenant("cell-02", &json!({"observedGeneration": 1, "replicas": 3, "phase": "Lost"}));
        cluster.deploy().exits(1).says("cell-01: checks passed").says("it is lost");
    }
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn conditions_in_the_config_win_over_the_annotation() {
    let cluster = Cluster::new(&json!({ CONDITIONS: "not even JSON" }), ", conditions = true", "");
    cluster.tenant("cell-01", &condition("Ready", 1));
    cluster.tenant("cell-02", &condition("Failed", 1));
    cluster.deploy().exits(1).says("cell-01: checks passed").says("the quota is spent");
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn a_resource_with_no_conditions_anywhere_stops_the_step_before_any_edit() {
    let cluster = Cluster::new(&json!({}), "", "timeout = '1s'");
    cluster.tenant("cell-01", &condition("Ready", 1));
    cluster.deploy().exits(2).says("has no conditions").says("conditions = true");
    assert!(cluster.deployed().is_empty());

    cluster.fleet.commit_edit("ringctl.toml", "resource =", "conditions = true, resource =");
    cluster
        .fleet
        .ringctl("run -v")
        .exits(1)
        .says("cell-01: checks passed")
        .says("cell-02 does not exist");
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn an_object_that_is_being_deleted_is_no_pass() {
    let cluster = Cluster::new(&json!({ CONDITIONS: "true" }), "", "timeout = '1s'");
    cluster.put(&json!({"name": "cell-01", "finalizers": ["example.com/hold"]}), &json!({}));
    cluster.kubectl(&format!("delete tenants.{} cell-01 --wait=false", cluster.group)).success();
    cluster.report("cell-01", &condition("Ready", 2));
    cluster.deploy().exits(1).says("is being deleted");
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn a_definition_that_may_not_be_read_is_no_pass() {
    let cluster =
        Cluster::new(&json!({ CONDITIONS: "true" }), ", context = 'reader'", "timeout = '1s'");
    let group = &cluster.group;
    cluster
        .kubectl(&format!("create role {group} --verb=get --resource=tenants.{group}"))
        .success();
    cluster.kubectl(&format!("create rolebinding {group} --role={group} --user=reader")).success();
    cluster.tenant("cell-01", &condition("Ready", 1));
    cluster.tenant("cell-02", &condition("Ready", 1));
    cluster.deploy().exits(1).says("forbidden");

    cluster.fleet.commit_edit("ringctl.toml", "context =", "conditions = true, context =");
    cluster.fleet.ringctl("retry").success();
    cluster.fleet.ringctl("run").success();
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn an_invalid_annotation_fails_before_any_cell_is_touched() {
    let bad_path = r#"{"success_conditions": [{"path": "$.[", "value": 1}]}"#;
    for annotation in ["{", r#"{"success_conditions": []}"#, bad_path] {
        let cluster = Cluster::new(&json!({ CONDITIONS: annotation }), "", "");
        cluster.deploy().exits(2).says(CONDITIONS).says("is invalid");
        assert!(cluster.deployed().is_empty());
    }
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn the_argo_cd_recipe_does_not_pass_on_the_previous_revision() {
    let missing = "failure_conditions = [{ path = '$.status.health.status', value = 'Missing' }]";
    let cluster =
        Cluster::of("Application", "argoproj.io", &json!({}), &(recipe("argo") + missing));
    cluster.kubectl("create namespace argocd").success();
    cluster.put(&json!({"name": "cell-01", "namespace": "argocd"}), &json!({}));
    let report = |health: &str| {
        let sync = json!({"status": "Synced", "revision": cluster.fleet.tip()});
        cluster.report("cell-01 -n argocd", &json!({"sync": sync, "health": {"status": health}}));
    };
    cluster.fleet.author("update --ring 0 prerelease_version 17.4.1");
    report("Missing");
    let mut engine = cluster.fleet.spawn("run -v");
    cluster.assert_held(&mut engine);
    cluster.report("cell-01 -n argocd", &json!({"health": {"status": "Healthy"}}));
    cluster.assert_held(&mut engine);
    report("Progressing");
    cluster.assert_held(&mut engine);
    report("Healthy");
    engine.finish().success();
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn the_helm_release_recipe_does_not_pass_on_the_previous_values() {
    let cluster =
        Cluster::of("HelmRelease", "helm.toolkit.fluxcd.io", &json!({}), &recipe("release"));
    cluster.kubectl("create namespace flux-system");
    let (metadata, object) =
        (json!({"name": "cell-01", "namespace": "flux-system"}), "cell-01 -n flux-system");
    cluster.fleet.write("rings/0/cell-01.json", r#"{"spec": {"values": {"a": 1, "b": "x"}}}"#);
    cluster.fleet.commit();
    cluster.put(&metadata, &json!({"values": {"a": 1, "b": "x"}}));
    cluster.report(object, &condition("Ready", 1));
    cluster.fleet.author("update --cell cell-01 spec.values.a 2");
    let mut engine = cluster.fleet.spawn("run -v");
    cluster.assert_held(&mut engine);
    cluster.put(&metadata, &json!({"values": {"a": 2, "b": "x"}}));
    cluster.assert_held(&mut engine);
    cluster.report(object, &condition("Ready", 2));
    engine.finish().success();
}

#[test]
#[ignore = "needs a Kubernetes API server"]
fn the_flux_recipe_passes_only_on_a_commit_that_holds_the_change() {
    let check = recipe("flux") + "timeout = '1s'";
    let cluster = Cluster::of("Kustomization", "kustomize.toolkit.fluxcd.io", &json!({}), &check);
    cluster.kubectl("create namespace flux-system");
    cluster.put(&json!({"name": "cell-01", "namespace": "flux-system"}), &json!({}));
    let apply_main = || {
        let mut status = condition("Ready", 1);
        status["lastAppliedRevision"] = format!("main@sha1:{}", cluster.fleet.tip()).into();
        cluster.report("cell-01 -n flux-system", &status);
    };
    cluster.fleet.author("update --ring 0 replicas 3");
    apply_main();
    cluster.fleet.ringctl("run").exits(1).says("is from before the change");
    // Main moves on from here, but not for this cell.
    apply_main();
    cluster.fleet.ringctl("retry").success();
    cluster.fleet.ringctl("run").success();
}

/// The real controllers make the ReplicaSets and the pods. With no node, the test plays the kubelet.
#[test]
#[ignore = "needs a Kubernetes API server"]
fn a_deployment_passes_once_it_has_rolled_out_and_fails_once_it_is_stuck() {
    let config = "[[stage]]\nname = 'apply'\ncommand = ['./apply']\n\
                  [[check]]\nname = 'pods'\nkubernetes = { resource = 'deployment' }";
    let cluster = Cluster::of("Tenant", "deployments.example.com", &json!({}), config);
    let fleet = &cluster.fleet;
    let labels = json!({"app": "web"});
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web:old"}]}});
    cluster.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "cell-01"},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }));
    fleet.script("apply", r#"kubectl set image deployment/cell-01 "web=web:$RINGCTL_HASH""#);
    fleet.configure_fleet("deployment_fields = ['prerelease_version']");
    let start_pods = || {
        let ready =
            r#"{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}"#;
        for pod in cluster.kubectl("get pods -o name").stdout.lines() {
            cluster.kubectl(&format!("patch {pod} --subresource=status -p {ready}"));
        }
    };
    eventually("the old version runs", || {
        start_pods();
        cluster.kubectl("rollout status deployment/cell-01 --timeout=1s").code == Some(0)
    });

    fleet.author("update --ring 0 --only prerelease_version 17.4.1");
    let mut engine = fleet.spawn("run -v");
    cluster.assert_held(&mut engine);
    eventually("the new version runs", || {
        start_pods();
        engine.child.try_wait().unwrap().is_some()
    });
    engine.finish().success();

    cluster
        .kubectl(r#"patch deployment cell-01 -p {"spec":{"progressDeadlineSeconds":2}}"#)
        .success();
    cluster.fleet.author("update --ring 0 --only prerelease_version 17.4.2");
    fleet.ringctl("run").exits(1).says("exceeded its progress deadline");
}
