//! What an edit records, and undoing it after the file has moved on.

use serde_json::json;

use super::{append, edit, parse, path, set, unset};
use crate::document::{Edit, Edits, Write};

fn places(writes: &[Write]) -> Vec<String> {
    writes.iter().map(|write| write.place.to_string()).collect()
}

/// Makes `list` in `text`, lets a person turn `from` into `to`, and undoes `list`.
fn undo_later(file: &str, text: &str, list: &[Edit], (from, to): (&str, &str)) -> String {
    let edited = edit(&parse(file, text), list);
    assert!(edited.document.text().contains(from), "{}", edited.document.text());
    let later = parse(file, &edited.document.text().replace(from, to));
    later.undo(&edited.writes).unwrap().text().to_owned()
}

#[test]
fn an_index_is_recorded_by_name_unless_the_name_changes() {
    let document = parse("a.yaml", "l:\n- {name: a, v: 1}\n- {name: b, v: 1}\n- {v: 1}\n");
    let list = [set("l[1].v", "2"), set("/l/2/v", "2"), set("l[name=a].name", "c")];
    assert_eq!(places(&edit(&document, &list).writes), ["l[name=b].v", "l[2].v", "l[0].name"]);
}

#[test]
fn undo_follows_an_element_that_moved() {
    let moved = ("l:\n", "l:\n- {name: z, v: 2}\n");
    let undone = undo_later("a.yaml", "l:\n- {name: a, v: 1.10}\n", &[set("l[0].v", "2")], moved);
    assert_eq!(undone, "l:\n- {name: z, v: 2}\n- {name: a, v: 1.10}\n");
}

#[test]
fn undo_takes_out_only_what_was_appended() {
    let undone = undo_later("a.json", r#"{"l": ["a"]}"#, &[append("l", "b")], ("]", r#", "c"]"#));
    assert_eq!(undone, r#"{"l": ["a", "c"]}"#);
}

#[test]
fn undo_keeps_a_created_parent_that_others_now_use() {
    let undone = undo_later("a.yaml", "a: 1\n", &[set("p.q.r", "1")], ("p:\n", "p:\n  mine: 1\n"));
    assert_eq!(undone, "a: 1\np:\n  mine: 1\n");
}

#[test]
fn a_removed_key_returns_to_its_place_with_its_comment() {
    let text = "z = 1\nm = 'x' # why\n# about a\na = 2\n";
    let undone = undo_later("a.toml", text, &[unset("m")], ("z = 1", "y = 0\nz = 1000"));
    assert_eq!(undone, "y = 0\nz = 1000\nm = 'x' # why\n# about a\na = 2\n");
}

#[test]
fn undoing_an_override_inherits_again() {
    let document = parse("a.yaml", "base: &b {size: 1}\napi:\n  <<: *b\n");
    let edited = edit(&document, &[set("api.size", "2")]);
    assert_eq!(edited.writes[0].before.as_ref().unwrap().value(), json!(1));
    assert_eq!(edited.document.undo(&edited.writes).unwrap().text(), document.text());
}

#[test]
fn an_edit_at_an_anchor_lists_what_changes_with_it() {
    let document = parse("a.yaml", "base: &b {size: 1}\napi:\n  <<: *b\nweb: *b\n");
    let edited = edit(&document, &[set("base.size", "2")]);
    assert_eq!(edited.aliased, [path("api.size"), path("web.size")]);
    let undone = edited.document.undo(&document.diff(&edited.document)).unwrap();
    assert_eq!(undone.text(), document.text());
}

#[test]
fn work_that_is_already_done_is_a_write_that_changes_nothing() {
    let document = parse("a.yaml", "v: 'x'\nl: [a]\n");
    let list = vec![set("v", "x"), append("l", "a"), unset("gone")];
    let edits = Edits { list, if_present: true, ..Edits::default() };
    let edited = document.apply(&edits).unwrap().unwrap();
    assert_eq!(edited.document.text(), document.text());
    assert_eq!(places(&edited.writes), ["v", r#"l["a"]"#, "gone"]);
    assert!(edited.writes.iter().all(|write| !write.changes() && document.still_has(write)));
    let edits = Edits { list: vec![set("v", "y"), set("gone", "1")], ..edits };
    assert!(document.apply(&edits).unwrap().is_none());
}

#[test]
fn a_diff_is_of_data_and_of_how_numbers_are_spelled() {
    let old = parse("a.yaml", "q: x\nv: 1.10\nl: [1]\nm: {a: 1, b: 2}\ngone: 1 # why\nz: 0\n");
    let new = parse("a.yaml", "q: 'x'\nv: 1.1\nl: [1, 2]\nm: {a: 1, b: 3}\nz: 0\nnew: 1\n");
    let writes = old.diff(&new);
    assert_eq!(places(&writes), ["v", "l", "m.b", "gone", "new"]);
    assert_eq!(new.undo(&writes).unwrap().text(), old.text().replace("q: x", "q: 'x'"));
}

#[test]
fn a_diff_tells_documents_apart_by_name() {
    let old = parse("a.yaml", "kind: A\n---\nkind: B\nv: 1\n");
    for (text, expected) in [
        ("kind: B\nv: 2\n", &[". (document kind=A)", "v (document kind=B)"][..]),
        ("kind: A\n---\nkind: C\n---\nkind: B\nv: 1\n", &[". (document kind=C)"]),
    ] {
        let new = parse("a.yaml", text);
        let writes = old.diff(&new);
        assert_eq!(places(&writes), expected);
        assert!(writes.iter().all(|write| new.still_has(write) && !old.still_has(write)));
        assert_eq!(new.undo(&writes).unwrap().text(), old.text());
    }
}

#[test]
fn a_refusal_names_neither_the_file_nor_a_value() {
    let document = parse("cell.yaml", "s: hunter2\nn: 424242\nl: [{k: hunter2}, {k: hunter2}]\n");
    let replace = Edit::Replace { path: path("s"), old: "x".into(), new: "y".into() };
    for change in [set("s.x", "1"), set("n", "x"), set("l[k=z].k", "1"), append("s", "x"), replace]
    {
        let error = document.apply(&Edits { list: vec![change], ..Edits::default() }).unwrap_err();
        let text = error.into_serde();
        assert!(!["cell", "hunter2", "424242"].iter().any(|item| text.contains(item)), "{text}");
    }
}
