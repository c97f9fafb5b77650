use jiff::Timestamp;

use super::*;

const USERS: [&str; 6] = ["author", "writer", "second", "bot", "stranger", "member"];

fn user(login: &str) -> User {
    User { id: USERS.iter().position(|known| *known == login).unwrap() as u64, login: login.into() }
}

fn people() -> People {
    People {
        asker: String::new(),
        writers: (0..4).collect(),
        possible_writers: [5].into(),
        bots: vec!["BOT".into()],
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn request() -> MergeRequest {
    MergeRequest {
        number: 1,
        url: String::new(),
        title: String::new(),
        description: String::new(),
        comments: None,
        merged_at: None,
        author: user("author"),
        state: MergeState::Open,
        draft: false,
        branch: "topic".into(),
        from_fork: false,
        base: "main".into(),
        head: "new".into(),
        opened_at: at(0),
        updated_at: at(0),
        merged_by: None,
        mergeability: Mergeability::NoObjection,
    }
}

fn review(login: &str, verdict: ReviewChoice, commit: &str) -> Review {
    Review {
        user: user(login),
        verdict,
        commit: Some(commit.into()),
        at: Some(at(10)),
        official: false,
    }
}

fn count(list: &[Review], head_since: HeadSince) -> Approvals {
    count_approvals(&request(), list, &Pushes { head_since, ..Pushes::default() }, &people())
}

fn config(more: &str) -> ForgeConfig {
    toml_edit::de::from_str(&format!("kind = 'gitlab'\n{more}")).unwrap()
}

#[test]
fn only_another_person_with_write_access_can_approve() {
    let all = USERS.map(|login| review(login, ReviewChoice::Approve, "new"));
    let approvals = count(&all, HeadSince::Always);
    assert_eq!(approvals.approvers, ["writer", "second"]);
    assert_eq!(approvals.ineligible, ["author", "bot", "stranger", "member"]);
}

#[test]
fn someone_whose_access_is_hidden_can_object_and_approves_only_on_the_forges_word() {
    let official = |login| Review { official: true, ..review(login, ReviewChoice::Approve, "new") };
    let approvals = count(&[official("member"), official("stranger")], HeadSince::Always);
    assert_eq!(approvals.approvers, ["member"]);
    let approvals =
        count(&[review("member", ReviewChoice::RequestChanges, "new")], HeadSince::Always);
    assert_eq!(approvals.objectors, ["member"]);
}

#[test]
fn a_machine_is_known_by_its_name() {
    let is_one = |login: &str| User { id: 9, login: login.into() }.is_a_machine();
    for login in
        ["project_7_bot", "project_7_bot2", "group_12_bot_9f", "service_account_9f", "a[bot]"]
    {
        assert!(is_one(login), "{login}");
    }
    for login in ["project_lead_bot", "group_7_ana", "abbot", "service_desk"] {
        assert!(!is_one(login), "{login}");
    }
}

#[test]
fn a_push_that_is_not_on_record_yet_is_waited_for_and_not_for_ever() {
    let behind = Pushes { record: PushRecord::Behind, ..Pushes::default() };
    assert_eq!(push_hold(&request(), &behind, at(2)), Some(Hold::Checking));
    assert_eq!(push_hold(&request(), &behind, at(600)), None);
    assert_eq!(push_hold(&request(), &Pushes::default(), at(2)), None);
}

#[test]
fn an_approval_binds_only_if_both_its_commit_and_its_time_fit() {
    for (commit, time, since, binds) in [
        (Some("new"), Some(10), HeadSince::Always, true),
        (Some("old"), Some(10), HeadSince::Always, false),
        (Some("new"), Some(10), HeadSince::Time(at(10)), false),
        (None, Some(11), HeadSince::Time(at(10)), true),
        (None, None, HeadSince::Always, true),
        (None, None, HeadSince::Time(at(10)), false),
        (None, Some(11), HeadSince::Unknown, false),
    ] {
        let approval = Review {
            commit: commit.map(Into::into),
            at: time.map(at),
            ..review("writer", ReviewChoice::Approve, "")
        };
        let approvals = count(&[approval], since);
        assert_eq!(
            (approvals.approvers.len(), approvals.outdated.len()),
            (binds.into(), (!binds).into())
        );
    }
}

#[test]
fn a_persons_last_word_counts_once() {
    let approval = review("writer", ReviewChoice::Approve, "new");
    let twice = count(&[approval.clone(), approval.clone()], HeadSince::Always);
    let hold = approval_hold(&twice, None, &config("approvals = 2"));
    assert_eq!(hold.unwrap().to_string(), "needs 1 approval");

    let dismissed = review("writer", ReviewChoice::Dismissed, "new");
    assert_eq!(count(&[approval, dismissed], HeadSince::Always), Approvals::default());
}

#[test]
fn a_writers_objection_to_any_commit_holds_everything_but_a_stop() {
    let approvals = count(
        &[
            review("second", ReviewChoice::RequestChanges, "old"),
            review("stranger", ReviewChoice::RequestChanges, "new"),
            review("writer", ReviewChoice::Approve, "new"),
        ],
        HeadSince::Always,
    );
    let objection = Some(Hold::ChangesRequested { by: vec!["second".into()] });
    assert_eq!(approval_hold(&approvals, None, &config("")), objection);
    assert_eq!(approval_hold(&approvals, Some(Exemption::AutoApproved), &config("")), objection);
    assert_eq!(approval_hold(&approvals, Some(Exemption::Stop), &config("")), None);
}

#[test]
fn a_closed_draft_or_retargeted_request_is_held_however_approved() {
    let approvals = count(&[review("writer", ReviewChoice::Approve, "new")], HeadSince::Always);
    let hold = |request| review_hold(&request, "main", &approvals, None, &config(""));
    assert_eq!(hold(request()), None);
    assert_eq!(hold(MergeRequest { draft: true, ..request() }), Some(Hold::Draft));
    assert_eq!(hold(MergeRequest { state: MergeState::Closed, ..request() }), Some(Hold::NotOpen));
    assert!(hold(MergeRequest { base: "other".into(), ..request() }).is_some());
}

#[test]
fn exemptions_cover_a_writers_stop_and_a_listed_authors_deployment() {
    let config = config("auto_approve = ['@Author']");
    let exempt = |login, content, from_fork| {
        let request = MergeRequest { author: user(login), from_fork, ..request() };
        let pushes = Pushes { record: PushRecord::Complete, ..Pushes::default() };
        exemption(&request, content, &pushes, &config, &people())
    };
    assert_eq!(exempt("writer", Content::Stop, false), Some(Exemption::Stop));
    assert_eq!(exempt("stranger", Content::Stop, true), None);
    assert_eq!(exempt("author", Content::Deployment, false), Some(Exemption::AutoApproved));
    assert_eq!(exempt("author", Content::Deployment, true), None);
    assert_eq!(exempt("author", Content::Other, false), None);
    assert_eq!(exempt("writer", Content::Deployment, false), None);
}

#[test]
fn no_ci_is_fine_and_a_failure_is_named_first() {
    let run = |state| CiRun { name: "lint".into(), state };
    assert_eq!(machine_hold(&request(), &[]), None);
    assert_eq!(machine_hold(&request(), &[run(CiState::Passed)]), None);
    let ci = [run(CiState::Running), run(CiState::Failed)];
    assert_eq!(machine_hold(&request(), &ci), Some(Hold::Ci(run(CiState::Failed))));
}

#[test]
fn only_a_writers_pause_or_cancel_holds_an_open_request() {
    let hold = |comments: &[(&str, &str, bool)]| {
        let comment = |&(login, body, edited): &(&str, &str, bool)| Comment {
            id: 1,
            author: user(login),
            body: body.into(),
            at: at(0),
            edited,
            node: None,
        };
        comment_hold(&comments.iter().map(comment).collect::<Vec<_>>(), &people())
    };
    let pause = ("writer", "ringctl pause", false);
    let resume = ("second", "ringctl resume", false);
    assert_eq!(hold(&[pause]), Some(Hold::Paused { by: "writer".into() }));
    assert_eq!(hold(&[pause, resume]), None);
    assert_eq!(hold(&[pause, ("stranger", "ringctl resume", false)]), hold(&[pause]));
    assert_eq!(hold(&[("writer", "ringctl pause", true)]), hold(&[pause]));
    assert_eq!(hold(&[pause, ("second", "ringctl resume", true)]), hold(&[pause]));
    assert_eq!(hold(&[pause, ("member", "ringctl resume", false)]), hold(&[pause]));
    assert!(hold(&[("member", "ringctl pause", false)]).is_some());
    assert_eq!(hold(&[("stranger", "ringctl cancel", false)]), None);
    assert!(matches!(
        hold(&[("writer", "ringctl cancel", false), resume]),
        Some(Hold::Cancelled { .. })
    ));
}

#[test]
fn reviewers_take_turns_and_the_author_is_never_one() {
    let candidates = ["Author", "writer", "second"].map(String::from);
    assert_eq!(reviewer_order(&candidates, &user("author"), 2), ["writer", "second"]);
    assert_eq!(reviewer_order(&candidates, &user("author"), 3), ["second", "writer"]);
    assert!(reviewer_order(&candidates[..1], &user("author"), 3).is_empty());
}
