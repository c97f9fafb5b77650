//! A commit or a branch, rolled out ring by ring.

use std::fs;

use crate::apps::{CELLS, fleet, staged};
use crate::kit::Fleet;

/// Commits what `work` does on the branch `name`, and goes back to main.
pub fn branch(fleet: &Fleet, name: &str, work: impl FnOnce()) {
    fleet.git(&format!("checkout -q -b {name}"));
    work();
    fleet.git("add -A");
    fleet.git("commit -qm 'Work from an editor'");
    fleet.git("checkout -q main");
}

fn differing(fleet: &Fleet, commit: &str) -> String {
    fleet.git(&format!("diff --name-only {commit} main -- . :!.ringctl"))
}

fn in_every_cell(fleet: &Fleet, app: &str, text: &str) {
    for (_, cell) in CELLS {
        fleet.write(&format!("apps/{app}/values-{cell}.yaml"), text);
    }
}

#[test]
fn files_of_every_kind_go_ring_by_ring_and_a_revert_gives_every_byte_back() {
    let fleet = fleet("", "");
    fleet.script("clusters/eu/old.sh", "echo old");
    fleet.write("clusters/us/notes.txt", "one\ntwo\n");
    fleet.commit();
    let before = fleet.tip();
    branch(&fleet, "work", || {
        in_every_cell(&fleet, "web", "# sized for the sale\r\nimage: v1\r\nreplicas:   3\r\n");
        fleet.write("apps/db/values-us.yaml", "image: v1 # pinned\nreplicas: 1\n");
        fleet.write("base/web/1/template.yaml", "{{- if .Values.on }}\n");
        fleet.script("clusters/dev/start.sh", "echo new");
        fleet.script("clusters/us/notes.txt", "one\ntwo");
        fs::write(fleet.root.join("clusters/dev/logo.png"), [0x89, 0, 0xff]).unwrap();
        fleet.git("rm -q clusters/eu/old.sh");
    });
    let id = fleet.carry_out("update --from-commit work");
    assert_eq!(
        differing(&fleet, &before),
        "apps/web/values-dev.yaml\nclusters/dev/logo.png\nclusters/dev/start.sh"
    );
    assert_eq!(staged(&fleet), ["default dev", "web dev"]);
    fleet.carry_out(&format!("promote {id}"));
    assert_eq!((differing(&fleet, "work"), fleet.state(&id)), (String::new(), "done".into()));
    fleet.ringctl("drift").success();
    fleet.ringctl("status").omits("unreconciled");
    fleet.ringctl("update --from-commit work").success().says("main holds it already");

    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(differing(&fleet, &before), "");
    fleet.ringctl("drift").success();
}

