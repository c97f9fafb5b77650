//! Posts to a webhook.

use crate::kit::{Fleet, STAGE};
use crate::mock::Mock;

fn fleet(webhook: &str, events: &str) -> Fleet {
    let notify = format!("{STAGE}\n[[notify]]\nurl_env = 'WEBHOOK'\n{events}");
    let mut fleet = Fleet::with_config(&[1], "", &notify);
    fleet.env.push(("WEBHOOK".into(), format!("{webhook}/services/hook-secret")));
    fleet
}

pub fn posts(webhook: &Mock) -> Vec<String> {
    let text =
        |body: &str| serde_json::from_str::<serde_json::Value>(body).unwrap()["text"].clone();
    webhook.asked().iter().map(|asked| text(&asked.body).as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_failure_and_an_ending_are_each_posted_once_as_plain_text() {
    let webhook = Mock::new(|_| (200, "ok".into()));
    let fleet = fleet(&webhook.url, "");
    fleet.flag("fail-cell-01", true);
    let id = fleet.author("update --ring 0 instrumentor_version '<!channel>& @here a@b'");
    fleet.ringctl("run").exits(1);
    fleet.ringctl("run");
    fleet.flag("fail-cell-01", false);
    fleet.ringctl("retry").success();
    fleet.ringctl("run").success();

    let [failed, done] = &posts(&webhook)[..] else { panic!("{:?}", posts(&webhook)) };
    assert!(
        failed.contains(&id) && failed.contains("failed") && failed.contains("cell-01"),
        "{failed}"
    );
    assert!(
        done.contains("is done") && done.contains("&lt;!channel&gt;&amp; @\u{200b}here a@b"),
        "{done}"
    );
}

#[test]
fn only_the_chosen_events_are_posted() {
    let webhook = Mock::new(|_| (200, "ok".into()));
    let fleet = fleet(&webhook.url, "events = ['quarantined']");
    fleet.author("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    fleet.ringctl("quarantine cell-01 --reason lag").success();
    assert_eq!(posts(&webhook), ["tester quarantined cell-01: lag\nring 0"]);
}

#[test]
fn a_webhook_that_fails_or_hangs_stops_nothing_and_its_url_stays_secret() {
    let failing = Mock::new(|asked| (404, format!("no such path: {}", asked.url)));
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    for url in
        [failing.url.clone(), format!("http://{}", silent.local_addr().unwrap()), "junk".into()]
    {
        let fleet = fleet(&url, "");
        let id = fleet.author("update --ring 0 replicas 3");
        fleet.ringctl("run").success().says("webhook").omits("hook-secret");
        assert_eq!(fleet.state(&id), "done");
    }
}

#[test]
fn each_wait_for_a_person_is_posted_once_with_its_command_from_whichever_clone() {
    let webhook = Mock::new(|_| (200, "ok".into()));
    let mut fleet =
        Fleet::with_config(&[1, 1, 1], "", "[[notify]]\nurl_env = 'WEBHOOK'\n").with_remote();
    fleet.env.push(("WEBHOOK".into(), webhook.url.clone()));
    let id = fleet.carry_out("update --ring 0 replicas 3");
    fleet.ringctl("run").success();
    fleet.clone_as("fresh", "--depth 1").ringctl("run").success().omits("not set");
    fleet.ringctl("promote").success();
    fleet.ringctl("run").success();
    let wait = |ring| {
        format!(
            "{id} (replicas → 3) is waiting (promotion): waits for promotion to ring {ring}\nring {ring}\nnext: ringctl promote {id}"
        )
    };
    assert_eq!(posts(&webhook), [wait(1), wait(2)]);
}

#[test]
fn a_notice_that_cannot_be_delivered_is_sent_once_by_a_later_engine() {
    let mut failures = 0..4;
    let webhook =
        Mock::new(move |_| (if failures.next().is_some() { 503 } else { 200 }, String::new()));
    let fleet = fleet(&webhook.url, "").with_remote();
    fleet.ringctl("quarantine cell-01 --reason lag").success().says("the notice is kept");
    assert_eq!(posts(&webhook).len(), 3);
    fleet.clone_as("fresh", "--depth 1").ringctl("run").success().omits("webhook");
    fleet.ringctl("run").success();
    assert_eq!(posts(&webhook), ["tester quarantined cell-01: lag\nring 0"; 5]);
}

#[test]
fn each_gate_is_a_wait_of_its_own_and_a_wait_that_is_over_is_not_told_late() {
    let mut failures = 0..3;
    let webhook =
        Mock::new(move |_| (if failures.next().is_some() { 503 } else { 200 }, String::new()));
    let gate = |name| {
        format!(
            "[[check]]\nname = '{name}'\nwhen = 'before'\ncommand = ['sh', '-c', 'test -e \"$SCRATCH/{name}\"']\n"
        )
    };
    let fleet =
        fleet(&webhook.url, &format!("events = ['waiting']\n{}{}", gate("image"), gate("signoff")));
    fleet.carry_out("update --ring 0 replicas 3");
    fleet.flag("image", true);
    fleet.ringctl("run").success();
    assert!(posts(&webhook)[3..].iter().any(|post| post.contains("--pass signoff")));

    let down = Mock::new(|_| (503, String::new()));
    let mut fleet =
        Fleet::with_config(&[1, 1], "", "[[notify]]\nurl_env = 'WEBHOOK'\nevents = ['waiting']");
    fleet.env.push(("WEBHOOK".into(), down.url.clone()));
    fleet.carry_out("update --ring 0 replicas 3");
    fleet.ringctl("promote").success();
    fleet.ringctl("run").success();
    assert_eq!(posts(&down).len(), 3);
}

#[test]
fn teams_gets_a_card_and_discord_a_message_that_pings_nobody() {
    for (path, pointer, quiet) in [
        (
            "workflows/1/triggers/manual/paths/invoke?sig=x",
            "/attachments/0/content/body/0/inlines/0/text",
            "AdaptiveCard",
        ),
        ("api/webhooks/1/x", "/content", r#""allowed_mentions":{"parse":[]}"#),
    ] {
        let webhook = Mock::new(|_| (202, String::new()));
        let mut fleet = fleet("", "");
        fleet.env = vec![("WEBHOOK".into(), format!("{}/{path}", webhook.url))];
        fleet.carry_out("update --ring 0 instrumentor_version @everyone");
        let body = &webhook.asked()[0].body;
        let sent: serde_json::Value = serde_json::from_str(body).unwrap();
        assert!(
            sent.pointer(pointer).unwrap().as_str().unwrap().contains("is done")
                && body.contains(quiet),
            "{body}"
        );
    }
}
