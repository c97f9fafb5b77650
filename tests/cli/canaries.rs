//! Which cells of a ring go first, and how much of its settings each step covers.

use serde_json::{Value, json};

use crate::kit::Fleet;

/// Its settings are `db` old and new, and `region` eu and us. Only `f` has two that `a` lacks.
fn fleet(order: &str) -> Fleet {
    let fleet = Fleet::with_config(&[0], &format!("steps = [20, 40, 100]\nwait = 0\n{order}"), "");
    let cells = [
        ("a", "old", "eu"),
        ("b", "old", "eu"),
        ("c", "old", "us"),
        ("d", "new", "eu"),
        ("f", "new", "us"),
    ];
    for (cell, db, region) in cells {
        let model = json!({ "name": cell, "v": 1, "db": db, "region": region });
        fleet.write(&format!("rings/0/{cell}.json"), &model.to_string());
    }
    fleet.commit();
    fleet
}

fn forecast(fleet: &Fleet) -> Value {
    let preview = fleet.json("update --dry-run --ring 0 v 2");
    let steps = preview["forecast"]["steps"].as_array().unwrap().iter();
    steps.map(|step| json!([step["cells"], step["coverage"]])).collect()
}

#[test]
fn by_name_is_the_default_and_the_forecast_says_how_little_it_covers() {
    assert_eq!(forecast(&fleet("")), json!([[["a"], 0.5], [["b"], 0.5], [["c", "d", "f"], 1.0]]));
}

#[test]
fn varied_takes_next_the_cell_with_the_most_untried_settings_as_the_forecast_said() {
    let fleet = fleet("order = 'varied'");
    assert_eq!(forecast(&fleet), json!([[["a"], 0.5], [["f"], 1.0], [["b", "c", "d"], 1.0]]));
    fleet.carry_out("update --ring 0 v 2");
    let steps = fleet.git("log --reverse --format=%s -- rings");
    let steps: Vec<_> = steps.lines().filter_map(|line| line.split("ring 0: ").nth(1)).collect();
    assert_eq!(steps, ["a", "f", "b, c and d"]);
}

#[test]
fn the_order_of_a_list_makes_no_setting() {
    let fleet = Fleet::with_config(&[0], "steps = [25, 100]", "");
    for (cell, zones) in
        [("a", ["x", "y"]), ("b", ["x", "y"]), ("c", ["y", "x"]), ("d", ["y", "x"])]
    {
        fleet
            .write(&format!("rings/0/{cell}.json"), &json!({ "v": 1, "zones": zones }).to_string());
    }
    fleet.commit();
    assert_eq!(forecast(&fleet)[0], json!([["a"], 1.0]));
}

#[test]
fn a_secret_is_no_setting_and_tiers_come_first() {
    let fleet = fleet("order = 'varied'");
    fleet.configure_fleet("secret_fields = ['db']");
    assert_eq!(forecast(&fleet)[1], json!([["c"], 1.0]));
    fleet.commit_edit("rings/0/d.json", "{", "{\"tier\":10,");
    assert_eq!(forecast(&fleet)[0][0], json!(["d"]));
}
