//! Remotes that change their default branch, take pushes elsewhere, or are rewritten.

use crate::kit::{Fleet, eventually};

fn on_remote(fleet: &Fleet, line: &str) -> String {
    fleet.git(&format!("-C {} {line}", fleet.remote().display()))
}

fn rewind(fleet: &Fleet, to: &str) {
    on_remote(fleet, &format!("update-ref refs/heads/main {to}"));
}

#[test]
fn an_old_clone_follows_the_default_branch_and_a_running_engine_stops() {
    let fleet = Fleet::with_config(&[1], "", "[engine]\ninterval = '100ms'\n").with_remote();
    let laptop = fleet.clone_as("laptop", "");
    fleet.author("update --ring 0 replicas 3");
    let engine = fleet.spawn("run --watch");
    eventually("the change is done", || on_remote(&fleet, "ls-tree -r main").contains("/history/"));
    on_remote(&fleet, "branch trunk main");
    on_remote(&fleet, "symbolic-ref HEAD refs/heads/trunk");
    laptop.ringctl("freeze --reason incident").success();
    assert!(on_remote(&fleet, "ls-tree -r trunk").contains("/freezes/"));
    laptop.ringctl("status --offline").success().prints("incident");
    eventually("the engine notices", || engine.stderr().contains("is now trunk"));
}

#[test]
fn a_push_counts_only_where_main_is_fetched_from() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    let (remote, fork) = (fleet.remote().display().to_string(), fleet.scratch("fork.git"));
    fleet.git(&format!("clone -q --bare . {}", fork.display()));
    fleet.git(&format!("config url.{}.pushInsteadOf {remote}", fork.display()));
    // The second time, the fork is ahead.
    for _ in 0..2 {
        fleet.ringctl("freeze --reason incident").exits(3).says("git remote -v").omits("frozen");
    }
    fleet.ringctl("status --offline").success().omits("incident");
    fleet.git(&format!("config remote.origin.pushurl file://{remote}"));
    fleet.ringctl("freeze --reason incident").success().says("frozen");
}

#[test]
fn a_force_push_that_erases_a_stop_freezes_the_fleet_until_someone_lifts_that() {
    for (stop, lost) in [
        ("freeze --reason incident", "the freeze by tester (incident)"),
        ("quarantine cell-02 --reason lag", "the quarantine of cell-02"),
        ("pause ID", "the stop of change"),
        ("cancel ID", "the stop of change"),
    ] {
        let fleet = Fleet::with_rings(&[2]).with_remote();
        let id = fleet.author("update --ring 0 replicas 3");
        let before = fleet.tip();
        fleet.ringctl(&stop.replace("ID", &id)).success();
        rewind(&fleet, &before);
        let engine = fleet.clone_as("engine", "--depth 1");
        engine.ringctl("run").says(lost).says("ringctl unfreeze");
        assert_eq!(fleet.cells_at("replicas", 3).len(), 0, "{stop}");

        engine.ringctl("unfreeze").success();
        engine.ringctl("run").success().omits("rewritten");
        assert_eq!(fleet.cells_at("replicas", 3).len(), 2, "{stop}");
        fleet.ringctl("status").success().omits("frozen");
    }
}

#[test]
fn a_clone_remembers_a_stop_by_itself_and_stops_still_work_after_a_rewrite() {
    let fleet = Fleet::with_rings(&[2]);
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("quarantine cell-02 --reason lag").success();
    fleet.git("reset -q --hard HEAD~1");
    fleet.ringctl("freeze --reason looking").success().says("the quarantine of cell-02");
    assert!(fleet.read(".ringctl/freezes/rewritten.json").contains("cell-02"));
    fleet.ringctl("quarantine cell-02 --reason lag").success();
    fleet.ringctl("unfreeze").success();
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01"]);
}

#[test]
fn a_freeze_that_an_ordinary_commit_takes_away_is_lifted() {
    let fleet = Fleet::with_rings(&[1]).with_remote();
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("freeze --reason incident").success();
    fleet.git("revert --no-edit HEAD");
    fleet.commit();
    fleet.clone_as("engine", "--depth 1").ringctl("run").success().omits("rewritten");
    assert_eq!(fleet.value("cell-01", "replicas"), 3);
}

