//! What a commit did to a file, done to that file as it was, and as it has become.

use fastrand::Rng;
use serde_json::Value;

use super::generate::{self, pick};
use super::random::random_edit;
use crate::document::{
    Applied, Contents, Edits, File, Format, Rewrite, Typing, from_yaml, to_yaml,
};
use crate::error::Result;

fn contents(text: &str) -> Option<Contents> {
    Some(Contents { bytes: text.as_bytes().into(), executable: false })
}

fn file(format: Format, text: &str) -> File {
    File::new("file", Some(format), contents(text))
}

fn text(file: &File) -> &str {
    file.contents.as_ref().unwrap().text().unwrap()
}

fn commit(before: &File, after: &File) -> Edits {
    Edits::of_file(Rewrite::between(before.format, before.contents.clone(), after.contents.clone()))
}

/// In YAML, by someone who may replace no value that has moved on.
fn carried_over(before: &str, after: &str, now: &str) -> Result<String> {
    let [before, after, now] = [before, after, now].map(|item| file(Format::Yaml, item));
    let Applied { file: new, writes, .. } =
        now.apply(&commit(&before, &after), &|_| false)?.unwrap();
    assert_eq!(text(&new.undo(&writes).unwrap()), text(&now));
    Ok(text(&new).to_owned())
}

fn edited(rng: &mut Rng, file: &File) -> File {
    (0..rng.u8(1..4)).fold(file.clone(), |file, _| {
        let data = &file.document.as_ref().unwrap().roots()[0];
        if !data.is_object() {
            return file;
        }
        let list = vec![random_edit(rng, file.format.unwrap(), data).0];
        let edits = Edits { list, create: true, typing: Typing::Json, ..Edits::default() };
        file.apply(&edits, &|_| true).ok().flatten().map_or(file, |applied| applied.file)
    })
}

#[test]
fn a_random_commit_gives_its_bytes_and_takes_nothing_from_a_file_that_has_moved_on() {
    let (mut merged, mut refused) = (0, 0);
    for seed in 0..700 {
        let rng = &mut Rng::with_seed(seed);
        let format = pick(rng, &Format::ALL);
        let mut data = generate::map(rng, format, 2);
        data.as_object_mut()
            .unwrap()
            .retain(|key, _| format != Format::Hcl || generate::is_name(key));
        let base = file(format, &generate::text(rng, format, &data));
        let mut after = edited(rng, &base);
        // Half of the commits also lay the file out afresh.
        if rng.bool()
            && format != Format::Hcl
            && after.document.as_ref().unwrap().roots()[0].is_object()
        {
            after = file(format, &generate::text(rng, format, &after.document.unwrap().roots()[0]));
        }
        let (edits, now) = (commit(&base, &after), edited(rng, &base));
        let story = format!(
            "seed {seed}: {:?} became {:?}, and is {:?}",
            text(&base),
            text(&after),
            text(&now)
        );
        assert_eq!(
            from_yaml::<Edits>("a.yaml", to_yaml(&edits).unwrap().as_bytes()),
            Ok(edits.clone()),
            "{story}"
        );

        let exact = base.apply(&edits, &|_| false).unwrap().unwrap();
        assert_eq!(text(&exact.file), text(&after), "{story}");
        assert_eq!(text(&after.undo(&exact.writes).unwrap()), text(&base), "{story}");

        let Ok(Some(Applied { file: new, writes, .. })) = now.apply(&edits, &|_| false) else {
            refused += 1;
            continue;
        };
        assert_eq!(text(&new.undo(&writes).unwrap()), text(&now), "{story}");
        let [base, after, now, new] =
            [base, after, now, new].map(|file| file.document.unwrap().roots()[0].clone());
        assert_is_a_merge([&base, &after, &now, &new], &story);
        merged += 1;
    }
    assert!(merged > 300 && refused > 30, "{merged} merged, {refused} refused");
}

/// What only one side changed is as that side has it.
fn assert_is_a_merge([base, one, other, merged]: [&Value; 4], story: &str) {
    if one == base || one == other {
        assert_eq!(merged, other, "{story}");
    } else if other == base {
        assert_eq!(merged, one, "{story}");
    } else if [base, one, other].iter().all(|value| value.is_object()) {
        for key in
            [base, one, other, merged].iter().flat_map(|value| value.as_object().unwrap().keys())
        {
            assert_is_a_merge([base, one, other, merged].map(|value| &value[key]), story);
        }
    }
}

#[test]
fn neighbouring_lines_merge_by_their_fields_and_distant_ones_keep_the_commits_comment() {
    let base = "a: 1\nb: 1\nc: 1\nd: 1\n";
    let after = "a: '2' # why\nb: 1\nc: 1\nd: 1\n";
    assert_eq!(
        carried_over(base, after, &base.replace("d: 1", "d: 7")).unwrap(),
        after.replace("d: 1", "d: 7")
    );
    assert_eq!(
        carried_over(base, after, &base.replace("b: 1", "b: 7")).unwrap(),
        "a: '2'\nb: 7\nc: 1\nd: 1\n"
    );
}

#[test]
fn two_additions_to_one_list_both_stay_and_the_same_one_is_made_once() {
    let list =
        |items: &str| items.chars().fold("l:\n".to_owned(), |all, item| format!("{all}- {item}\n"));
    assert_eq!(carried_over(&list("a"), &list("ab"), &list("ac")).unwrap(), list("abc"));
    assert_eq!(carried_over(&list("abc"), &list("abcd"), &list("dabc")).unwrap(), list("dabc"));
    assert_eq!(carried_over(&list("ab"), &list("a"), &list("abc")).unwrap(), list("ac"));
}

#[test]
fn what_was_written_since_is_never_written_over() {
    for (before, after, now) in [
        ("v: 1\n", "v: 2\n", "v: 3\n"),
        ("m: {a: 1}\nz: 1\n", "z: 1\n", "m: {a: 1, b: 2}\nz: 1\n"),
        ("l: [a, b]\n", "l: [a, c]\n", "l: [b, x, b]\n"),
        ("l: [ref=1]\n", "l: [ref=2, more]\n", "l: [ref=3]\n"),
        ("l: [{name: a, v: 1}, z]\n", "l: [z]\n", "l: [{name: a, v: 2}, z]\n"),
        ("l: [z]\n", "l: [z, {name: a, v: 1}]\n", "l: [{name: a, v: 2}, z]\n"),
    ] {
        let error = carried_over(before, after, now).unwrap_err();
        assert!(error.message.contains("has been changed since"), "{now}: {error}");
    }
}

#[test]
fn any_bytes_come_back_from_an_intent() {
    let pieces = [
        "a", " ", "\n", "\r\n", "\t", "\u{feff}", "\u{85}", "\u{2028}", "\0", "#", ": ", "---",
        "é", "~", "1.30",
    ];
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes: Vec<u8> =
            (0..rng.u8(..7)).flat_map(|_| pick(rng, &pieces).bytes()).collect();
        bytes.extend((seed % 9 == 0).then_some(0xff));
        let edits = Edits::of_file(Rewrite::copy(Some(Contents {
            bytes: bytes.into(),
            executable: rng.bool(),
        })));
        assert_eq!(from_yaml("a.yaml", to_yaml(&edits).unwrap().as_bytes()), Ok(edits));
    }
}
