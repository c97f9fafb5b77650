//! Repositories that are set up in other ways: each works, or is refused with the way out.

use crate::kit::{Fleet, Ran};

#[test]
#[ignore = "needs ssh-keygen"]
fn every_commit_is_signed_when_git_is_set_to_sign() {
    let fleet = Fleet::with_rings(&[1, 1]).with_remote();
    let (key, signers) = (fleet.scratch("key"), fleet.scratch("signers"));
    Ran::of(fleet.program("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key))
        .success();
    std::fs::write(&signers, format!("tester@example.invalid {}", fleet.lines("key.pub")[0]))
        .unwrap();
    fleet.git("config commit.gpgSign yes");
    fleet.git("config gpg.format ssh");
    fleet.git(&format!("config user.signingKey {}", key.display()));
    fleet.git(&format!("config gpg.ssh.allowedSignersFile {}", signers.display()));
    let start = fleet.tip();
    fleet.author("update --ring 0 --through all replicas 3");
    fleet.ringctl("run").success();
    let verdicts = fleet.git(&format!("log --format=%G? {start}..{}", fleet.tip()));
    assert!(
        verdicts.lines().count() >= 3 && verdicts.lines().all(|good| good == "G"),
        "{verdicts}"
    );
    let lease =
        fleet.git(&format!("-C {} rev-parse --glob=refs/ringctl", fleet.remote().display()));
    fleet.git(&format!("verify-commit {lease}"));
}

#[test]
fn a_signer_that_fails_commits_nothing() {
    let fleet = Fleet::with_rings(&[1]);
    fleet.git("config commit.gpgSign true");
    fleet.git("config gpg.program false");
    let tip = fleet.tip();
    fleet.ringctl("update --ring 0 replicas 3").exits(3).says("sign");
    assert_eq!(fleet.tip(), tip);
}

#[test]
fn a_partial_clone_fetches_what_it_reads_in_a_few_goes_and_leaves_the_rest() {
    for filter in ["blob:none", "tree:0"] {
        let fleet = Fleet::with_rings(&[1, 60]).with_remote();
        fleet.write("videos/intro.mp4", "large");
        fleet.commit();
        fleet.git(&format!("-C {} config uploadpack.allowFilter true", fleet.remote().display()));
        let mut clone = fleet.clone_as("partial", &format!("--filter={filter} --sparse"));
        clone.env.push(("GIT_TRACE".into(), fleet.scratch("trace").display().to_string()));
        crate::from_commit::branch(&fleet, "bump", || {
            fleet.write("rings/0/cell-01.json", &crate::kit::model("renamed"))
        });
        fleet.git("push -q origin bump");
        let id = clone.author("update --ring 0 --through all replicas 3");
        fleet.git("pull -q");
        fleet.commit_cell("1", "late");
        clone.ringctl("run").success();
        assert_eq!((clone.state(&id), fleet.cells_at("replicas", 3).len()), ("done".into(), 62));
        clone.ringctl("update --from-commit bump --dry-run").success().prints("renamed");

        let fetches = fleet
            .lines("trace")
            .into_iter()
            .filter(|line| line.contains("git fetch") && line.contains("--stdin"));
        assert!((1..20).contains(&fetches.count()));
        let video = fleet.git("rev-parse HEAD:videos/intro.mp4");
        assert!(
            clone.git("rev-list --objects --missing=print HEAD").contains(&format!("?{video}"))
        );
    }
}

#[test]
fn a_stage_in_a_partial_clone_has_every_file() {
    let stage = "[[stage]]\nname = 'read'\ncommand = ['grep', '-q', 'large', 'videos/intro.mp4']\n";
    let fleet = Fleet::with_config(&[1], "", stage).with_remote();
    fleet.write("videos/intro.mp4", "large");
    fleet.commit();
    fleet.git(&format!("-C {} config uploadpack.allowFilter true", fleet.remote().display()));
    let id = fleet.author("update --ring 0 replicas 3");
    fleet.clone_as("partial", "--filter=tree:0 --no-checkout --depth 1").ringctl("run").success();
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn another_users_repository_is_opened_just_when_git_would_open_it() {
    let fleet = Fleet::with_config(&[1], "", crate::kit::STAGE).with_remote();
    let mut clone = fleet.clone_as("builds/fleet", "--depth 1");
    if !Ran::of(fleet.program("chown").args(["-R", "65534"]).arg(&clone.root)).stderr.is_empty() {
        return eprintln!("skipped: only root can give a folder away");
    }
    let id = fleet.author("update --ring 0 replicas 3");
    clone.ringctl("run").exits(2).says("safe.directory");

    let parent = format!("{}/*", clone.root.parent().unwrap().display());
    for value in [parent, clone.root.display().to_string()] {
        let settings = [("COUNT", "1"), ("KEY_0", "safe.directory"), ("VALUE_0", &*value)];
        clone.env =
            settings.map(|(name, value)| (format!("GIT_CONFIG_{name}"), value.into())).into();
        let git_trusts_it = Ran::of(clone.program("git").arg("status")).code == Some(0);
        clone.ringctl("-C rings run").exits(if git_trusts_it { 0 } else { 2 });
    }
    assert_eq!((fleet.state(&id), fleet.lines("stages").len()), ("done".into(), 1));
}

#[test]
fn a_sha_256_repository_is_refused_with_the_way_out() {
    let fleet = Fleet::empty();
    fleet.git("init -q --object-format=sha256 ../other");
    fleet.ringctl("-C ../other status").exits(2).says("SHA-256").says("git fast-export");
}

#[test]
fn a_reftable_repository_is_refused_with_the_way_out() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    let made =
        Ran::of(fleet.program("git").args(["clone", "--ref-format=reftable", ".", "../other"]));
    if made.code != Some(0) {
        // Git before 2.45 cannot make one. This setting is what marks it.
        fleet.git("clone -q . ../other");
        fleet.git("config -f ../other/.git/config core.repositoryFormatVersion 1");
        fleet.git("config -f ../other/.git/config extensions.refStorage reftable");
    }
    fleet.ringctl("-C ../other status").exits(2).says("reftable").says("--ref-format=files");
}
