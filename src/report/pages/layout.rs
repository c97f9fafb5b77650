//! What surrounds every page.

use maud::{DOCTYPE, Markup, html};

use super::parts::{Tone, badge, hints, moment, prose};
use super::site::Site;
use crate::error::Error;
use crate::mask::Mask;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    Fleet,
    Changes,
    Cells,
}

const SECTIONS: [(Section, &str, &str); 3] = [
    (Section::Fleet, "/", "Fleet"),
    (Section::Changes, "/changes", "Changes"),
    (Section::Cells, "/cells", "Cells"),
];

pub fn page(site: &Site, section: Section, title: &str, content: Markup) -> String {
    let pulse = match site.engine.map(|it| (it.alive, it.trouble.is_some(), it.is_lost)) {
        None => badge(Tone::Quiet, "engine unknown"),
        Some((true, false, _)) => badge(Tone::Good, "engine running"),
        Some((_, true, _)) => badge(Tone::Bad, "engine in trouble"),
        Some((false, _, true)) => badge(Tone::Bad, "engine lost"),
        Some((false, _, false)) => badge(Tone::Warning, "no engine"),
    };
    let body = html! {
        header.top {
            a.brand href="/" { img src="/icon.svg" alt="" width="22" height="22"; span { (site.name) } }
            nav aria-label="Pages" {
                @for (own, url, name) in SECTIONS {
                    a href=(url) aria-current=[(own == section).then_some("page")] { (name) }
                }
            }
            span #pulse { (pulse) }
        }
        main #main tabindex="-1" { div #alerts { (alerts(site)) } (content) }
        footer {
            span { "ringctl · " (site.source) @if let Some(engine) = site.engine { " · " (engine.line(site.now)) } }
            button #pause.scripted type="button" data-own { "Pause updates" }
        }
    };
    masked(&document(&format!("{title} · {}", site.name), body), site.mask)
}

/// For an address that leads nowhere.
pub fn error(site: &Site, error: &Error) -> String {
    let content = html! {
        div.card.empty {
            h1 { (prose(site, &error.message)) }
            (hints(site, error.hint_texts()))
            p { a href="/" { "Back to the fleet" } }
        }
    };
    page(site, Section::Fleet, "Not found", content)
}

/// For as long as main has never been read.
pub fn unread(error: &Error) -> String {
    let body = html! {
        main #main { div.card.empty { h1 { "Main cannot be read yet" } p { (error.with_hints()) } } }
    };
    document("ringctl", body)
}

fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/style.css";
                script src="/live.js" defer {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                div #notice role="status" data-own {}
                (body)
            }
        }
    };
    page.into_string()
}

/// What stops everything, and so belongs on every page.
fn alerts(site: &Site) -> Markup {
    let engine = site.engine;
    let has_work = site.status.changes.iter().any(|change| !change.needs_a_person);
    html! {
        @if let Some(error) = site.trouble {
            div.alert.bad {
                strong { "This may be out of date." } " Main was last read " (moment(site.read, site.now)) ": " (error.message)
            }
        }
        @for fault in &site.status.faults {
            div.alert.bad { strong { "The engine is stopped." } " " (prose(site, &fault.message)) (hints(site, &fault.hints)) }
        }
        @if let Some(trouble) = engine.and_then(|engine| engine.trouble.as_ref()) {
            div.alert.bad { strong { "The engine cannot work." } " " (prose(site, &trouble.message)) (hints(site, &trouble.hints)) }
        }
        @if let Some(engine) = engine && !engine.alive && (has_work || engine.is_lost) {
            div.alert.warning {
                strong { "Nothing moves:" } " " (engine.line(site.now)) ". Start one with " code { "ringctl run --watch" } "."
            }
        }
    }
}

/// Masks all the text of a page at once, so that no page can forget to. maud has escaped every
/// `<` and `>` that is not a tag's.
fn masked(page: &str, mask: &Mask) -> String {
    const ESCAPES: [(&str, &str); 4] =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    let mut safe = String::with_capacity(page.len());
    for piece in page.split_inclusive('>') {
        let (text, tag) = piece.split_at(piece.find('<').unwrap_or(piece.len()));
        if !text.is_empty() {
            let plain = ESCAPES
                .iter()
                .fold(text.to_owned(), |text, (escape, sign)| text.replace(escape, sign));
            safe += &html! { (mask.text(&plain)) }.into_string();
        }
        safe += tag;
    }
    safe
}
