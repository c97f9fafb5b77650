//! `init` on repositories as teams lay them out.

use serde_json::{Value, json};

use crate::kit::{Fleet, model};
use crate::layouts::cells;

const VALUES: &str = "image:\n  tag: v1\nreplicas: 2\n";

/// The words of a line, with each `{a,b}` spelt out as a shell would.
fn expand(words: &str) -> Vec<String> {
    let one = |word: &str| match word.split_once('{') {
        None => vec![word.to_owned()],
        Some((start, rest)) => {
            let (choices, end) = rest.split_once('}').unwrap();
            choices.split(',').flat_map(|own| expand(&format!("{start}{own}{end}"))).collect()
        }
    };
    words.split_whitespace().flat_map(one).collect()
}

/// These files, each with what a file of its name usually holds.
fn repository(paths: &str) -> Fleet {
    let fleet = Fleet::empty();
    for path in expand(paths) {
        let object = |kind: &str| format!("apiVersion: v1\nkind: {kind}\nresources: [../base]\n");
        let text = match path.rsplit('/').next().unwrap() {
            "kustomization.yaml" | "apps.yaml" | "infrastructure.yaml" => object("Kustomization"),
            "deployment.yaml" => object("Deployment"),
            "service.yaml" => object("Service"),
            name if [".tfvars", ".tf", ".hcl", ".toml"].iter().any(|own| name.ends_with(own)) => {
                "size = 1\n".into()
            }
            name if name.ends_with(".json") => model(name),
            _ => VALUES.into(),
        };
        fleet.write(&path, &text);
    }
    fleet.commit();
    fleet
}

/// What `init` reports, once `validate` has taken its config without a word.
#[track_caller]
fn adopt(fleet: &Fleet, flags: &str) -> Value {
    let found = fleet.json(&format!("init {flags}"));
    assert_eq!(fleet.ringctl("validate").success().stderr, "", "{}", found["config"]);
    found
}

fn words(list: &Value) -> String {
    Vec::from_iter(list.as_array().unwrap().iter().map(|own| own.as_str().unwrap())).join(" ")
}

/// Such as `dev: a b; prod: c`.
fn rings(found: &Value) -> String {
    let ring = |own: &Value| format!("{}: {}", own["name"].as_str().unwrap(), words(&own["cells"]));
    Vec::from_iter(found["rings"].as_array().unwrap().iter().map(ring)).join("; ")
}

fn guesses(found: &Value, about: &str) -> bool {
    found["guesses"].as_array().unwrap().iter().any(|own| own["about"] == about)
}

/// `expected` has the models, the rings, the apps, the cells' other files and the shared ones.
#[track_caller]
fn assert_sure_of(paths: &str, expected: [&str; 5]) {
    let found = adopt(&repository(paths), "");
    let [models, apps, files, shared] =
        ["models", "apps", "files", "shared"].map(|key| words(&found[key]));
    assert_eq!([models, rings(&found), apps, files, shared], expected);
    assert!(!guesses(&found, "rings") && !guesses(&found, "models"), "{}", found["guesses"]);
}

const THREE: &str = "dev: dev; staging: staging; prod: prod";

#[test]
fn init_finds_helm_values_by_environment() {
    assert_sure_of(
        "Chart.yaml values.yaml values-{dev,staging,prod}.yaml templates/a.yaml .github/{dev,prod}.yaml",
        ["values-{cell}.yaml", THREE, "", "", "Chart.yaml templates/** values.yaml"],
    );
    assert_sure_of(
        "charts/{web,api}/{Chart,values}.yaml envs/{qa,prod-eu,prod-us}/{web,api}.yaml docs/{dev,prod}.yaml",
        [
            "envs/{cell}/{app}.yaml",
            "qa: qa; prod: prod-eu prod-us",
            "api web",
            "",
            "charts/{app}/**",
        ],
    );
    assert_sure_of(
        "envs/values-{dev,staging,prod}.yaml apps/{web,api}/{values,secrets}-{dev,prod}.yaml",
        [
            "apps/{app}/values-{cell}.yaml envs/values-{cell}.yaml",
            THREE,
            "api default web",
            "apps/{app}/secrets-{cell}.yaml",
            "",
        ],
    );
    assert_sure_of(
        "values/{web,web-api}-{dev,staging,prod}.yaml",
        ["values/{app}-{cell}.yaml", THREE, "web web-api", "", ""],
    );
}

