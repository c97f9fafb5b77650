//! Stages on real worker processes.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::json;

use crate::kit::{Fleet, Running, eventually};
use crate::stages::{HANGS, LITTERS, await_hang, log, survivors};

const TOKEN: &str = "worker-secret";

/// One address that hands connections to its workers in turn, as a load balancer does.
#[derive(Clone, Default)]
struct Balancer {
    workers: Arc<Mutex<Vec<String>>>,
    connections: Arc<Mutex<Vec<TcpStream>>>,
    /// A worker is not told when the engine hangs up.
    hides_hang_ups: Arc<AtomicBool>,
}

impl Balancer {
    fn listen(&self) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, balancer) = (listener.local_addr().unwrap(), self.clone());
        std::thread::spawn(move || {
            for (turn, engine) in listener.incoming().flatten().enumerate() {
                let workers = balancer.workers.lock().unwrap().clone();
                let mut in_turn =
                    (0..workers.len()).map(|next| &workers[(turn + next) % workers.len()]);
                let Some(worker) = in_turn.find_map(|at| TcpStream::connect(at).ok()) else {
                    continue;
                };
                for (from, to, to_worker) in [(&engine, &worker, true), (&worker, &engine, false)] {
                    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let hides = balancer.hides_hang_ups.load(Ordering::Relaxed);
                    std::thread::spawn(move || {
                        let broke = std::io::copy(&mut from, &mut to).is_err();
                        if hides && broke {
                            std::io::copy(&mut from, &mut std::io::sink()).ok();
                        }
                        if !(hides && to_worker) {
                            to.shutdown(Shutdown::Both).ok();
                        }
                    });
                }
                let mut connections = balancer.connections.lock().unwrap();
                connections.insert(0, engine);
                connections.truncate(8);
            }
        });
        format!("http://{address}")
    }

    /// Breaks the latest connections.
    fn cut(&self) {
        self.connections.lock().unwrap().drain(..).for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }
}

struct Farm {
    fleet: Fleet,
    balancer: Balancer,
}

struct Worker {
    process: Running,
    address: String,
}

impl Farm {
    fn new(cells: usize, script: &str, settings: &str) -> Self {
        let balancer = Balancer::default();
        let worker = format!("worker = {{ url = '{}', command = ['./stage'] }}", balancer.listen());
        let stage = format!("[[stage]]\nname = 'provision'\ngrace = '500ms'\n{worker}\n{settings}");
        let mut fleet = Fleet::with_config(&[cells], "", &stage).with_remote();
        fleet.env.push(("RINGCTL_WORKER_TOKEN".into(), TOKEN.into()));
        fleet.script("stage", script);
        fleet.commit();
        Self { fleet, balancer }
    }

    fn trust_hang_ups(&self) {
        self.fleet.commit_edit("ringctl.toml", "command =", "sees_hang_ups = true, command =");
    }

    /// A worker in a shallow clone of its own, which its stages know as `$WORKER`.
    fn worker(&self, name: &str, flags: &str) -> Worker {
        let clone = self.fleet.clone_as(name, "--depth 1 --no-checkout");
        self.adopt(clone.command(&format!("worker {flags}")).env("WORKER", name))
    }

    fn adopt(&self, command: &mut std::process::Command) -> Worker {
        let process = Running::of(command.env("PORT", "0"));
        eventually("the worker starts", || process.stderr().ends_with('\n'));
        let said = process.stderr();
        let address = said.trim().strip_prefix("listening on http://").expect(&said).to_owned();
        self.balancer.workers.lock().unwrap().push(address.clone());
        Worker { process, address }
    }

    /// Starts a rollout, and returns once its stage hangs. A second attempt will pass.
    fn hang(&self) -> (String, Running) {
        self.fleet.flag("hang", true);
        let id = self.fleet.author("update --ring 0 replicas 3");
        let engine = self.fleet.spawn("run");
        await_hang(&self.fleet);
        self.fleet.flag("hang", false);
        (id, engine)
    }

    /// The stage got SIGTERM, died, and only then ran again under the same key.
    fn assert_repeated_alone(&self, id: &str) {
        assert_eq!(self.fleet.state(id), "done");
        let stages = self.fleet.lines("stages");
        assert_eq!(stages[1..], ["term cell-01", &stages[0]]);
        assert_eq!((self.fleet.lines("overlap"), survivors(&self.fleet)), (vec![], vec![]));
    }
}

