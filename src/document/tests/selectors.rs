//! Random edits by selector, in each format and inside each kind of string: the value reads back,
//! no other byte moves, a second run changes nothing, and an undo gives the first bytes back.

use fastrand::Rng;
use serde_json::{Value, json};

use super::generate::{self, pick};
use super::{parse, path};
use crate::document::{Edit, Edits, Format, Place, Relation, Write};

/// Some text around `inner`, its file's name, and the path to it.
fn hosted(rng: &mut Rng, inner: &str) -> (String, &'static str, &'static str) {
    let indented = |by: &str| -> String {
        let line = |line: &str| if line.is_empty() { "\n".into() } else { format!("{by}{line}\n") };
        inner.lines().map(line).collect()
    };
    let quoted = json!(inner.to_owned() + "\n");
    match rng.u8(..6) {
        0 => (format!("h:\n  v: | # why\n{}z: 1\n", indented("    ")), "a.yaml", "h.v."),
        1 => (format!("h:\n- |-\n{}", indented("  ")).replace('\n', "\r\n"), "a.yaml", "h[0]."),
        2 => (format!("v = <<-EOT\n{}  EOT\nz = 1\n", indented("  ")), "a.hcl", "v."),
        3 => (format!("h = {{\n  v = <<EOT\n{}EOT\n}}\n", indented("")), "a.hcl", "h.v."),
        4 => (format!("{{\"v\": {quoted}}}"), "a.json", "v."),
        _ => (format!("v = {quoted}\n"), "a.toml", "v."),
    }
}

#[test]
fn random_edits_by_selector() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let count = rng.usize(2..5);
        let at = rng.usize(..count);
        let app = |n| json!({"name": format!("app-{n}"), "zone": "OLD"});
        let mut data = json!({
            "a": (0..count).map(app).collect::<Value>(),
            "b": (0..count).map(|n| format!("repo/part{n}?ref=OLD{n}")).collect::<Value>(),
            "Z": generate::map(rng, Format::Toml, 0),
        });
        let format = pick(rng, &Format::ALL);
        let text = generate::text(rng, format, &data);
        let own = format!("a.{}", format.name());
        let (text, file, above) = match format {
            Format::Json | Format::Yaml
                if rng.u8(..4) > 0 && !text.contains(['\u{feff}', '\r']) =>
            {
                hosted(rng, &text)
            }
            _ => (text, own.as_str(), ""),
        };
        let at_path = |rest: &str| path(&format!("{above}{rest}"));
        let (item, old_item) =
            (at_path(&format!("b[~part{at}]")), format!("repo/part{at}?ref=OLD{at}"));
        // The edit, and if it only swaps a word, whether it does so in every element.
        let (edit, swap) = match rng.u8(..6) {
            0 => {
                (0..count).for_each(|n| data["a"][n]["zone"] = "NEW".into());
                (Edit::Set { path: at_path("a[*].zone"), value: "NEW".into() }, Some(true))
            }
            1 => {
                data["b"][at] = format!("repo/part{at}?ref=NEW").into();
                (
                    Edit::ReplaceRegex {
                        path: item,
                        pattern: r"(ref)=\w+".into(),
                        new: "$1=NEW".into(),
                    },
                    Some(false),
                )
            }
            2 => {
                data["b"][at] = "NEW".into();
                (Edit::Set { path: item, value: "NEW".into() }, None)
            }
            3 => {
                data["b"].as_array_mut().unwrap().remove(at);
                (Edit::Remove { path: at_path("b"), value: old_item }, None)
            }
            4 => {
                data["a"].as_array_mut().unwrap().remove(at);
                (Edit::Remove { path: at_path("a"), value: app(at).to_string() }, None)
            }
            _ => {
                (0..count).for_each(|n| data["a"][n]["size"] = 3.into());
                (Edit::Set { path: at_path("a[*].size"), value: "3".into() }, None)
            }
        };
        let edits = Edits { list: vec![edit], create: true, ..Edits::default() };
        let story = format!("seed {seed}: {:?} on\n{text}\n", edits.list);
        let old = parse(file, &text);
        let apply = |on: &crate::document::Document| {
            on.apply(&edits).unwrap_or_else(|error| panic!("{story}{error}")).unwrap()
        };
        let edited = apply(&old);
        let new = &edited.document;
        let story = format!("{story}gave\n{}\n", new.text());

        for key in ["a", "b", "Z"] {
            assert_eq!(new.get(&at_path(key)).as_deref(), Some(&data[key]), "{story}");
        }
        match swap {
            Some(true) => assert_eq!(new.text().replace("NEW", "OLD"), text, "{story}"),
            Some(false) => {
                assert_eq!(new.text(), text.replace(&format!("OLD{at}"), "NEW"), "{story}")
            }
            None => {}
        }
        let again = apply(new);
        assert_eq!(again.document.text(), new.text(), "{story}");
        assert!(again.writes.iter().all(|write| new.still_has(write)), "{story}");

        let writes: Vec<Write> = serde_json::from_value(json!(edited.writes)).unwrap();
        assert!(
            writes.iter().all(|write| new.still_has(write) && !old.still_has(write)),
            "{story}"
        );
        assert_eq!(new.undo(&writes).unwrap().text(), text, "{story}");
        let by_diff = new.undo(&old.diff(new)).unwrap();
        assert!(
            ["a", "b"].iter().all(|key| by_diff.get(&at_path(key)) == old.get(&at_path(key))),
            "{story}"
        );
    }
}