#[test]
fn init_finds_kustomize_overlays_and_their_bases() {
    assert_sure_of(
        "base/{kustomization,deployment,service}.yaml overlays/{dev,staging,prod}/{kustomization,deployment}.yaml",
        ["overlays/{cell}/kustomization.yaml", THREE, "", "", "base/**"],
    );
    assert_sure_of(
        "parts/{web,api}/{ring-2/a,ring-2/b,ring-10/c,ring-2/base,ring-10/base}/kustomization.yaml",
        [
            "parts/{app}/{ring}/{cell}/kustomization.yaml",
            "ring-2: a b; ring-10: c",
            "api web",
            "",
            "parts/{app}/{ring}/base/**",
        ],
    );
    assert_sure_of(
        "overlays/{dev,staging,prod,prod/eu,prod/us}/kustomization.yaml",
        [
            "overlays/{cell}/kustomization.yaml overlays/{ring}/{cell}/kustomization.yaml",
            "dev: dev; staging: staging; prod: eu us",
            "",
            "",
            "overlays/{ring}/kustomization.yaml",
        ],
    );
}

#[test]
fn an_apps_base_does_not_put_it_into_a_ring_that_lacks_it() {
    let fleet = repository(
        "apps/{web,api}/{base,overlays/dev}/kustomization.yaml apps/web/overlays/prod/kustomization.yaml",
    );
    assert_eq!(words(&adopt(&fleet, "")["shared"]), "apps/{app}/base/**");
    fleet.commit();
    let preview = fleet.json("update --app api --ring dev --create namespace x --dry-run");
    assert_eq!((&preview["valid"], &preview["cells"]), (&json!(true), &json!(1)));
}

#[test]
fn init_takes_fluxs_apps_for_models_and_its_clusters_for_other_files() {
    assert_sure_of(
        "apps/{base,dev,staging,prod}/{web,api}/{kustomization,release}.yaml \
         clusters/{dev,staging,prod}/{apps,infrastructure,flux-system/sync}.yaml",
        [
            "apps/{cell}/{app}/kustomization.yaml",
            THREE,
            "api default web",
            "clusters/{cell}/**",
            "apps/base/{app}/**",
        ],
    );
}

#[test]
fn init_finds_terraform_variables() {
    assert_sure_of(
        "envs/{dev,staging,prod}/{main.tf,terraform.tfvars} modules/vpc/main.tf",
        ["envs/{cell}/terraform.tfvars", THREE, "", "", "modules/**"],
    );
    assert_sure_of(
        "main.tf vars/{dev,staging,prod}_config.tfvars",
        ["vars/{cell}_config.tfvars", THREE, "", "", "*.tf"],
    );
    assert_sure_of(
        "live/{prod,non-prod}/us-east-1/{db,web}/terragrunt.hcl live/{prod,non-prod}/account.hcl",
        [
            "live/{ring}/{cell}/{app}/terragrunt.hcl",
            "non-prod: non-prod-us-east-1; prod: prod-us-east-1",
            "db web",
            "",
            "live/{ring}/account.hcl",
        ],
    );
}

#[test]
fn init_tells_the_format_of_files_without_an_ending_and_of_json_with_comments() {
    let paths = "tags/{dev,staging,prod}/{web,api}";
    assert_sure_of(paths, ["tags/{cell}/{app}", THREE, "api web", "", ""]);
    let found = adopt(&repository(paths), "--models 'tags/{cell}/web'");
    assert_eq!(found["formats"], json!([{"files": "tags/*/web", "format": "yaml"}]));
    let fleet = repository("envs/dev.json");
    fleet.write("envs/prod.json", "{\n  // pinned\n  \"replicas\": 2\n}\n");
    assert_eq!(adopt(&fleet, "")["formats"], json!([{"files": "envs/*.json", "format": "jsonc"}]));
}

