//! A random edit of a random document does what the same edit does to a plain tree.

use fastrand::Rng;
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Body;
use jsonc_parser::JsonValue;
use serde_json::{Value, json};

use super::generate::{self, pick};
use super::{edit, parse, path, set};
use crate::document::{Document, Edit, Edits, Format, Patch, Typing, Write};

const SEEDS: u64 = 600;
const ANCHORS: &str = "base: &unused\n  a: &x 1\n  b: [*x, {name: *x}]\napi:\n  <<: *unused\n  a: 2\n\
                       web: *unused\nall:\n- <<: [*unused]\n- {id: 1, <<: *unused}\n";

#[test]
fn random_edits_of_json() {
    check(Format::Json, "cell.json", |text| serde_json::from_str(text).ok());
}

#[test]
fn random_edits_of_yaml() {
    check(Format::Yaml, "cell.yaml", |text| serde_yaml::from_str(text).ok());
}

#[test]
fn random_edits_of_toml() {
    check(Format::Toml, "cell.toml", |text| toml_edit::de::from_str(text).ok());
}

#[test]
fn random_edits_of_json_with_comments() {
    fn value(read: JsonValue) -> Value {
        match read {
            JsonValue::Null => Value::Null,
            JsonValue::Boolean(item) => item.into(),
            JsonValue::Number(item) => item.parse().unwrap(),
            JsonValue::String(item) => item.into(),
            JsonValue::Array(item) => item.into_iter().map(value).collect(),
            JsonValue::Object(item) => {
                item.into_iter().map(|(key, other)| (key, value(other))).collect()
            }
        }
    }
    let read =
        |text: &str| jsonc_parser::parse_to_value(text, &Default::default()).ok()?.map(value);
    check(Format::Jsonc, "cell.jsonc", read);
}

#[test]
fn random_edits_of_hcl() {
    fn value(read: &Expression) -> Value {
        match read {
            Expression::String(item) => item.as_str().into(),
            Expression::Array(item) => item.iter().map(value).collect(),
            Expression::Object(object) => {
                let name = |key: &ObjectKey| match key {
                    ObjectKey::Ident(name) => name.as_str().to_owned(),
                    ObjectKey::Expression(name) => name.as_str().unwrap().to_owned(),
                };
                object.iter().map(|(key, item)| (name(key), value(item.expr()))).collect()
            }
            Expression::Bool(item) => (*item.value()).into(),
            Expression::Number(item) => item.value().to_string().parse().unwrap(),
            Expression::Null(_) => Value::Null,
            other => panic!("{other} is an expression"),
        }
    }
    fn body(read: &Body) -> Value {
        let blocks = read.blocks().map(|item| (item.ident.as_str(), body(&item.body)));
        read.attributes()
            .map(|item| (item.key.as_str(), value(&item.value)))
            .chain(blocks)
            .collect()
    }
    check(Format::Hcl, "cell.hcl", |text| Some(body(&text.parse().ok()?)));
}

/// Damage finds the layouts that the generator does not think of.
#[test]
fn several_edits_of_a_damaged_file_are_refused_or_can_be_undone() {
    let pieces = [
        "\n",
        " ",
        "\t",
        "\r",
        "é",
        "#",
        ",",
        ":",
        "? ",
        "- ",
        "|+\n",
        ">2\n",
        "!!str ",
        "!t ",
        "&x ",
        "*x",
        "*unused",
        "\n<<: *unused\n",
        "\n<<: {k: 1}\n",
        "\n---\n",
        "\n...\n",
        "[",
        "]",
        "{",
        "}",
        "'",
        "\"",
        ".",
        "[a]\n",
        "/*",
        "*/",
        "//",
        "\na: 1\n",
        "",
    ];
    let mut undone = 0;
    for seed in 0..SEEDS * 3 {
        let rng = &mut Rng::with_seed(seed);
        let yaml = (Format::Yaml, "a.yaml");
        let (format, file) = pick(
            rng,
            &[
                yaml,
                yaml,
                yaml,
                (Format::Toml, "a.toml"),
                (Format::Jsonc, "a.jsonc"),
                (Format::Hcl, "a.hcl"),
            ],
        );
        let data = generate::map(rng, format, 2);
        let mut text = generate::text(rng, format, &data);
        if format == Format::Yaml && rng.u8(..3) == 0 {
            text = ANCHORS.to_owned();
        }
        for _ in 0..rng.u8(..4) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + pick(rng, &[0, 0, 1, 5]));
            text.replace_range(start..end, pick(rng, &pieces));
        }

        let Ok(old) = Document::parse(file, text.as_bytes()) else { continue };
        let (mut new, mut writes) = (old.clone(), Vec::new());
        for _ in 0..3 {
            if !new.roots()[0].is_object() {
                break;
            }
            let list = vec![random_edit(rng, format, &new.roots()[0]).0];
            let edits = Edits {
                list,
                create: true,
                typing: Typing::Json,
                doc: "0".parse().ok(),
                ..Edits::default()
            };
            if let Ok(Some(edited)) = new.apply(&edits) {
                new = edited.document;
                writes.extend(edited.writes);
            }
        }
        let story = format!("seed {seed}: {text:?} became {:?}", new.text());
        let back = new.undo(&writes).unwrap_or_else(|error| panic!("{story}: {error}"));
        assert_eq!(back.roots(), old.roots(), "{story}");
        let back =
            new.undo(&old.diff(&new)).unwrap_or_else(|error| panic!("by diff, {story}: {error}"));
        assert_eq!(back.roots(), old.roots(), "by diff, {story}");
        undone += writes.len();
    }
    assert!(undone > 1000);
}