#[test]
fn a_selector_lies_to_other_places_as_its_elements_do() {
    let document =
        parse("a.yaml", "l: [{name: a, t: [x1, y]}, {name: b, t: [z]}]\nv: |\n  r: [p, q]\n");
    for (a, b, expected) in [
        ("l[*].t", "l[name=a].t", Relation::Above),
        ("l[1].t", "l[*].t", Relation::Below),
        ("l[*].t", "l[*].t", Relation::Same),
        ("l[*].t", "l[0]", Relation::Across),
        ("l[*].t", "l[0].name", Relation::Apart),
        ("l[*].t[~x]", "l[name=a].t[0]", Relation::Above),
        ("l[*].t[~x]", "l[name=b].t[0]", Relation::Apart),
        ("v.r[~q]", "v.r[1]", Relation::Same),
        ("v.r[~q]", "v.r[~p]", Relation::Apart),
        ("v", "v.r", Relation::Above),
    ] {
        assert_eq!(
            document.relate(&Place::at(path(a)), &Place::at(path(b))),
            expected,
            "{a} to {b}"
        );
    }
    assert_eq!(document.json_at(&Place::at(path("l[*].name"))).unwrap(), r#"["a","b"]"#);
    for text in ["l[*].t[~a/b]", r#"l[~"a]=b c"]"#] {
        assert_eq!(path(text).to_string(), text);
    }
}

#[test]
fn a_diff_goes_into_a_string_unless_more_than_its_data_differs() {
    let old = parse("a.yaml", "v: |\n  tag: 1 # now\n  size: 2\n");
    let places = |text: &str| -> Vec<_> {
        old.diff(&parse("a.yaml", text)).iter().map(|write| write.place.to_string()).collect()
    };
    assert_eq!(places("v: |\n  tag: 3 # now\n  size: 2\n"), ["v.tag"]);
    assert_eq!(places("v: |\n  tag: 3 # later\n  size: 2\n"), ["v"]);
}

#[test]
fn an_undo_never_turns_an_expression_into_text_or_a_block_into_an_attribute() {
    let old = parse("a.hcl", "a = local.x\nb = { c = f(1) }\nd {\n  e = 1\n}\nz = 1\n");
    let new = parse("a.hcl", "a = 1\nb = 2\nz = 1\n");
    assert_eq!(new.undo(&old.diff(&new)).unwrap().text(), old.text());

    let gone = parse("a.hcl", "a = local.x\nb = { c = f(1) }\nz = 1\n");
    let moved_on = parse("a.hcl", "y = 1\n").undo(&old.diff(&gone)).unwrap();
    assert_eq!(moved_on.text(), "y = 1\nd {\n  e = 1\n}\n");
}

#[test]
fn an_octal_number_that_an_earlier_release_stored_comes_back() {
    let stored = json!({"place": "m", "before": {"text": "0644", "json": "644"}, "after": {"text": "0600", "json": "600"}});
    let (write, document) = (serde_json::from_value(stored).unwrap(), parse("a.yaml", "m: 0600\n"));
    assert!(document.still_has(&write));
    assert_eq!(document.undo(&[write]).unwrap().text(), "m: 0644\n");
}
