//! A change that overtakes another which every cell held when it was tried.

use crate::kit::Fleet;

/// Version 18 has passed ring 0, and so has a config change after it.
fn overtaking(each_ring: &str, flags: &str) -> (Fleet, String, String) {
    let fleet = Fleet::with_config(&[1, 1, 1], each_ring, "");
    let version = fleet.carry_out("update --ring 0 prerelease_version 18");
    let config = fleet.carry_out(&format!("update --ring 0 {flags} replicas 3"));
    (fleet, version, config)
}

#[test]
fn by_default_it_goes_on_and_everything_says_so() {
    let (fleet, version, config) = overtaking("", "");
    let words = format!("only tried with prerelease_version 18 ({version}); ring 1 runs 17.4.0");
    fleet.ringctl("status").prints(&words).prints(&format!("next: ringctl promote {version}"));
    fleet.ringctl(&format!("show {config}")).prints(&words).omits("next: ringctl promote");
    fleet.ringctl("update --ring 0 --through all --dry-run tenant_id x").success().prints(&words);
    fleet.ringctl(&format!("promote {config} --ring all")).success().prints(&words);
    fleet.ringctl("run").success().says(&words).omits("ring 2 runs");
    assert_eq!(fleet.state(&config), "done");
    fleet.ringctl("changes").prints("replicas → 3 [untested]");
}

#[test]
fn a_change_that_passed_before_the_other_arrived_is_not_untested() {
    let (fleet, version, _) = overtaking("untested = 'wait'", "");
    fleet.ringctl(&format!("promote {version} --ring all")).success().omits("only tried");
    fleet.ringctl("run").success().omits("only tried");
    assert_eq!(fleet.state(&version), "done");
}

#[test]
fn with_wait_it_follows_the_other_ring_by_ring_or_goes_on_with_now() {
    let (fleet, version, config) = overtaking("untested = 'wait'", "--through all");
    assert_eq!(
        (fleet.waits_for(&config), fleet.cells_at("replicas", 3).len()),
        ("untested".into(), 1)
    );
    fleet.ringctl(&format!("promote {version}")).success();
    fleet.ringctl("run").success();
    assert_eq!(
        (fleet.waits_for(&config), fleet.cells_at("replicas", 3).len()),
        ("untested".into(), 2)
    );
    fleet.ringctl(&format!("promote {config} --now")).success().prints("let in with --now");
    fleet.ringctl("run").success();
    assert_eq!(fleet.state(&config), "done");
}

#[test]
fn a_critical_change_never_waits_for_it() {
    let (fleet, _, config) = overtaking("untested = 'wait'", "--through all --priority critical");
    assert_eq!(fleet.state(&config), "done");
}

#[test]
fn a_revert_of_the_other_tries_it_alone_and_a_cancel_does_not() {
    let (fleet, version, config) = overtaking("untested = 'wait'", "--through all");
    fleet.ringctl(&format!("cancel {version}")).success();
    fleet.ringctl("run").success().prints("is not on its way there");
    let later = fleet.carry_out("update --ring 0 --through all tenant_id x");
    assert_eq!([fleet.waits_for(&config), fleet.waits_for(&later)], ["untested"; 2]);
    fleet.carry_out(&format!("revert {version}"));
    assert_eq!([fleet.state(&config), fleet.state(&later)], ["done"; 2]);
}

#[test]
fn config_that_is_meant_for_one_ring_holds_nothing() {
    let fleet = Fleet::with_config(&[1, 1], "untested = 'wait'", "");
    fleet.carry_out("update --ring 0 --only replicas 1");
    let id = fleet.author("update --ring 0 --through all prerelease_version 18");
    fleet.ringctl("run").success().omits("only tried");
    assert_eq!(fleet.state(&id), "done");
}

#[test]
fn now_lets_it_into_the_next_ring_while_a_higher_tier_is_left_behind() {
    let fleet = Fleet::with_config(&[2, 1], "untested = 'wait'\nwait = 0", "");
    fleet.commit_edit("rings/0/cell-02.json", "\"replicas\"", "\"tier\": 90, \"replicas\"");
    fleet.carry_out("update --ring 0 prerelease_version 18");
    let config = fleet.carry_out("update --ring 0 --through all --max-tier 50 replicas 3");
    assert_eq!(fleet.waits_for(&config), "untested");
    fleet.ringctl(&format!("promote {config} --now")).success().prints("let in with --now");
    fleet.ringctl("run").success();
    assert_eq!(fleet.cells_at("replicas", 3), ["cell-01", "cell-03"]);
}

#[test]
fn a_replacement_of_another_part_of_the_string_does_not_make_the_combination_tested() {
    let fleet = Fleet::with_config(&[1, 1], "untested = 'wait'", "");
    fleet.carry_out("update --ring 0 --replace prerelease_version 17. 18.");
    let config = fleet.carry_out("update --ring 0 replicas 3");
    fleet.carry_out("update --ring 1 --replace prerelease_version 4.0 4.1");
    fleet.carry_out(&format!("promote {config}"));
    assert_eq!(fleet.waits_for(&config), "untested");
}
