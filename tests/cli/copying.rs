//! Promotion by copying what an inner ring holds.

use crate::apps::{fleet, staged};

#[test]
fn each_app_of_a_release_gets_the_value_that_its_source_held_when_it_was_asked_for() {
    let fleet = fleet("", "");
    fleet.commit_edit("apps/web/values-dev.yaml", "v1", "'1.30'");
    fleet.commit_edit("apps/api/values-dev.yaml", "v1", "v7");
    let id = fleet.author("update --app web --app api --ring 1 --copy image");
    fleet.commit_edit("apps/api/values-dev.yaml", "v7", "v8");
    fleet.ringctl("run").success();
    assert_eq!(fleet.read("apps/web/values-us.yaml"), "image: \"1.30\"\nreplicas: 1\n");
    assert_eq!(fleet.read("apps/api/values-eu.yaml"), "image: v7\nreplicas: 1\n");
    assert_eq!(fleet.json(&format!("show {id}"))["kind"], "deployment");
}

#[test]
fn elements_are_copied_by_name_and_a_bare_yes_stays_bare() {
    let fleet = fleet("", "");
    let file = "--file clusters/{cell}/net/dns.yaml";
    fleet.write(
        "clusters/dev/net/dns.yaml",
        "on: yes\nall: [{name: a, tag: 2}, {name: b, tag: 3}]\n",
    );
    fleet
        .write("clusters/eu/net/dns.yaml", "on: no\nall: [{name: b, tag: 1}, {name: a, tag: 1}]\n");
    fleet.commit();
    fleet.carry_out(&format!("update --cell eu {file} --copy on --copy all[*].tag"));
    assert_eq!(
        fleet.read("clusters/eu/net/dns.yaml"),
        "on: yes\nall: [{name: b, tag: 3}, {name: a, tag: 2}]\n"
    );
}

#[test]
fn a_source_that_disagrees_or_has_not_passed_is_refused_by_name() {
    let fleet = fleet("", "");
    let copy = |words: &str| fleet.ringctl(&format!("update --app web --copy image {words}"));
    copy("--ring 0").exits(2).says("--copy-from");
    fleet.commit_edit("apps/web/values-us.yaml", "v1", "v0");
    copy("--ring 0 --copy-from 1").exits(1).says("disagree").says("web/eu").says("web/us");
    copy("--ring 0 --copy-from us --dry-run").success().prints("v1 → v0");

    fleet.flag("fail-web-dev", true);
    fleet.author("update --app web --ring 0 --only image v2");
    fleet.ringctl("run").exits(1);
    copy("--ring 1").exits(1).says("still pending on web/dev");
    fleet.author("quarantine dev --reason sick");
    copy("--ring 1").exits(1).says("in quarantine: web/dev");
}

#[test]
fn a_folder_is_copied_as_it_is_and_comes_back_on_a_revert() {
    let fleet = fleet("", "");
    fleet.write("base/web/0/base.yaml", "# tuned\ncpu: 4\nflags: []\n");
    fleet.script("base/web/0/hooks/start", "true");
    fleet.write("base/web/1/old.yaml", "gone: soon\n");
    fleet.commit();
    let before = fleet.tip();
    let words = "--ring 1 --copy-file base/{app}/{ring}";
    fleet
        .ringctl(&format!("update --dry-run {words}"))
        .success()
        .prints("cpu: 1 → 4")
        .prints("(absent) → 2 lines, executable");
    let id = fleet.carry_out(&format!("update {words}"));
    assert_eq!(fleet.git("rev-parse main:base/web/1"), fleet.git("rev-parse main:base/web/0"));
    assert_eq!(staged(&fleet), ["web eu", "web us"]);
    fleet.ringctl("drift").success();
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.git(&format!("diff --name-only {before} main -- . :!.ringctl")), "");
}

#[test]
fn a_copied_file_is_caught_up_on_guards_a_repair_and_drifts_like_a_value() {
    let fleet = fleet("", "");
    fleet.commit_edit("clusters/dev/net/dns.yaml", "60", "5");
    fleet.carry_out("quarantine us --reason lag");
    fleet.carry_out("update --ring 1 --copy-file clusters/{cell}/net/dns.yaml");
    fleet.commit_edit("clusters/us/net/dns.yaml", "60", "61");
    fleet.ringctl("restore us").exits(1).says("would overwrite the repair to `ttl`");
    fleet.carry_out("restore us --overwrite ttl");
    assert_eq!(fleet.read("clusters/us/net/dns.yaml"), "ttl: 5\n");

    fleet.commit_edit("clusters/us/net/dns.yaml", "5", "6");
    let drift = fleet.ringctl("drift --format json").exits(1).json();
    fleet.carry_out(
        drift["drift"][0]["command"].as_str().unwrap().strip_prefix("ringctl ").unwrap(),
    );
    assert_eq!(fleet.read("clusters/us/net/dns.yaml"), "ttl: 5\n");
    fleet.ringctl("drift").success();
}