#[test]
fn init_gives_each_stage_its_own_ring_in_order() {
    let fleet = repository("envs/{production,staging,integration,prod-canary,local}.yaml");
    let found = adopt(&fleet, "--models 'envs/{cell}.yaml'");
    assert!(!guesses(&found, "rings"));
    fleet.commit();
    let order = ["local", "integration", "staging", "prod-canary", "production"];
    assert_eq!(cells(&fleet), order.map(|name| format!("{name}:{name}")));
}

#[test]
fn init_says_that_an_order_is_a_guess_wherever_names_leave_a_doubt() {
    for names in [
        "dev,prod,demo",
        "staging,uat,prod",
        "dev,test-hub-prod",
        "0-prod,1-dev",
        "tier1,tier2",
        "dev,1,2",
    ] {
        let fleet = repository(&format!("envs/{{{names}}}.yaml"));
        fleet.ringctl("init").success().says("guessed the order").says("pass --ring ");
        assert!(fleet.read("ringctl.toml").contains("# Guessed the order of the rings"), "{names}");
    }
}

#[test]
fn ring_flags_answer_the_guess_and_must_cover_every_cell() {
    let fleet = repository("envs/{dev,demo,prod-eu,prod-us}.yaml");
    assert_eq!(rings(&fleet.json("init --dry-run")), "dev: dev; prod: prod-eu prod-us; demo: demo");
    fleet.ringctl("init --ring dev --ring prod").exits(2).says("no --ring takes demo");
    fleet.ringctl("init --ring dve").exits(2).says("did you mean `dev`?");
    fleet.ringctl("init --ring 'a=x*' --ring 'b=*'").exits(2).says("no cell that is left is `x*`");
    assert_eq!(fleet.git("status --porcelain"), "");
    let found = adopt(&fleet, "--ring 'inner=d*' --ring prod-us --ring prod");
    assert_eq!(rings(&found), "inner: demo dev; prod-us: prod-us; prod: prod-eu");
    assert!(!guesses(&found, "rings"));
}

#[test]
fn init_takes_rings_from_a_field_where_the_names_say_nothing() {
    let fleet = Fleet::empty();
    for (cell, ring) in [("ant", "production"), ("bee", "staging"), ("cat", "production")] {
        fleet.write(&format!("cells/{cell}.yaml"), &format!("env: {ring}\n"));
    }
    assert_eq!(rings(&adopt(&fleet, "")), "staging: bee; production: ant cat");
}

#[test]
fn init_prefers_the_files_that_people_commit_to_and_names_the_others() {
    let fleet = repository("tenants/{a,b,c,d}.yaml deploy/{dev,prod}.yaml");
    assert_eq!(words(&fleet.json("init --dry-run")["models"]), "tenants/{cell}.yaml");
    fleet.commit_edit("deploy/dev.yaml", "v1", "v2");
    fleet
        .ringctl("init")
        .success()
        .prints("in deploy/{cell}.yaml")
        .says("--models 'tenants/{cell}.yaml'");
}

#[test]
fn init_calls_its_models_a_guess_where_no_name_says_what_they_are() {
    for (paths, models) in [
        ("data/{acme,globex}.toml", "data/{cell}.toml"),
        ("apps/{web,api}/{ant,bee}/values.yaml", "apps/{app}/{cell}/values.yaml"),
        ("deploy/{ant,bee}/{web,api}.yaml", "deploy/{cell}/{app}.yaml"),
        ("nets/early/{a,b}.toml nets/late/{c,d,a}.toml", "nets/{ring}/{cell}.toml"),
        ("config/{ant,bee}.yaml site/values.yaml secrets/{dev,prod}.yaml", "config/{cell}.yaml"),
        ("envs/{dev,prod}/{alerts,config}.yaml", "envs/{cell}/config.yaml"),
    ] {
        let found = adopt(&repository(paths), "");
        assert_eq!(words(&found["models"]), models);
        assert!(guesses(&found, "models"), "{paths}");
    }
}