#[test]
fn a_commit_is_only_itself_a_branch_all_that_it_adds_and_a_range_what_lies_between() {
    let fleet = fleet("", "").with_remote();
    fleet.git("checkout -q -b bot/bump");
    for app in ["api", "db", "web"] {
        fleet.write(&format!("apps/{app}/values-eu.yaml"), "image: v2\nreplicas: 1\n");
        fleet.git("commit -qam Bump");
    }
    fleet.git("push -q origin bot/bump");
    fleet.git("checkout -q main");
    let apps = |clone: &Fleet, revision: &str| {
        let preview = clone.json(&format!("update --dry-run --from-commit {revision}"));
        let entries = preview["rings"][0]["entries"].as_array().unwrap().iter();
        entries.map(|entry| entry["app"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(apps(&fleet, "bot/bump~1"), "db");
    assert_eq!(apps(&fleet, "bot/bump~2..bot/bump"), "db web");
    assert_eq!(apps(&fleet, "origin/bot/bump"), "api db web");
    fleet.commit_edit("global.yaml", "sre", "ops");
    assert_eq!(apps(&fleet.clone_as("shallow", "--depth 1"), "bot/bump"), "api db web");
    fleet.ringctl("update --from-commit nothing").exits(2).says("no commit or branch `nothing`");
    fleet.ringctl("update --from-commit bot/bump replicas 2").exits(2).says("cannot be used with");
}

#[test]
fn a_file_that_has_moved_on_keeps_what_was_written_since_and_so_does_the_revert() {
    let fleet = fleet("", "");
    branch(&fleet, "bump", || in_every_cell(&fleet, "web", "image: v2\nreplicas: 1\n"));
    fleet.carry_out("update --app web --ring 0 --through all replicas 5");
    let id = fleet.carry_out("update --from-commit bump");
    fleet.carry_out("update --app web --ring 1 replicas 6");
    fleet.carry_out(&format!("promote {id}"));
    assert_eq!(fleet.read("apps/web/values-us.yaml"), "image: v2\nreplicas: 6\n");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(fleet.read("apps/web/values-dev.yaml"), "image: v1\nreplicas: 5\n");

    fleet.commit_edit("apps/web/values-eu.yaml", "v1", "v1-hotfix");
    fleet
        .ringctl("update --from-commit bump")
        .exits(1)
        .says("values-eu.yaml")
        .says("`image` has been changed since");
}

#[test]
fn it_follows_an_older_change_and_is_overtaken_by_a_younger_one() {
    let fleet = fleet("", "");
    let older = fleet.carry_out("update --app web --ring 0 image v2");
    branch(&fleet, "bump", || in_every_cell(&fleet, "web", "image: v3\nreplicas: 1\n"));
    let id = fleet.carry_out("update --from-commit bump");
    fleet.carry_out(&format!("promote {older}"));
    fleet.carry_out("update --app web --cell us image v4");
    fleet.carry_out(&format!("promote {id}"));
    let images = ["eu", "us"].map(|cell| fleet.read(&format!("apps/web/values-{cell}.yaml")));
    assert_eq!(images, ["image: v3\nreplicas: 1\n", "image: v4\nreplicas: 1\n"]);
}

#[test]
fn two_branches_that_add_to_one_list_or_one_script_both_arrive_in_either_order() {
    let fleet = fleet("", "");
    fleet.write("base/web/1/run.sh", "a\nb\nc\nd\n");
    fleet.commit();
    let ids = [("one", "a"), ("two", "d")].map(|(name, line)| {
        branch(&fleet, name, || {
            fleet.write("base/web/1/base.yaml", &format!("cpu: 1\nflags: [{name}]\n"));
            fleet.write("base/web/1/run.sh", &"a\nb\nc\nd\n".replace(line, name));
        });
        let id = fleet.author(&format!("update --from-commit {name}"));
        fleet.ringctl(&format!("pause {id}")).success();
        id
    });
    for id in ids.iter().rev() {
        fleet.carry_out(&format!("resume {id}"));
    }
    let files = || ["base.yaml", "run.sh"].map(|name| fleet.read(&format!("base/web/1/{name}")));
    assert_eq!(files(), ["cpu: 1\nflags: [one, two]\n", "one\nb\nc\ntwo\n"]);
    fleet.carry_out(&format!("revert {}", ids[1]));
    assert_eq!(files(), ["cpu: 1\nflags: [one]\n", "one\nb\nc\nd\n"]);
}

#[test]
fn it_puts_an_app_on_cells_and_takes_one_off_through_quarantine_and_back() {
    let fleet = fleet("", "");
    fleet.configure_fleet("quarantine_dir = 'q'");
    let before = fleet.tip();
    branch(&fleet, "swap", || {
        in_every_cell(&fleet, "cache", "image: v1\n");
        fleet.git("rm -qr apps/db");
    });
    fleet.carry_out("quarantine us --reason lag");
    let id = fleet.carry_out("update --from-commit swap --through all");
    assert_eq!(
        (fleet.state(&id), staged(&fleet)),
        ("done".into(), vec!["cache dev".into(), "cache eu".into()])
    );
    fleet.carry_out("update --app cache --ring 0 --through all image v2");
    fleet.carry_out("restore us");
    assert_eq!(fleet.read("apps/cache/values-us.yaml"), "image: v2\n");
    assert!(!fleet.root.join("apps/db").exists());
    fleet.ringctl("drift").success();

    let bump = fleet.git("log -1 --format=%s --grep 'image → v2: queue'");
    fleet.carry_out("quarantine eu --reason lag");
    fleet.carry_out(&format!("revert {}", bump.split(' ').find(|word| word.len() == 4).unwrap()));
    fleet.carry_out(&format!("revert {id}"));
    fleet.carry_out("restore eu");
    assert_eq!(differing(&fleet, &before), "");
    assert_eq!(fleet.git("log --format=%s --grep 'by hand'"), "");
    fleet.ringctl("status").omits("unreconciled");
}

#[test]
fn an_app_whose_models_own_their_folders_comes_and_goes_with_its_base() {
    let fleet = Fleet::empty();
    let config = "format = 1\n[fleet]\nmodels = 'c/{app}/{ring}/{cell}/k.yaml'\nexclude = ['c/*/*/base']\n\
                  shared = ['c/{app}/{ring}/base/**']\n[[ring]]\nname = 'a'\n[[ring]]\nname = 'b'\n";
    fleet.write("ringctl.toml", config);
    for cell in ["a/one", "b/two", "b/three"] {
        fleet.write(&format!("c/web/{cell}/k.yaml"), "n: 1\n");
    }
    fleet.commit();
    let before = fleet.tip();
    branch(&fleet, "new", || {
        for path in ["a/base/k.yaml", "b/base/k.yaml", "b/two/k.yaml", "b/two/patch.yaml"] {
            fleet.write(&format!("c/dns/{path}"), "n: 1\n");
        }
    });
    let id = fleet.carry_out("update --from-commit new --through all");
    assert_eq!((differing(&fleet, "new"), fleet.state(&id)), (String::new(), "done".into()));
    let added = fleet.git("rev-parse main");
    branch(&fleet, "gone", || drop(fleet.git("rm -qr c/dns")));
    let gone = fleet.carry_out("update --from-commit gone --through all");
    assert_eq!((differing(&fleet, &before), fleet.state(&gone)), (String::new(), "done".into()));
    fleet.carry_out(&format!("revert {gone}"));
    assert_eq!(differing(&fleet, &added), "");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(differing(&fleet, &before), "");
    assert_eq!(fleet.git("log --format=%s --grep 'by hand'"), "");
}

#[test]
fn an_app_that_fails_on_its_first_cell_is_taken_off_by_the_revert() {
    let fleet = fleet("on_failure = 'revert'", "");
    let before = fleet.tip();
    branch(&fleet, "new", || in_every_cell(&fleet, "cache", "image: v1\n"));
    fleet.flag("fail-cache-dev", true);
    let id = fleet.author("update --from-commit new --through all");
    fleet.ringctl("run");
    assert_eq!((differing(&fleet, &before), fleet.state(&id)), (String::new(), "reverted".into()));
}

#[test]
fn a_file_that_is_rolled_back_by_hand_in_the_canary_goes_no_further() {
    for (name, old) in [("notes.txt", Some("old\n")), ("new.yaml", None)] {
        let fleet = fleet("", "");
        let write = |cell: &str, text: &str| fleet.write(&format!("clusters/{cell}/{name}"), text);
        old.iter().for_each(|old| ["dev", "eu"].iter().for_each(|cell| write(cell, old)));
        fleet.commit();
        branch(&fleet, "work", || ["dev", "eu"].iter().for_each(|cell| write(cell, "new: 1\n")));
        let id = fleet.carry_out("update --from-commit work");
        old.map_or_else(
            || drop(fleet.git(&format!("rm -q clusters/dev/{name}"))),
            |old| write("dev", old),
        );
        fleet.commit();
        fleet.carry_out(&format!("promote {id} --ring 1"));
        assert_eq!(fleet.waits_for(&id), "witness", "{name}");
    }
}

#[test]
fn what_cannot_go_ring_by_ring_is_refused_until_main_holds_it() {
    let fleet = fleet("", "");
    let tip = fleet.tip();
    let cases: [(&dyn Fn(), &str); 7] = [
        (&|| fleet.write("rings/1/asia.yaml", "region: asia\n"), "ringctl cell add asia --ring 1"),
        (&|| drop(fleet.git("rm -qr '*us.yaml' clusters/us")), "ringctl cell remove us"),
        (&|| drop(fleet.git("mv rings/1/us.yaml rings/0")), "ringctl cell move us --ring 0"),
        (&|| fleet.write("global.yaml", "owner: dba\n"), "rings 0 and 1 all read global.yaml"),
        (&|| fleet.write("apps/web/values-eu.yaml", "image: [\n"), "values-eu.yaml"),
        (
            &|| fleet.write("apps/web/values-eu.yaml", "image: v2\nreplicas: 2\n"),
            "split the commit",
        ),
        (
            &|| std::os::unix::fs::symlink("net", fleet.root.join("clusters/eu/link")).unwrap(),
            "is a symlink",
        ),
    ];
    for (number, (work, error)) in cases.into_iter().enumerate() {
        branch(&fleet, &format!("b{number}"), work);
        fleet.ringctl(&format!("update --from-commit b{number}")).exits(1).says(error);
    }
    branch(&fleet, "mixed", || {
        fleet.write("README.md", "Hello\n");
        fleet.write("common/1.yaml", "log: debug\n");
    });
    fleet
        .ringctl("update --from-commit mixed")
        .exits(1)
        .says("no pattern gives README.md")
        .says("ordinary MR");
    assert_eq!(fleet.tip(), tip);
    fleet.write("README.md", "Hello\n");
    fleet.commit();
    fleet.carry_out("update --from-commit mixed");
    assert_eq!(differing(&fleet, "mixed"), "");
}

#[test]
fn an_intent_written_by_hand_cannot_put_a_file_just_anywhere() {
    for file in ["../../.ringctl/freezes/{cell}.json", "../../ci.yml", "../../rings/1/eu.yaml"] {
        let fleet = fleet("", "");
        let edits = "{list: [{file: {overwrite: true, after: {text: 'a: 1'}}}]}";
        let intent = format!(
            "format: 2\naction:\n  update: {{ring: '0', file: '{file}', edits: {edits}}}\n"
        );
        fleet.write(".ringctl/changes/20270101-x-abcd.yaml", &intent);
        fleet.commit();
        fleet.ringctl("run").exits(1).says("is no file of dev");
    }
}

#[test]
fn a_preview_shows_no_secret_and_runs_no_script_that_the_commit_brings() {
    let fleet = fleet(
        "",
        "[validate]\ncommands = [['sh', '-c', 'sh clusters/dev/check.sh; echo $* >> $SCRATCH/seen', '-']]\n",
    );
    fleet.configure_fleet("secret_fields = ['password']");
    fleet.write("clusters/dev/check.sh", "echo main >> $SCRATCH/ran\n");
    fleet.commit();
    branch(&fleet, "work", || {
        fleet.write("clusters/dev/check.sh", "echo branch >> $SCRATCH/ran\n");
        fleet.write("clusters/dev/db.yaml", "password: hunter2hunter2\n");
        fleet.write("rings/0/dev.yaml", "region: dev\npassword: swordfish99\n");
    });
    let id = fleet.author("update --from-commit work");
    for command in
        ["preview", "preview --diff", "--format json preview", "show", "--format json show"]
    {
        fleet.ringctl(&format!("{command} {id}")).success().omits("hunter2").omits("swordfish");
    }
    fleet.ringctl(&format!("preview {id}")).says("not validated: clusters/dev/check.sh");
    assert!(fleet.lines("ran").iter().all(|line| line == "main"));
    assert!(fleet.lines("seen")[0].contains("clusters/dev/db.yaml"));
}

#[test]
fn a_restore_asks_before_a_commit_takes_a_repair_from_a_file_without_fields() {
    for (after, choice, left) in [
        (Some("new\n"), "--keep .", Some("mended\n")),
        (Some("new\n"), "--overwrite .", Some("new\n")),
        (None, "--keep .", Some("mended\n")),
        (None, "--overwrite .", None),
    ] {
        let (fleet, path) = (fleet("", ""), "clusters/us/run.sh");
        fleet.write(path, "old\n");
        fleet.commit();
        fleet.carry_out("quarantine us --reason lag");
        branch(&fleet, "work", || {
            fleet.write("clusters/eu/run.sh", "new\n");
            after.map_or_else(
                || drop(fleet.git(&format!("rm -q {path}"))),
                |text| fleet.write(path, text),
            );
        });
        fleet.carry_out("update --from-commit work");
        fleet.commit_edit(path, "old", "mended");
        fleet.ringctl("restore us").exits(1).says("run.sh").says("--keep .");
        fleet.carry_out(&format!("restore us {choice}"));
        assert_eq!(fs::read_to_string(fleet.root.join(path)).ok().as_deref(), left, "{choice}");
        fleet.ringctl("status").omits("quarantined");
    }
}

/// The three cells, with this text in a file of each one's own.
fn with_file(name: &str, text: &str) -> Fleet {
    let fleet = fleet("", "");
    CELLS.iter().for_each(|(_, cell)| fleet.write(&format!("clusters/{cell}/{name}"), text));
    fleet.commit();
    fleet
}

#[test]
fn a_folder_becomes_a_file_and_a_file_a_folder_and_a_revert_turns_both_back() {
    let fleet = with_file("run.sh", "one\n");
    let before = fleet.tip();
    branch(&fleet, "swap", || {
        fleet.git("rm -qr clusters/dev/net clusters/dev/run.sh");
        fleet.write("clusters/dev/net", "x\n");
        fleet.write("clusters/dev/run.sh/a", "x\n");
    });
    let id = fleet.carry_out("update --from-commit swap");
    assert_eq!(differing(&fleet, "swap"), "");
    fleet.carry_out(&format!("revert {id}"));
    assert_eq!(differing(&fleet, &before), "");
}

#[test]
fn a_new_file_never_deletes_a_folder_or_a_file_that_is_in_its_way() {
    for (new, there) in [("d", "d/keep"), ("d/new", "d")] {
        let fleet = fleet("", "");
        branch(&fleet, "work", || fleet.write(&format!("clusters/eu/{new}"), "x\n"));
        fleet.write(&format!("clusters/dev/{new}"), "x\n");
        fleet.write(&format!("clusters/eu/{there}"), "y\n");
        fleet.commit();
        let (tip, error) = (fleet.tip(), format!("clusters/eu/{there} is in the way"));
        fleet.ringctl("update --from-commit work").exits(1).says(&error);
        let copy = format!("update --ring 1 --copy-file clusters/{{cell}}/{new}");
        fleet.ringctl(&format!("{copy} --app default")).exits(1).says(&error);
        assert_eq!(fleet.tip(), tip);

        fleet.carry_out("quarantine us --reason lag");
        branch(&fleet, "missed", || {
            fleet.write("clusters/eu/other", "x\n");
            fleet.write(&format!("clusters/us/{new}"), "x\n");
        });
        fleet.carry_out("update --from-commit missed");
        fleet.write(&format!("clusters/us/{there}"), "y\n");
        fleet.commit();
        fleet.ringctl("restore us --overwrite .").exits(1).says("is in the way");
    }
}

#[test]
fn overwriting_drops_only_the_repair_that_conflicts() {
    for (name, choice) in [("run.sh", "."), ("run.sh", "run.sh"), ("a.yaml", ".")] {
        let text = "a: one\nb: two\nc: three\nd: four\ne: five\nf: six\n";
        let (fleet, path) = (with_file(name, text), format!("clusters/us/{name}"));
        fleet.carry_out("quarantine us --reason lag");
        for word in ["one", "six"] {
            branch(&fleet, word, || {
                for path in [&path, &path.replace("us/", "eu/")] {
                    fleet.write(path, &text.replace(word, &word.to_uppercase()));
                }
            });
            fleet.carry_out(&format!("update --from-commit {word}"));
        }
        fleet.commit_edit(&path, "six", "fix");
        fleet.commit_edit(&path, "three", "free");
        fleet
            .ringctl(&format!("restore us --overwrite {choice}"))
            .success()
            .says("repairs made in quarantine")
            .omits("has no repair");
        fleet.ringctl("run").success();
        assert_eq!(fleet.read(&path), "a: ONE\nb: two\nc: free\nd: four\ne: five\nf: SIX\n");
    }
}

#[test]
fn tags_quotes_and_aliases_arrive_beside_a_line_that_has_moved_on_and_go_back() {
    let text = "c: &c {k: 1}\nn: 1\nv: !Ref x\ns: on\n";
    for (old, new) in [
        ("!Ref x", "!Sub y"),
        ("!Ref", "!Sub"),
        ("v: !Ref x\ns: on", "v: !Ref x\ns: \"on\""),
        ("v: ", "80: http\nv: "),
        ("v: ", "d: *c\nv: "),
    ] {
        let (fleet, path) = (with_file("a.yaml", text), "clusters/dev/a.yaml");
        branch(&fleet, "work", || fleet.write(path, &text.replace(old, new)));
        fleet.commit_edit(path, "n: 1", "n: 2");
        let id = fleet.carry_out("update --from-commit work");
        assert_eq!(fleet.read(path), text.replace(old, new).replace("n: 1", "n: 2"));
        fleet.carry_out(&format!("revert {id}"));
        assert_eq!(fleet.read(path), text.replace("n: 1", "n: 2"));
    }
}

#[test]
fn no_secret_shows_under_another_name_or_in_a_file_that_does_not_parse() {
    let fleet = with_file("a.yaml", "db:\n  password: hunter2hunter2\n");
    fleet.configure_fleet("secret_fields = ['db.password']");
    fleet.write("clusters/dev/s.yaml", "kind: Secret\nstringData:\n  a: hunter2old\n");
    fleet.commit();
    let cases = [
        ("a.yaml", "db:\n  pass: hunter2hunter2\n"),
        ("net/dns.yaml", "ttl: 60\nurl: pg://u:hunter2hunter2@h\n"),
        ("a.yaml.bak", "was hunter2hunter2\n"),
        ("t.yaml", "x: {{ y }}\ndb:\n  password: hunter2new\n"),
        ("u.yaml", "x: {{ y }}\ndb:\n  password: |\n    hunter2block\n"),
        ("n.yaml", "kind: Secret\nstringData:\n  a: hunter2kube\n"),
        ("s.yaml", "kind: Secret\nstringData:\n  a: hunter2next\n"),
    ];
    for (number, (name, text)) in cases.into_iter().enumerate() {
        branch(&fleet, &format!("b{number}"), || {
            fleet.write(&format!("clusters/dev/{name}"), text)
        });
        let id = fleet.author(&format!("update --from-commit b{number}"));
        for command in ["preview", "preview --diff", "--format json show", "cancel"] {
            fleet.ringctl(&format!("{command} {id}")).success().omits("hunter2");
        }
    }
    assert!(!fleet.git("log --format=%B").contains("hunter2"));
}

#[test]
fn adding_or_removing_a_document_and_filling_or_emptying_a_file_are_config_changes() {
    let (one, two) = ("kind: A\ncpu: 1\n", "kind: A\ncpu: 1\n---\nkind: B\nimage: v1\n");
    for (before, after) in [(one, two), (two, one), (one, ""), ("# none\n", "# none\ncpu: 1\n")] {
        let (fleet, path) = (with_file("a.yaml", before), "clusters/dev/a.yaml");
        branch(&fleet, "work", || fleet.write(path, after));
        let id = fleet.carry_out("update --from-commit work");
        assert_eq!(fleet.json(&format!("show {id}"))["kind"], "config");
        assert_eq!(fleet.read(path), after);
        fleet.ringctl("drift").success();
        fleet.carry_out(&format!("revert {id}"));
        assert_eq!(fleet.read(path), before);
    }
}

#[test]
fn no_stage_runs_for_an_app_that_is_taken_off_though_its_shared_files_stay() {
    let fleet = fleet("", "");
    fleet.carry_out("quarantine us --reason lag");
    branch(&fleet, "off", || {
        drop(fleet.git("rm -q apps/web/values-eu.yaml apps/web/values-us.yaml"))
    });
    fleet.carry_out("update --from-commit off");
    fleet.carry_out("restore us");
    fleet.ringctl("status").omits("unreconciled");
    branch(&fleet, "last", || drop(fleet.git("rm -q apps/web/values-dev.yaml")));
    fleet.ringctl("update --from-commit last").success().says("web/dev will stay without a model");
    fleet.ringctl("run").success();
    fleet.ringctl("status").omits("unreconciled");
    assert_eq!(staged(&fleet), [""; 0]);
}

#[test]
fn a_commit_names_the_cells_that_it_leaves_out_for_being_renamed_or_copied() {
    let fleet = Fleet::with_config(&[1, 2], "wait = 0", "");
    branch(&fleet, "work", || {
        for path in ["rings/0/cell-01.json", "rings/1/cell-02.json", "rings/1/cell-03.json"] {
            fleet.write(path, &fleet.read(path).replace("\"replicas\": 2", "\"replicas\": 3"));
        }
    });
    let id = fleet.carry_out("update --from-commit work");
    fleet.git("mv rings/1/cell-02.json rings/1/other.json");
    fleet.commit();
    fleet.ringctl("run").success();
    fleet.carry_out("cell add twin --ring 1 --from cell-03");
    fleet.ringctl(&format!("preview {id}")).prints("twin (left out").omits("default:");
    fleet.carry_out(&format!("promote {id}"));
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-03"]);
    fleet.ringctl(&format!("show {id}")).prints("renamed or copied").prints("other and twin");
}

#[test]
fn a_first_commit_and_a_model_with_a_new_ending_are_refused_for_what_they_are() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.ringctl("update --from-commit HEAD").exits(1).says("is a first commit");
    branch(&fleet, "work", || drop(fleet.git("mv rings/0/cell-01.json rings/0/cell-01.jsonc")));
    fleet.ringctl("update --from-commit work").exits(1).says("`fleet.models` does not match");
}

#[test]
fn a_renamed_app_counts_each_cell_once_and_a_script_says_how_many_lines_change() {
    let fleet = with_file("run.sh", "one\ntwo\n");
    branch(&fleet, "www", || {
        fleet.git("mv apps/web apps/www");
        fleet.git("mv base/web base/www");
    });
    let id = fleet.carry_out("update --from-commit www --through all");
    let shown = fleet.ringctl(&format!("show {id}")).prints("ring 1: eu and us").prints("2/2");
    shown.omits("3/3").omits("{cell}");

    branch(&fleet, "script", || fleet.write("clusters/dev/run.sh", "one\nTWO\n"));
    fleet.ringctl("update --dry-run --from-commit script").prints("2 lines (1 added, 1 removed)");
}

fn take_db_off_dev(fleet: &Fleet) -> String {
    branch(fleet, "off", || drop(fleet.git("rm -q apps/db/values-dev.yaml")));
    fleet.carry_out("update --from-commit off")
}

#[test]
fn an_app_that_a_revert_puts_back_keeps_an_older_change_from_overwriting_a_younger() {
    let fleet = fleet("", "");
    let older = fleet.author("update --app db --ring 0 image v2");
    fleet.ringctl(&format!("pause {older}")).success();
    let younger = fleet.carry_out("update --app db --ring 0 image v3");
    let off = take_db_off_dev(&fleet);
    fleet.carry_out(&format!("revert {off}"));
    fleet.carry_out(&format!("resume {older}"));
    assert_eq!(fleet.read("apps/db/values-dev.yaml"), "image: v3\nreplicas: 1\n");
    fleet.ringctl("get --app db image").prints(&younger);
}

#[test]
fn an_app_that_a_revert_puts_back_comes_without_what_was_reverted_meanwhile() {
    let fleet = fleet("", "");
    let bad = fleet.carry_out("update --app db --ring 0 --through all image v2");
    let off = take_db_off_dev(&fleet);
    fleet.carry_out(&format!("revert {bad}"));
    fleet.carry_out(&format!("revert {off}"));
    assert_eq!(fleet.read("apps/db/values-dev.yaml"), "image: v1\nreplicas: 1\n");
}

#[test]
fn a_fleets_first_app_does_not_wait_for_a_change_of_the_default_app() {
    let fleet = fleet("max_step = 1", "");
    fleet.git("rm -qr apps base");
    fleet.write("ringctl.toml", &fleet.read("ringctl.toml").replace("wait = 0", "wait = '1h'"));
    fleet.write("rings/0/lab.yaml", "region: lab\n");
    fleet.commit();
    let under_way = fleet.carry_out("update --ring 0 region north");
    branch(&fleet, "first", || fleet.write("apps/web/values-dev.yaml", "image: v1\n"));
    let first = fleet.carry_out("update --from-commit first");
    assert_eq!((fleet.waits_for(&under_way), fleet.state(&first)), ("timer".into(), "done".into()));
}