#[test]
fn the_token_goes_to_the_url_that_git_fetches_from() {
    let fleet = Fleet::with_config(&[1], "", "[forge]\nkind = 'gitea'\n").with_remote();
    let servers = [(); 2].map(|()| tiny_http::Server::http("127.0.0.1:0").unwrap());
    let [forge, mirror] =
        servers.each_ref().map(|it| format!("http://{}/o/r.git", it.server_addr()));
    fleet.git(&format!("config url.{}.insteadOf {forge}", fleet.remote().display()));
    fleet.git(&format!("remote set-url origin {forge}"));
    fleet.git(&format!("config --add remote.origin.url {mirror}"));
    let _status = crate::kit::Running::of(fleet.command("status").env("RINGCTL_TOKEN", "made-up"));
    let mut asked = None;
    eventually("a server is asked", || {
        asked = servers.iter().position(|server| server.try_recv().unwrap().is_some());
        asked.is_some()
    });
    assert_eq!(asked, Some(0));
}

#[test]
fn git_that_is_stopped_for_using_the_terminal_is_an_error_and_no_hang() {
    let fleet = Fleet::with_rings(&[1]);
    // This is the signal that a background group gets when one of its programs reads the terminal.
    fleet.script("ssh", "kill -TTIN 0");
    fleet.git("config ssh.variant ssh");
    fleet.git("config core.sshCommand ./ssh");
    fleet.git("remote add origin git@example.invalid:o/r.git");
    fleet.ringctl("status").exits(3).says("asked a question");
}

/// The hosts that ringctl asks a loopback proxy for, when `origin` is `url`.
fn hosts_asked(fleet: &Fleet, url: &str) -> Vec<String> {
    fleet.git(&format!("remote set-url origin {url}"));
    let proxy = crate::mock::Mock::new(|_| (403, String::new()));
    let mut doctor = fleet.command("--offline doctor");
    crate::kit::Ran::of(doctor.env("RINGCTL_TOKEN", "made-up").env("ALL_PROXY", &proxy.url))
        .exits(1);
    let mut hosts = Vec::from_iter(proxy.asked().into_iter().map(|asked| asked.url));
    hosts.dedup();
    hosts
}

#[test]
fn the_forge_is_found_behind_a_shorthand_and_an_ssh_alias() {
    let fleet = Fleet::with_config(&[1], "", "[forge]\nkind = 'gitea'\n").with_remote();
    fleet.script(
        "../ssh",
        "[ \"$1\" = -G ] || exit 1\n[ \"$3\" = work ] && echo hostname git.example.invalid",
    );
    fleet.git("config core.sshCommand ../ssh");
    fleet.git("config url.git@work:infra/.insteadOf infra:");
    fleet.git("config url.git@work:.insteadOf https://web.example.invalid:8443/");
    assert_eq!(hosts_asked(&fleet, "git@work:infra/fleet.git"), ["git.example.invalid:443"]);
    assert_eq!(hosts_asked(&fleet, "infra:fleet"), ["git.example.invalid:443"]);
    assert_eq!(
        hosts_asked(&fleet, "https://web.example.invalid:8443/infra/fleet"),
        ["web.example.invalid:8443"]
    );
}

#[test]
fn a_socks_proxy_is_asked_for_the_forge_by_name() {
    use std::io::{Read, Write};
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = "[forge]\nkind = 'gitea'\nurl = 'http://forge.invalid'\nproject = 'o/r'\n";
    let fleet = Fleet::with_config(&[1], "", config).with_remote();
    let address = format!("socks5h://{}", proxy.local_addr().unwrap());
    let mut status = fleet.command("status");
    let _status =
        crate::kit::Running::of(status.env("RINGCTL_TOKEN", "made-up").env("ALL_PROXY", address));
    proxy.set_nonblocking(true).unwrap();
    let mut client = None;
    eventually("a connection", || client.insert(proxy.accept()).is_ok());
    let (mut client, _) = client.unwrap().unwrap();
    client.set_nonblocking(false).unwrap();
    let (mut greeting, mut request) = ([0; 3], [0; 18]);
    client.read_exact(&mut greeting).unwrap();
    client.write_all(&[5, 0]).unwrap();
    client.read_exact(&mut request).unwrap();
    assert_eq!((greeting[0], &request[5..]), (5, &b"forge.invalid"[..]));
}