#[test]
fn init_takes_a_schema_only_if_it_passes_every_model() {
    let fleet = repository("clusters/{a,b}/cluster.yaml");
    let schema =
        |required| json!({"properties": {"image": {}, "replicas": {}}, "required": [required]});
    fleet.write("schemas/cluster.json", &schema("replicas").to_string());
    fleet.ringctl("init --dry-run").success().prints("schema = \"schemas/cluster.json\"");
    fleet.write("schemas/cluster.json", &schema("fqdn").to_string());
    assert_eq!(adopt(&fleet, "")["left_out"][0]["reason"], "as a schema, it refuses 2 models");
}

#[test]
fn init_names_only_a_deployment_field_that_it_is_sure_of_and_suggests_others() {
    let fleet = repository("envs/{dev,prod}.json");
    adopt(&fleet, "");
    assert!(fleet.read("ringctl.toml").contains("deployment_fields = [\"prerelease_version\"]"));
    let fleet = repository("envs/{dev,prod}.yaml");
    assert!(adopt(&fleet, "")["guesses"][0]["guess"].as_str().unwrap().contains("image.tag"));
    fleet.commit();
    fleet.ringctl("update --ring dev image.tag v2 replicas 3").success();
}

#[test]
fn init_leaves_out_what_it_cannot_edit_and_says_so_without_quoting_it() {
    let fleet = repository("clusters/{a,b}/values.yaml");
    fleet.write("clusters/c [old]/values.yaml", "password: [hunter2\n");
    fleet.write("clusters/d/values.yaml", "image: x\nsops: {mac: y}\n");
    std::os::unix::fs::symlink("a", fleet.root.join("clusters/e")).unwrap();
    fleet.ringctl("init --dry-run").success().says("left out clusters/c").omits("hunter2");
    let found = adopt(&fleet, "");
    assert_eq!(
        (rings(&found).as_str(), found["left_out"].as_array().unwrap().len()),
        ("0: a b", 3)
    );
}

#[test]
fn init_finds_rings_by_folder_and_moves_no_file() {
    let fleet = Fleet::empty();
    for path in ["envs/prod/a", "envs/prod/b", "envs/dev/a", "envs/staging/c"] {
        fleet.write(&format!("{path}.json"), &model(path));
    }
    fleet.write("envs/prod/defaults.json", "{\"other\": 1}");
    fleet.write("package.json", "{\"name\": \"x\"}");
    fleet.commit();
    fleet.ringctl("init --dry-run").success().prints("steps = [10, 25, 50, 100]");
    assert_eq!(fleet.git("status --porcelain"), "");
    fleet.ringctl("init").success();
    assert_eq!(fleet.git("status --porcelain"), "?? ringctl.toml");
    fleet.ringctl("cells").exits(2).says("git add ringctl.toml");
    fleet.commit();
    assert_eq!(cells(&fleet), ["dev-a:dev", "staging-c:staging", "prod-a:prod", "prod-b:prod"]);
    fleet.ringctl("init").exits(1).says("already");
}

#[test]
fn init_finds_a_folder_for_each_cell() {
    let fleet = Fleet::empty();
    for name in ["eu", "us", "canary", "templates"] {
        fleet.write(&format!("clusters/{name}/values.yaml"), "tier: premium\nsize: 1\n");
    }
    fleet.ringctl("init").success();
    fleet.commit();
    assert_eq!(cells(&fleet), ["canary:0", "eu:1", "us:1"]);
    fleet.ringctl("validate").success();
}

#[test]
fn init_says_when_it_finds_nothing() {
    let fleet = Fleet::empty();
    fleet.ringctl("init").exits(2).says("--models");
    fleet.ringctl("init --models 'x/{cell}.json'").exits(2).says("no file matches");
}