#[test]
fn a_copied_model_is_a_deployment_if_only_that_differs_and_is_refused_if_more_does() {
    let fleet = fleet("", "");
    let copy = "update --dry-run --app web --ring 1 --copy-file apps/{app}/values-{cell}.yaml";
    fleet.commit_edit("apps/web/values-dev.yaml", "v1", "v2");
    fleet.ringctl(copy).success().prints("a deployment");
    fleet.commit_edit("apps/web/values-dev.yaml", "replicas: 1", "replicas: 2");
    fleet.ringctl(copy).exits(1).says("cannot mix");
}

const DNS: &str = "clusters/{cell}/net/dns.yaml";

#[test]
fn a_copied_value_is_read_as_at_its_source_or_else_refused() {
    let fleet = fleet("", "");
    let (source, path) = ("clusters/dev/net/dns.yaml", "clusters/eu/net/dns.yaml");
    let copy = format!("update --app default --cell eu --file {DNS} --create --copy v");
    for (value, old, is_copied) in [
        ("\"on\"", "v: off\n", true),
        ("\"on\"", "v: on\n", true),
        ("on", "v: \"on\"\n", true),
        ("yes", "", true),
        ("0644", "", true),
        ("2027-01-01", "", true),
        ("!Ref a", "v: !Ref b\n", true),
        ("!Ref a", "", false),
        ("!Ref a", "v: !Sub b\n", false),
        ("a", "v: !Sub b\n", false),
        ("[!Ref a]", "", false),
        ("{80: http}", "", false),
    ] {
        fleet.write(source, &format!("v: {value}\n"));
        fleet.write(path, &format!("ttl: 60\n{old}"));
        fleet.commit();
        fleet.ringctl(&copy).exits(i32::from(!is_copied));
        fleet.ringctl("run").success();
        let wanted = if is_copied { &fleet.read(source) } else { old };
        assert_eq!(fleet.read(path), format!("ttl: 60\n{wanted}"));
    }
}

#[test]
fn a_copy_and_an_edit_of_one_file_are_no_drift_in_either_order_and_are_reverted() {
    let (copy, edit) = (format!("--copy-file {DNS}"), format!("--file {DNS} ttl 7"));
    for (words, left) in [([&copy, &edit], "ttl: 7\n"), ([&edit, &copy], "ttl: 5\n")] {
        let fleet = fleet("", "");
        fleet.commit_edit("clusters/dev/net/dns.yaml", "60", "5");
        let id = fleet.carry_out(&format!("update --ring 1 {} {}", words[0], words[1]));
        assert_eq!(fleet.read("clusters/us/net/dns.yaml"), left);
        fleet.ringctl("drift").success();
        fleet.carry_out(&format!("revert {id}"));
        assert_eq!(fleet.read("clusters/us/net/dns.yaml"), "ttl: 60\n");
    }
}

#[test]
fn a_kept_repair_does_not_keep_the_rest_of_a_copied_file_away() {
    let fleet = fleet("", "");
    fleet.commit_edit("clusters/dev/net/dns.yaml", "60", "5");
    fleet.carry_out("quarantine us --reason lag");
    fleet.ringctl(&format!("update --ring 1 --copy-file {DNS}")).success().omits("skips the inner");
    fleet.ringctl("run").success();
    fleet.commit_edit("clusters/us/net/dns.yaml", "60", "60\nfix: 1");
    fleet.carry_out("restore us --keep fix");
    assert_eq!(fleet.read("clusters/us/net/dns.yaml"), "ttl: 5\nfix: 1\n");
}

#[test]
fn a_folder_with_a_symlink_is_refused_with_a_way_on() {
    let fleet = fleet("", "");
    std::os::unix::fs::symlink("dns.yaml", fleet.root.join("clusters/dev/net/link")).unwrap();
    fleet.commit();
    let ran = fleet.ringctl("update --ring 1 --copy-file clusters/{cell}/net").exits(1);
    ran.says("link is a symlink").says("one by one").omits("fleet.exclude");
}