/// `read` is a reader that shares none of this module's code.
fn check(format: Format, file: &str, read: fn(&str) -> Option<Value>) {
    let read = |document: &Document| read(document.text().trim_start_matches('\u{feff}'));

    let mut refused = 0;
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let mut data = generate::map(rng, format, 1 + seed as usize % 3);
        data.as_object_mut()
            .unwrap()
            .retain(|key, _| format != Format::Hcl || generate::is_name(key));
        let old = parse(file, &generate::text(rng, format, &data));
        let (change, expected, loses_text) = random_edit(rng, format, &data);
        let story = format!("seed {seed}: {change:?} on\n{}\n", old.text());
        assert_eq!(old.roots()[0], data, "{story}");

        let edits =
            Edits { list: vec![change], create: true, typing: Typing::Json, ..Edits::default() };
        let edited = match old.apply(&edits) {
            Err(error)
                if error.message.contains("[[array of tables]]") && old.text().contains("[[") =>
            {
                continue;
            }
            Err(error)
                if ["an HCL block is not replaced", "cannot name an HCL"]
                    .iter()
                    .any(|item| error.message.contains(item)) =>
            {
                refused += 1;
                continue;
            }
            result => result.unwrap_or_else(|error| panic!("{story}{error}")).unwrap(),
        };
        let new = &edited.document;
        let story = format!("{story}gave\n{}\n", new.text());
        assert_eq!(read(new), Some(expected), "{story}");
        let mut notes = old.text().lines().filter_map(|line| Some(&line[line.find("# note")?..]));
        assert!(loses_text || notes.all(|note| new.text().contains(note)), "{story}");
        let bare_newline = |text: &str| text.replace("\r\n", "").contains('\n');
        assert!(!old.text().contains('\r') || !bare_newline(new.text()), "{story}");

        if matches!(edits.list[0], Edit::Set { .. } | Edit::Append { .. }) {
            assert_eq!(new.apply(&edits).unwrap().unwrap().document.text(), new.text(), "{story}");
        }

        let stored = serde_json::to_string(&edited.writes).unwrap();
        let writes: Vec<Write> = serde_json::from_str(&stored).unwrap();
        let story = format!("{story}{stored}\n");
        assert_eq!(writes, edited.writes, "{story}");
        assert!(writes.iter().all(|write| new.still_has(write)), "{story}");
        assert!(!writes.iter().any(|write| write.changes() && old.still_has(write)), "{story}");
        let undo = |document: &Document, writes: &[Write]| {
            document.undo(writes).unwrap_or_else(|error| panic!("{story}{error} {writes:?}"))
        };
        assert_eq!(undo(new, &writes).text(), old.text(), "{story}");
        let undone = undo(new, &old.diff(new));
        assert_eq!(read(&undone), Some(data.clone()), "{story}{}", undone.text());

        let later = edit(new, &[set("later", "1")]).document;
        let mut data = data;
        data["later"] = json!(1);
        assert_eq!(read(&undo(&later, &writes)), Some(data), "{story}");
    }
    assert!(refused < SEEDS / 4);
}

/// An edit, the data after it, and whether it may take comments with it.
pub fn random_edit(rng: &mut Rng, format: Format, data: &Value) -> (Edit, Value, bool) {
    let (mut expected, mut pointer) = (data.clone(), String::new());
    let mut steps = Vec::new();
    loop {
        let children: Vec<_> = match data.pointer(&pointer).unwrap() {
            Value::Object(fields) => fields.keys().cloned().collect(),
            Value::Array(items) => (0..items.len()).map(|index| index.to_string()).collect(),
            _ => Vec::new(),
        };
        if children.is_empty() || rng.u8(..4) == 0 {
            break;
        }
        let child = children[rng.usize(..children.len())].clone();
        steps.push((pointer.clone(), child.clone()));
        pointer = format!("{pointer}/{}", child.replace('~', "~0").replace('/', "~1"));
    }
    let depth = pick(rng, &[0, 0, 1, 2]);
    let value = generate::value(rng, format, depth);
    let target = expected.pointer_mut(&pointer).unwrap();
    let nested = target.is_array() || target.is_object();
    let choice = if steps.is_empty() { 2 } else { rng.u8(..5) };
    match (choice, target) {
        (0, _) => {
            let (parent, child) = steps.pop().unwrap();
            match expected.pointer_mut(&parent).unwrap() {
                Value::Array(items) => drop(items.remove(child.parse().unwrap())),
                fields => drop(fields.as_object_mut().unwrap().remove(&child)),
            }
            (Edit::Unset { path: path(&pointer) }, expected, true)
        }
        (2.., Value::Object(fields)) => {
            let key =
                Some(generate::key(rng)).filter(|&key| !fields.contains_key(key)).unwrap_or("new");
            let (below, nested) =
                if rng.bool() { ("", value.clone()) } else { ("/p/q", json!({"p": {"q": value}})) };
            fields.insert(key.into(), nested);
            (set(&format!("{pointer}/{key}{below}"), &value.to_string()), expected, false)
        }
        (2, Value::Array(items)) => {
            if !items.contains(&value) {
                items.push(value.clone());
            }
            (Edit::Append { path: path(&pointer), value: value.to_string() }, expected, false)
        }
        (3.., Value::Array(items)) => {
            let index = rng.usize(..=items.len());
            items.insert(index, value.clone());
            let patch =
                json!([{"op": "add", "path": format!("{pointer}/{index}"), "value": value}]);
            (
                Edit::Patch(Patch::parse("patch", patch.to_string().as_bytes()).unwrap()),
                expected,
                false,
            )
        }
        (_, target) => {
            *target = value.clone();
            (set(&pointer, &value.to_string()), expected, nested)
        }
    }
}
