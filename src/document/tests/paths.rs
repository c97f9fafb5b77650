//! Paths and places: how they read, and how they lie to each other.

use fastrand::Rng;

use super::generate::pick;
use super::{parse, path};
use crate::document::Relation::{Above, Apart, Below, Same};
use crate::document::{DocSelector, Path, Place};
use crate::error::ErrorKind;

#[test]
fn whatever_parses_prints_as_text_that_parses_to_the_same() {
    let pieces = [
        "a",
        "name",
        "é",
        ".",
        ".",
        "[",
        "]",
        "[0]",
        "[k=v]",
        "=",
        ",",
        "\"",
        "\"x.y\"",
        "\\",
        "/",
        "~",
        "~1",
        "-",
        "0",
        "01",
        " ",
        "'",
        "\n",
        "\\u00",
        "99999999999999999999",
        "+",
    ];
    let (rng, mut valid) = (&mut Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let text: String = (0..rng.u8(..8)).map(|_| pick(rng, &pieces)).collect();
        match text.parse::<Path>() {
            Ok(parsed) => {
                valid += 1;
                assert_eq!(parsed.to_string().parse(), Ok(parsed), "{text:?}");
            }
            Err(error) => assert_eq!(error.kind, ErrorKind::Usage),
        }
        if let Ok(selector) = text.parse::<DocSelector>() {
            assert_eq!(selector.to_string().parse(), Ok(selector), "{text:?}");
        }
    }
    assert!(valid > 5_000);
}

#[test]
fn the_usual_forms_print_as_typed() {
    for text in [".", "a.b[0].c", r#"labels."a.io/name""#, "a[g=ops,l.m=1.30].b", "/a~1b/0", "[2]"]
    {
        assert_eq!(path(text).to_string(), text);
    }
    assert_eq!(path("/a/b"), path(".a.b"));
}

#[test]
fn a_malformed_path_is_refused() {
    for text in ["", "a..b", "a.", "a[", "a[]", "a[-1]", "a[b]", "a[b==c]", "a[0]b", "\"a", "/~2"] {
        assert!(text.parse::<Path>().is_err(), "{text}");
    }
}

fn place(text: &str) -> Place {
    let (text, item) = text.split_once(" + ").map_or((text, None), |(a, b)| (a, Some(b.into())));
    let (text, doc) = text.split_once(" in ").map_or((text, None), |(a, b)| (a, b.parse().ok()));
    Place { doc, item, ..Place::at(path(text)) }
}

#[test]
fn most_places_relate_without_a_document() {
    for (a, b, relation) in [
        ("a.b", "/a/b", Some(Same)),
        ("a", "a.b", Some(Above)),
        ("a[0].b", "/a/0", Some(Below)),
        ("a[name=x]", "a[name=y]", Some(Apart)),
        ("a[x=1,y=2]", "a[y=2,x=1]", Some(Same)),
        ("a[0].b", "a[name=x].c", Some(Apart)),
        ("a + x", "a + y", Some(Apart)),
        ("a", "a + y", Some(Above)),
        ("a in 0", "a in 1", Some(Apart)),
        ("a[0]", "a[name=x]", None),
        ("a[0]", "a + x", None),
        ("a in 0", "a", None),
    ] {
        assert_eq!(place(a).relate(&place(b)), relation, "{a} to {b}");
    }
}

#[test]
fn a_document_settles_the_rest() {
    let text =
        "kind: A\nimages:\n- {name: db, tag: 1}\n- {name: app, tag: 2}\n---\nkind: B\nv: 1\n";
    let document = parse("cell.yaml", text);
    for (a, b, relation) in [
        ("images[1].tag", "images[name=app].tag", Same),
        ("images[0].tag", "images[name=app].tag", Apart),
        ("/images/1", "images[name=app].new", Above),
        ("images[name=gone]", "images[0]", Apart),
        (r#"images + {"name":"app","tag":0}"#, "images[1].tag", Above),
        ("v in 1", "v in kind=B", Same),
        ("v in 0", "v in kind=B", Apart),
        ("v", "v in kind=B", Same),
        ("v", "v in kind=A", Apart),
    ] {
        assert_eq!(document.relate(&place(a), &place(b)), relation, "{a} to {b}");
    }
}