impl Worker {
    fn ask(&self, route: &str, token: &str, body: &str) -> String {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = body.len();
        let head = format!(
            "host: worker\r\nconnection: close\r\nauthorization: Bearer {token}\r\ncontent-length: {length}"
        );
        stream.write_all(format!("{route} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).ok();
        answer
    }
}

fn order(fleet: &Fleet, stage: &str, cell: &str) -> serde_json::Value {
    let subject = json!({
        "cell": cell, "ring": "0", "tier": 50, "tag": "", "hash": "", "model": "../elsewhere",
        "change": "c", "kind": "config", "commit": fleet.tip(), "attempt_key": "k",
    });
    let time = json!({ "secs": 60, "nanos": 0 });
    json!({ "stage": stage, "subject": subject, "timeout": time, "grace": time })
}

#[test]
fn cells_over_four_workers_survive_the_killing_of_one() {
    kill_a_worker_among(16);
}

#[test]
#[ignore = "slow: run .ci/faults"]
fn forty_cells_over_four_workers_survive_the_killing_of_one() {
    kill_a_worker_among(40);
}

fn kill_a_worker_among(cells: usize) {
    // The stage on `doomed` ignores SIGTERM, so only the watchdog's SIGKILL ends it.
    let script = r#"
trap '' TERM
echo "$RINGCTL_CELL $WORKER start" >> "$SCRATCH/stages"
if [ "$WORKER" = doomed ] && [ "$(grep -c end "$SCRATCH/stages")" -ge $early ]; then
  echo $$ >> "$SCRATCH/pids"
  while :; do echo "$RINGCTL_CELL $WORKER alive" >> "$SCRATCH/stages"; sleep 0.05; done
fi
[ "$(grep -c end "$SCRATCH/stages")" -lt $half ] || until [ -e "$SCRATCH/pids" ]; do sleep 0.05; done
grep -q '"replicas": 3' "$RINGCTL_MODEL" && echo "$RINGCTL_CELL $WORKER end" >> "$SCRATCH/stages"
"#;
    let farm = Farm::new(cells, &format!("early={} half={}{script}", cells / 5, cells / 2), "");
    farm.trust_hang_ups();
    let (doomed, _others) =
        (farm.worker("doomed", ""), ["a", "b", "c"].map(|name| farm.worker(name, "")));
    let id = farm.fleet.author("update --ring 0 replicas 3");
    let engine = farm.fleet.spawn("run");
    eventually("the doomed worker is midway", || !farm.fleet.lines("pids").is_empty());
    drop(doomed);
    engine.finish().success();

    assert_eq!(farm.fleet.state(&id), "done");
    let (stages, mut repeated) = (farm.fleet.lines("stages"), 0);
    for cell in (1..=cells).map(|number| format!("cell-{number:02} ")) {
        let own: Vec<_> = stages.iter().filter_map(|line| line.strip_prefix(&cell)).collect();
        let [earlier @ .., start, end] = &own[..] else { panic!("{cell}{own:?}") };
        assert_eq!(start.replace("start", "end"), *end, "{cell}{own:?}");
        assert!(earlier.iter().all(|line| line.starts_with("doomed") && !line.ends_with("end")));
        repeated += usize::from(!earlier.is_empty());
    }
    assert_eq!(repeated, 1);
    assert!(["a", "b", "c"].iter().all(|name| stages.concat().contains(&format!(" {name} end"))));
}

#[test]
fn output_comes_back_while_the_stage_runs_and_a_failure_is_not_repeated() {
    let script = r#"
echo run >> "$SCRATCH/stages"; echo "100% für ${RINGCTL_WORKER_TOKEN:-nobody}"
until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo "quota is spent" >&2; exit 7"#;
    let farm = Farm::new(1, script, "");
    let _worker = farm.worker("a", "");
    let id = farm.fleet.author("update --ring 0 replicas 3");
    let engine = farm.fleet.spawn("run");
    eventually("the stage starts", || !farm.fleet.lines("stages").is_empty());
    eventually("its output arrives", || log(&farm.fleet, &id) == "100% für nobody\n");
    farm.fleet.flag("go", true);
    engine.finish().exits(1).says("exited with status 7").says("quota is spent");
    assert_eq!(farm.fleet.lines("stages"), ["run"]);
}

#[test]
fn a_hung_stage_is_stopped_on_its_worker_when_the_engines_timeout_ends() {
    let farm = Farm::new(1, HANGS, "timeout = '4s'");
    let _worker = farm.worker("a", "");
    farm.hang().1.finish().exits(1).says("timed out after 4s");
    assert_eq!(farm.fleet.lines("stages")[1..], ["term cell-01"]);
    assert!(survivors(&farm.fleet).is_empty());
}

#[test]
fn a_worker_that_gets_sigterm_winds_down_and_another_takes_over() {
    let farm = Farm::new(1, HANGS, "");
    let first = farm.worker("a", "");
    let (id, engine) = farm.hang();
    let _second = farm.worker("b", "");
    first.process.signal(Signal::TERM);
    first.process.finish().success();
    engine.finish().success();
    farm.assert_repeated_alone(&id);
}

#[test]
fn after_a_broken_connection_the_stage_ends_before_it_is_sent_again() {
    let farm = Farm::new(1, HANGS, "");
    let _workers = [farm.worker("a", ""), farm.worker("b", "")];
    let (id, engine) = farm.hang();
    farm.balancer.cut();
    engine.finish().success();
    farm.assert_repeated_alone(&id);
}

#[test]
fn behind_a_proxy_that_hides_hang_ups_a_lost_stage_is_recalled_before_it_is_sent_again() {
    for engine_dies in [false, true] {
        let farm = Farm::new(1, HANGS, "");
        farm.balancer.hides_hang_ups.store(true, Ordering::Relaxed);
        let _workers = [farm.worker("a", ""), farm.worker("b", "")];
        let (id, mut engine) = farm.hang();
        if engine_dies {
            drop(engine);
            engine = farm.fleet.spawn("run");
        } else {
            farm.balancer.cut();
        }
        engine.finish().success();
        farm.assert_repeated_alone(&id);
    }
}

#[test]
fn a_lost_stage_that_no_worker_answers_for_is_never_sent_again() {
    let farm = Farm::new(1, HANGS, "timeout = '4s'");
    farm.balancer.hides_hang_ups.store(true, Ordering::Relaxed);
    let _first = farm.worker("a", "");
    let (_, engine) = farm.hang();
    farm.balancer.workers.lock().unwrap().clear();
    let _second = farm.worker("b", "");
    farm.balancer.cut();
    engine.finish().exits(1).says("timed out");
    assert_eq!(farm.fleet.lines("stages")[1..], ["term cell-01"]);
}

#[test]
fn a_suspended_engines_stage_ends_before_its_successor_sends_it_again() {
    let farm = Farm::new(1, HANGS, "[engine]\nlease = '5s'");
    farm.trust_hang_ups();
    let _workers = [farm.worker("a", ""), farm.worker("b", "")];
    let (id, suspended) = farm.hang();
    suspended.signal(Signal::STOP);
    farm.fleet.clone_as("successor", "").ringctl("run --wait").success();
    suspended.signal(Signal::CONT);
    suspended.finish().exits(3);
    farm.assert_repeated_alone(&id);
}

#[test]
fn a_worker_tells_of_a_recalled_stage_once_and_only_with_its_token() {
    let farm = Farm::new(1, HANGS, "");
    let worker = farm.worker("a", "");
    let (_, engine) = farm.hang();
    let recall = json!({ "attempt_key": farm.fleet.lines("stages")[0].split(' ').nth(2) });
    let ask = |token| worker.ask("POST /v1/recall", token, &recall.to_string());
    engine.signal(Signal::STOP);
    assert!(ask("wrong").starts_with("HTTP/1.1 401"));
    eventually("it has stopped", || ask(TOKEN).contains("stopped"));
    assert!(survivors(&farm.fleet).is_empty());
    assert!(ask(TOKEN).starts_with("HTTP/1.1 404"));
}

#[test]
fn on_a_worker_too_each_cell_has_a_clean_checkout_through_its_stages() {
    let farm = Farm::new(4, LITTERS, "");
    let config = farm.fleet.read("ringctl.toml");
    let second = config[config.find("[[stage]]").unwrap()..].replace("provision", "configure");
    farm.fleet.write("ringctl.toml", &(config + &second));
    farm.fleet.commit();
    let _worker = farm.worker("a", "--concurrency 2");
    farm.fleet.flag("fail", true);
    let id = farm.fleet.author("update --ring 0 replicas 3");
    farm.fleet.ringctl("run").exits(1);
    farm.fleet.flag("fail", false);
    farm.fleet.ringctl(&format!("retry {id}")).success();
    farm.fleet.ringctl("run").success();
    assert_eq!(farm.fleet.state(&id), "done");
}

#[test]
fn a_stopped_or_killed_engines_stage_ends_before_its_successor_sends_it_again() {
    for signal in [Signal::INT, Signal::KILL] {
        let farm = Farm::new(1, HANGS, "");
        let _workers = [farm.worker("a", ""), farm.worker("b", "")];
        let (id, engine) = farm.hang();
        engine.signal(signal);
        engine.finish();
        farm.fleet.ringctl("run").success();
        farm.assert_repeated_alone(&id);
    }
}

#[test]
fn a_revert_waits_for_the_stage_that_a_killed_engine_left() {
    let farm = Farm::new(1, HANGS, "");
    farm.fleet.commit_edit("ringctl.toml", "500ms", "3s");
    let _workers = [farm.worker("a", ""), farm.worker("b", "")];
    let (id, engine) = farm.hang();
    drop(engine);
    farm.fleet.ringctl(&format!("revert {id}")).success();
    farm.fleet.ringctl("run").success();
    assert_eq!(farm.fleet.state(&id), "reverted");
    assert_eq!((farm.fleet.lines("stages").len(), farm.fleet.lines("overlap")), (3, vec![]));
}

#[test]
fn a_busy_worker_answers_429_and_stays_healthy() {
    let farm = Farm::new(1, HANGS, "");
    let worker = farm.worker("a", "");
    let _running = farm.hang();
    assert!(worker.address.starts_with("127.0.0.1:"));
    let order = order(&farm.fleet, "provision", "cell-02").to_string();
    assert!(worker.ask("POST /v1/stage", TOKEN, &order).starts_with("HTTP/1.1 429"));
    assert!(worker.ask("GET /health", "", "").starts_with("HTTP/1.1 200"));
}

#[test]
fn a_worker_needs_its_token_and_runs_only_what_its_own_config_says() {
    let mut farm = Farm::new(1, "echo \"$RINGCTL_MODEL\" >> \"$SCRATCH/stages\"", "");
    let worker = farm.worker("a", "");
    let post =
        |token, order: serde_json::Value| worker.ask("POST /v1/stage", token, &order.to_string());
    let mut with_command = order(&farm.fleet, "provision", "cell-01");
    with_command["command"] = json!(["true"]);
    assert!(post("wrong", order(&farm.fleet, "provision", "cell-01")).starts_with("HTTP/1.1 401"));
    assert!(post(TOKEN, with_command).starts_with("HTTP/1.1 400"));
    assert!(post(TOKEN, order(&farm.fleet, "./stage", "cell-01")).contains("no command for stage"));
    assert!(post(TOKEN, order(&farm.fleet, "provision", "stranger")).contains("no cell"));
    assert!(farm.fleet.lines("stages").is_empty());
    assert!(post(TOKEN, order(&farm.fleet, "provision", "cell-01")).contains("passed"));
    assert!(farm.fleet.lines("stages")[0].ends_with("/main/rings/0/cell-01.json"));

    farm.fleet.env = vec![("RINGCTL_WORKER_TOKEN".into(), "wrong".into())];
    farm.fleet.author("update --ring 0 replicas 3");
    farm.fleet.ringctl("run").exits(1).says("401").says("the same token");
    farm.fleet.env.clear();
    farm.fleet.ringctl("worker --listen 0").exits(2).says("RINGCTL_WORKER_TOKEN is not set");
}

#[test]
fn a_worker_can_have_a_config_of_its_own() {
    let farm = Farm::new(1, "false", "");
    let config = farm.fleet.read("ringctl.toml");
    farm.fleet.write(
        "worker.toml",
        &format!("{}command = ['true']", &config[..config.find("worker =").unwrap()]),
    );
    farm.fleet.commit();
    let _worker = farm.worker("a", "--config worker.toml");
    let id = farm.fleet.author("update --ring 0 replicas 3");
    farm.fleet.ringctl("run").success();
    assert_eq!(farm.fleet.state(&id), "done");
}

#[test]
fn a_worker_whose_main_is_behind_runs_nothing() {
    let farm = Farm::new(1, HANGS, "timeout = '2s'");
    let _worker = farm.adopt(&mut farm.fleet.clone_as("a", "").command("worker --offline"));
    let id = farm.fleet.author("update --ring 0 replicas 3");
    farm.fleet.ringctl("run").exits(1).says("timed out");
    assert!(log(&farm.fleet, &id).contains("does not hold"));
    assert!(farm.fleet.lines("stages").is_empty());
}

#[test]
fn a_worker_takes_as_many_stages_as_its_concurrency_and_its_token_from_the_variable_named() {
    let farm = Farm::new(1, HANGS, "");
    let mut clone = farm.fleet.clone_as("a", "");
    clone.env = vec![("OWN_TOKEN".into(), TOKEN.into())];
    clone.ringctl("worker").exits(2).says("RINGCTL_WORKER_TOKEN is not set");
    let worker = farm.adopt(
        &mut clone.command("worker --listen 127.0.0.1:0 --concurrency 2 --token-env OWN_TOKEN"),
    );
    let _running = farm.hang();
    let order = order(&farm.fleet, "provision", "cell-02").to_string();
    assert!(worker.ask("POST /v1/stage", TOKEN, &order).starts_with("HTTP/1.1 200"));
}

#[test]
fn a_front_end_that_found_no_instance_is_asked_again_at_once() {
    let mut answers =
        [(500, "The request was aborted because there was no available instance.")].into_iter();
    let front = crate::mock::Mock::new(move |_| {
        answers.next().map_or((401, String::new()), |(status, body)| (status, body.into()))
    });
    let stage = format!("[[stage]]\nname = 'provision'\nworker = {{ url = '{}' }}", front.url);
    let mut fleet = Fleet::with_config(&[1], "", &stage);
    fleet.env.push(("RINGCTL_WORKER_TOKEN".into(), TOKEN.into()));
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1).says("answered 401");
    let [first, second] = &front.asked()[..] else { panic!("{:?}", front.asked()) };
    assert_eq!(first.url, second.url);
}

#[test]
fn a_worker_that_cannot_fetch_main_fails_no_cell() {
    let farm = Farm::new(1, "true", "timeout = '1s'");
    let clone = farm.fleet.clone_as("worker", "");
    let _worker = farm.adopt(&mut clone.command("worker"));
    clone.git("remote set-url origin ../gone.git");
    let id = farm.fleet.author("update --ring 0 replicas 3");
    farm.fleet.ringctl("run").exits(3).says("cannot fetch");
    assert_eq!(farm.fleet.state(&id), "running");
}

#[test]
fn a_front_end_gets_the_id_token_that_a_command_prints() {
    let front_end = crate::mock::Mock::new(|_| (403, String::new()));
    let worker = format!(
        "worker = {{ url = '{}', id_token_command = ['echo', 'id-secret'] }}",
        front_end.url
    );
    let mut fleet =
        Fleet::with_config(&[1], "", &format!("[[stage]]\nname = 'provision'\n{worker}"));
    fleet.env.push(("RINGCTL_WORKER_TOKEN".into(), TOKEN.into()));
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").exits(1).says("a front end has refused it").omits("id-secret");
    let headers = &front_end.asked()[0].headers;
    assert!(
        headers.contains(&"x-serverless-authorization: Bearer id-secret".into()),
        "{headers:?}"
    );
    assert!(headers.contains(&format!("authorization: Bearer {TOKEN}")));
}

/// Main says only that any of the five may have been launched, and the timeout is an hour.
#[test]
fn after_a_kill_the_cells_that_were_never_launched_are_not_waited_for_in_either_clone() {
    for successor in ["same", "other"] {
        let settings = "[engine]\nparallel = 1\nlease = '6s'";
        let farm = Farm::new(5, HANGS, settings);
        let _worker = farm.worker("w1", "");
        let (id, engine) = farm.hang();
        drop(engine);
        let other = farm.fleet.clone_as("other", "");
        if successor == "same" { &farm.fleet } else { &other }.ringctl("run --wait").success();
        assert_eq!((farm.fleet.state(&id), farm.fleet.lines("overlap")), ("done".into(), vec![]));
    }
}
