//! Every change, the newest first.

use std::sync::Arc;

use maud::html;

use super::layout::{Section, page};
use super::parts::{app_filter, change_rows, filters, nothing, paged, slow, text_filter};
use super::site::{Site, Slow};
use crate::report::change::ChangeReport;
use crate::rollout::expand::apps;
use crate::rollout::summary;
use crate::state::Change;

const CHANGES_A_PAGE: usize = 30;

pub fn render(site: &Site, history: Slow<Vec<Arc<Change>>>) -> String {
    let (world, query) = (site.world, site.query);
    let fits =
        |id: &str, summary: &str| query.is_in("text", &format!("{id} {}", site.mask.text(summary)));
    let open = site.status.changes.iter().rev();
    let open = Vec::from_iter(
        open.filter(|it| query.has_change(&world.fleet, it) && fits(&it.id, &it.summary)),
    );
    let ended = slow(site, history, |history| {
        let ended = Vec::from_iter(history.iter().rev().filter(|change| {
            let has_app =
                || apps::of(world, change).iter().any(|app| query.has_app(&world.fleet, app));
            query.is_in("by", &change.intent.author)
                && (query.get("app").is_none() || has_app())
                && (query.get("text").is_none()
                    || fits(&change.id, &summary::in_full(world, change.action())))
        }));
        if ended.is_empty() {
            return nothing(if history.is_empty() {
                "No change has ended yet."
            } else {
                "No ended change fits these filters."
            });
        }
        let (shown, pager) = paged(site, &ended, CHANGES_A_PAGE);
        let report = |change: &&Arc<Change>| ChangeReport::within(site.outlook, change);
        let reports = Vec::from_iter(shown.iter().map(report));
        html! { (change_rows(site, &Vec::from_iter(&reports))) (pager) }
    });
    let fields = html! { (text_filter(site, "text", "Text")) (app_filter(site)) (text_filter(site, "by", "Author")) };
    let content = html! {
        div.head { h1 { "Changes" } (filters(site, "/changes", fields)) }
        @if !open.is_empty() && query.is("page", "1") { section #open.wide { h2 { "Under way" } (change_rows(site, &open)) } }
        section #list.wide { h2 { "Ended" } (ended) }
    };
    page(site, Section::Changes, "Changes", content)
}
