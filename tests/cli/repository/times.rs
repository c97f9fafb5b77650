//! Times and windows that could be taken for others.

use crate::kit::Fleet;

#[test]
fn a_time_in_the_wrong_direction_is_refused() {
    let fleet = Fleet::with_rings(&[1]);
    let before = fleet.tip();
    fleet.ringctl("freeze --reason x --until '2h ago'").exits(2).says("in the past");
    fleet.ringctl("update --ring 0 --start '2h AGO' replicas 3").exits(2).says("in the past");
    fleet.ringctl("log --since 'in 2h'").exits(2).says("still to come");
    fleet.ringctl("log --since '2h ago'").success();
    assert_eq!(fleet.tip(), before);
}

#[test]
fn a_window_with_seconds_or_a_year_is_refused() {
    for start in ["0 0 20 12 * *", "0 0 20 12 * 2030", "0 0 0 20 12 * 2030"] {
        let window = format!("[[window]]\nkind = 'deny'\nstart = '{start}'\nduration = '1d'\n");
        Fleet::with_config(&[1], "", &window).ringctl("validate").exits(2).says("five fields");
    }
}
